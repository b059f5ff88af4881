// All but the last of these must fail. `cargo xtask interop platforms` reads what they print.

import { expect, onTestFinished, test } from "bun:test";
import { fakeClaude } from "claude-cassette";

const ask = () => String(Bun.spawnSync(["claude", "-p", "hi"]).stdout);

test("no call", async () => {
  await fakeClaude({ onTestFinished });
});

test("too few calls", async () => {
  await fakeClaude({ onTestFinished }, ["hello", "hello"]);
  ask();
});

test("a request to the API", async () => {
  await fakeClaude({ onTestFinished });
  ask();
  const request = "fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST' })";
  await Bun.spawn([process.execPath, "--eval", request]).exited;
});

test("Bun's own argument as the context", async (done) => {
  await fakeClaude(done as never);
});

test("a timeout", async () => {
  await fakeClaude({ onTestFinished });
  await new Promise(() => undefined);
}, 3000);

test("the host of that test still gets the fake", () => {
  const answer = ask();
  console.log(`after the timeout: ${answer}`);
  expect(answer).toStartWith("Hello!");
});
