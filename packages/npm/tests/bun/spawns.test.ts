// Every way to start a program under Bun. The run has the preload, a decoy `claude` on PATH and a key.

import { $, spawn, spawnSync, which } from "bun";
import { expect, onTestFinished, test } from "bun:test";
import { execFile, execFileSync, execSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import { Worker as NodeWorker } from "node:worker_threads";
import { fakeClaude, startFake } from "claude-cassette";

const WORKER = new URL("worker.ts", import.meta.url);

const WAYS: Record<string, (command: string[]) => unknown> = {
  "Bun.spawn": (command) => Bun.spawn(command).stdout.text(),
  "Bun.spawn with options": (command) => Bun.spawn(command, { env: undefined }).stdout.text(),
  "Bun.spawn with an object": (cmd) => Bun.spawn({ cmd }).stdout.text(),
  "Bun.spawnSync": (command) => Bun.spawnSync(command).stdout,
  "an imported spawn": (command) => spawn(command).stdout.text(),
  "an imported spawnSync": (cmd) => spawnSync({ cmd }).stdout,
  "an imported which": ([name, ...args]) => spawnSync([which(name) ?? "", ...args]).stdout,
  "the shell": (command) => $`${command} < /dev/null`.text(),
  execFile: async ([name, ...args]) => {
    const running = promisify(execFile)(name, args);
    running.child.stdin?.end();
    return (await running).stdout;
  },
  execFileSync: ([name, ...args]) => execFileSync(name, args),
  execSync: (command) => execSync(command.join(" ")),
  "a worker": (argv) => new Promise((resolve) => (new Worker(WORKER, { argv }).onmessage = ({ data }) => resolve(data))),
  "a worker of Node's kind": async (argv) => (await once(new NodeWorker(WORKER, { argv }), "message"))[0],
};

test.each(Object.keys(WAYS))("%s gets the fake and the guard", async (way) => {
  const claude = await fakeClaude({ onTestFinished }, { replies: ["From the fake."] });
  expect(String(await WAYS[way](["claude", "-p", "hi"]))).toBe("From the fake.\n");
  const environment = String(await WAYS[way](["env"]));
  expect(environment).toContain(`ANTHROPIC_BASE_URL=${claude.env.ANTHROPIC_BASE_URL}\n`);
  expect(environment).toContain(`HOME=${claude.env.HOME}\n`);
  expect(environment).not.toContain("the-users-key");
});

test("a shell that is given no PATH finds the fake", async () => {
  await fakeClaude({ onTestFinished }, { replies: ["From the fake."] });
  expect(await $`claude -p hi < /dev/null`.env({ A: "1" }).text()).toBe("From the fake.\n");
});

test("a call's own environment is kept", async () => {
  await fakeClaude({ onTestFinished });
  expect(String(spawnSync(["/usr/bin/env"], { env: { A: "1" } }).stdout)).toBe("A=1\n");
  spawnSync(["claude", "-p", "hi"]);
});

test("an ended fake leaves nothing", async () => {
  const before = { ...process.env };
  const claude = await startFake();
  await expect(claude.verify()).rejects.toThrow("never called");
  expect(existsSync(claude.path)).toBe(false);
  expect({ ...process.env }).toEqual(before);
  expect(String(spawnSync(["claude"]).stdout)).toBe("From the decoy.\n");
});

test("a snapshot", async () => {
  const claude = await fakeClaude({ onTestFinished });
  spawnSync(["claude", "-p", "Say hello."]);
  expect(await claude.snapshot()).toMatchInlineSnapshot(`
    "# claude-cassette snapshot

    call
      arguments:
        --print
      prompt argument: Say hello.
    "
  `);
});
