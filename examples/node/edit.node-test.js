import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fakeClaude, reply, tool } from "claude-cassette";

test("Claude writes the file that the prompt names", async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "example-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const write = tool("Write", { file_path: "$1", content: "Hello." });
  const claude = await fakeClaude(t, { replies: [reply(write, { whenRegex: /create (\S+)/i }), "Done."] });

  const args = ["-p", "Create a.txt", "--permission-mode", "acceptEdits", "--output-format", "stream-json", "--verbose"];
  execFileSync("claude", args, { cwd });

  assert.equal(readFileSync(join(cwd, "a.txt"), "utf8"), "Hello.");
  assert.equal((await claude.calls())[0].tools[0].decision, "allowed");
});

test("a misspelt key is refused", async (t) => {
  await assert.rejects(fakeClaude(t, { replies: ["One", { txet: "Two" }] }), /replies:2: .*did you mean `text`/);
});
