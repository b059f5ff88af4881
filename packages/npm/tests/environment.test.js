// What the helper does to this process, and how it ends.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { fakeClaude, startFake } from "claude-cassette";

const HELPER = import.meta.resolve("claude-cassette");

const paths = (env) => Object.keys(env).filter((name) => name.toUpperCase() === "PATH").map((name) => env[name]);

test("the environment is changed, and then restored", async () => {
  process.env.ANTHROPIC_AUTH_TOKEN = "the-users-token";
  const before = { ...process.env };
  const home = homedir();
  const claude = await startFake("hello", { say: "Grüße, 世界" });
  const fakeHome = homedir();
  const answer = spawnSync("claude", ["-p", "hi"], { env: claude.env, encoding: "utf8" }).stdout;
  await claude.verify();

  assert.equal(answer, "Grüße, 世界\n");
  assert.notEqual(claude.env.ANTHROPIC_AUTH_TOKEN, "the-users-token");
  assert.notEqual(fakeHome, home);
  const [path, ...otherPaths] = paths(claude.env);
  assert.deepEqual(otherPaths, []);
  assert.ok(path.startsWith(dirname(claude.path) + delimiter) && path.endsWith(delimiter + paths(before)[0]), path);
  assert.deepEqual({ ...process.env }, before);
  assert.equal(existsSync(dirname(claude.path)), false);
});

test("a worker thread has one PATH", async () => {
  const code = `import(${JSON.stringify(HELPER)}).then(async ({ startFake }) => {
    const claude = await startFake();
    require("node:child_process").execFileSync("claude", ["-p", "hi"]);
    await claude.verify();
    require("node:worker_threads").parentPort.postMessage(claude.env);
  })`;
  // This is how Windows spells it.
  const name = process.platform === "win32" ? "Path" : "PATH";
  const others = Object.entries(process.env).filter(([other]) => other.toUpperCase() !== "PATH");
  const worker = new Worker(code, { eval: true, env: { ...Object.fromEntries(others), [name]: process.env.PATH } });
  const [env] = await once(worker, "message");
  assert.equal(paths(env).length, 1);
});

test("a test that timed out keeps its fake, and the process still ends", () => {
  const code = `import { execFileSync } from "node:child_process";
    import { fakeClaude } from ${JSON.stringify(HELPER)};
    let end;
    const timedOut = { signal: AbortSignal.abort(), after: (hook) => (end = hook) };
    await fakeClaude(timedOut, "hello", { say: "Still the fake." });
    await end().catch(() => undefined);
    console.error(String(execFileSync(process.env.CLAUDE_CASSETTE_BIN, ["-p", "hi"])));`;
  const { stderr, status } = spawnSync(process.execPath, ["--input-type=module", "--eval", code], { timeout: 120_000 });
  assert.match(String(stderr), /Still the fake/);
  assert.equal(status, 0);
});

test("something that is no test context is refused", async () => {
  await assert.rejects(fakeClaude("hello"), /takes the test's context first/);
});

test("the command passes on its output and exit code", () => {
  const command = fileURLToPath(new URL("cli.js", HELPER));
  const { stdout, status } = spawnSync(process.execPath, [command, "replay", "hello", "hello", "--", "claude", "-p", "hi"]);
  assert.match(String(stdout), /^Hello!/);
  assert.equal(status, 125);
});
