// The TypeScript SDK, on any system. It fails unless each path comes back as it was sent.

import assert from "node:assert/strict";
import path from "node:path";

import { query } from "@anthropic-ai/claude-agent-sdk";

const note = path.resolve("my notes", "new", "a.txt");
const seen = [];
const options = {
  pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN,
  permissionMode: "default",
  additionalDirectories: [process.cwd()],
  canUseTool: async (_, input) => {
    seen.push(input.file_path);
    return { behavior: "allow", updatedInput: input };
  },
};
for await (const message of query({ prompt: `Write ${note}`, options })) {
  if (message.type === "result") seen.push(message.result);
}
assert.deepEqual(seen, [note, `It is in ${note} now.`]);
console.log("The paths are right.");
