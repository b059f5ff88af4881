// Runs one scenario through the TypeScript SDK, and prints what the host saw as JSON.

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { z } from "zod";

const name = process.argv[2];
const uuids = process.env.PROMPT_UUIDS.split(" ");
const seen = { messages: [], callbacks: [], raised: false };

// A fake that does not wait for the reply ends the run before this returns.
async function slowly(call, ms = 150) {
  await sleep(ms);
  seen.callbacks.push(call);
}

function blockView(block) {
  if (block.type === "tool_use") return [block.name, block.input];
  if (block.type === "tool_result") return [block.type, block.tool_use_id, !!block.is_error];
  return block.text ?? block.type;
}

function view(message) {
  const { type, subtype } = message;
  switch (type) {
    case "result": {
      const cost = message.total_cost_usd.toFixed(9);
      const denied = message.permission_denials.length;
      return [type, subtype, message.is_error, message.result, cost, denied];
    }
    case "system":
      return [subtype, message.model, message.permissionMode, uuids.indexOf(message.user_message_uuid)];
    case "stream_event":
      return [message.event.type, message.event.delta?.text];
    case "command_lifecycle":
      return [type, message.state, uuids.indexOf(message.command_uuid)];
    default: {
      const content = message.message?.content ?? [];
      return [type, message.parent_tool_use_id, content.map?.(blockView) ?? content];
    }
  }
}

const options = {
  pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN,
  settingSources: [],
  includePartialMessages: ["partial-messages", "interrupt-text"].includes(name),
};
if (name.startsWith("mcp-")) {
  const add = async ({ a, b }) => {
    await slowly(["add", a, b], a === 1 ? 500 : 50);
    return { content: [{ type: "text", text: String(a + b) }] };
  };
  const annotations = { readOnlyHint: name === "mcp-parallel" };
  const tools = [tool("add", "Adds two numbers", { a: z.number(), b: z.number() }, add, { annotations })];
  options.mcpServers = { calc: createSdkMcpServer({ name: "calc", tools }) };
  options.allowedTools = ["mcp__calc__add"];
}
if (name.includes("permission")) {
  options.canUseTool = async (toolName, input, { signal }) => {
    if (name === "interrupt-permission") {
      void session.interrupt();
      await sleep(30_000, null, { signal });
    }
    await slowly(["permission", toolName, input.file_path === resolve("note.txt")]);
    if (name === "permission-deny") return { behavior: "deny", message: "not today" };
    return { behavior: "allow", updatedInput: input };
  };
}
if (name.startsWith("hook-")) {
  const hook = async (event) => {
    await slowly(["hook", event.tool_name, event.tool_input]);
    const decision = { permissionDecision: name.slice(5), permissionDecisionReason: "by policy" };
    return { hookSpecificOutput: { hookEventName: "PreToolUse", ...decision } };
  };
  options.hooks = { PreToolUse: [{ matcher: "Bash", hooks: [hook] }] };
}

const turns = { "three-turns": 3, "prompt-uuids": 2, "set-model-and-mode": 2 }[name];
let turnEnded = () => {};

async function* prompts() {
  for (const [turn, content] of ["first", "second", "third"].slice(0, turns ?? 1).entries()) {
    if (name === "set-model-and-mode" && turn === 1) {
      await session.setModel("claude-sonnet-4-6");
      await session.setPermissionMode("acceptEdits");
    }
    const ended = new Promise((done) => (turnEnded = done));
    const uuid = name === "prompt-uuids" ? uuids[turn] : undefined;
    yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null, uuid };
    await ended;
  }
}

const session = query({ prompt: turns || name.startsWith("interrupt-") ? prompts() : "first", options });
let interrupting = name === "interrupt-text";
try {
  for await (const message of session) {
    seen.messages.push(view(message));
    if (message.type === "result") turnEnded();
    if (interrupting && message.event?.type === "content_block_delta") {
      interrupting = false;
      await session.interrupt();
    }
  }
} catch (error) {
  seen.raised = true;
  console.error(error.message);
}
console.log(JSON.stringify(seen, null, 1));
