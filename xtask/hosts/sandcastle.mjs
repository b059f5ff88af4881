// Sandcastle has the agent commit in a worktree, merges that, and then resumes the session.
import { claudeCode, run } from "@ai-hero/sandcastle";
import { noSandbox } from "@ai-hero/sandcastle/sandboxes/no-sandbox";

// Its progress lines name a random branch.
const print = console.log;
console.log = console.error;

function show(result) {
  const { stdout, completionSignal, branch } = result;
  print(JSON.stringify({ stdout, completionSignal, branch }));
  print(`commits: ${result.commits.length}`);
}

const first = await run({
  agent: claudeCode("sonnet", { permissionMode: "bypassPermissions" }),
  sandbox: noSandbox(),
  branchStrategy: { type: "merge-to-head" },
  prompt: "Add a greeting, and commit it.",
  logging: { type: "file", path: `${process.env.TMPDIR}/sandcastle.log` },
});
show(first);
show(await first.resume("Now make it louder."));
