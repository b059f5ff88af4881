// One prompt from stdin through Sandcastle, in a new repository, for `conform --black-box`.
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { text } from "node:stream/consumers";
import { claudeCode, run } from "@ai-hero/sandcastle";
import { noSandbox } from "@ai-hero/sandcastle/sandboxes/no-sandbox";

const cwd = mkdtempSync(`${process.env.TMPDIR}/repo-`);
const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
execFileSync("git", ["init", "--quiet", "--initial-branch=main"], { cwd });
execFileSync("git", [...identity, "commit", "--quiet", "--allow-empty", "--message=Start"], { cwd });

// Its progress lines are no part of the answer.
const print = console.log;
console.log = console.error;
try {
  const prompt = await text(process.stdin);
  const result = await run({ agent: claudeCode("sonnet"), sandbox: noSandbox(), cwd, prompt });
  print(result.stdout);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
