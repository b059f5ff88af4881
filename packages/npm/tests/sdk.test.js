// The TypeScript SDK on the fake, with a permission callback, a hook and an in-process MCP tool.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { createSdkMcpServer, query, tool as sdkTool } from "@anthropic-ai/claude-agent-sdk";
import { fakeClaude, reply, tool } from "claude-cassette";
import { z } from "zod";

test("the SDK's callbacks are called", { timeout: 60_000 }, async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "sdk-"));
  t.after(() => rmSync(cwd, { recursive: true, maxRetries: 10 }));
  const file = join(cwd, "é 語.txt");
  const claude = await fakeClaude(t, {
    replies: [
      tool("mcp__sums__add", { a: 2, b: 3 }),
      reply(tool("Write", { file_path: file, content: "It is $1.\n" }), { whenRegex: /sum (\d+)/ }),
      "Fertig ✓",
    ],
  });

  const seen = [];
  const add = sdkTool("add", "Adds.", { a: z.number(), b: z.number() }, async ({ a, b }) => ({
    content: [{ type: "text", text: `sum ${a + b}` }],
  }));
  const hook = async (input) => {
    seen.push(`hook ${input.tool_name}`);
    return {};
  };
  const options = {
    pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN,
    cwd,
    permissionMode: "default",
    mcpServers: { sums: createSdkMcpServer({ name: "sums", tools: [add] }) },
    hooks: { PreToolUse: [{ hooks: [hook] }] },
    canUseTool: async (name, updatedInput) => {
      seen.push(`permission ${name}`);
      return { behavior: "allow", updatedInput };
    },
  };
  let answer;
  for await (const message of query({ prompt: "Add, and write it down.", options })) {
    if (message.type === "result") answer = message.result;
  }

  assert.equal(answer, "Fertig ✓");
  assert.deepEqual(seen, ["hook mcp__sums__add", "permission mcp__sums__add", "hook Write", "permission Write"]);
  assert.equal(readFileSync(file, "utf8"), "It is 5.\n");
  assert.deepEqual((await claude.calls())[0].tools.map((call) => call.decided_by), ["host", "host"]);
});
