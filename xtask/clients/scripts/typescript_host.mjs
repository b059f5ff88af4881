// A host on the TypeScript SDK. It prints the SDK's messages, and what its callbacks received.

import { once } from "node:events";
import { createSdkMcpServer, prewarm, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { z } from "zod";

const scenario = JSON.parse(process.argv[2]);
const seen = { lines: [], callbacks: [], raised: false };

const options = {
  pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN,
  extraArgs: scenario.flags,
  hooks: {},
};

for (const hook of scenario.hooks.filter((hook) => !hook.from)) {
  const callback = async (input, id) => {
    seen.callbacks.push({ type: "hook", input, id });
    return hook.answers.shift() ?? {};
  };
  options.hooks[hook.event] ??= [];
  options.hooks[hook.event].push({
    matcher: hook.matcher ?? undefined,
    timeout: hook.timeout ?? undefined,
    hooks: [callback],
  });
}

if (scenario.permission) {
  options.canUseTool = async (name, input, { signal, ...context }) => {
    seen.callbacks.push({ type: "permission", tool: name, input, context });
    const answer = scenario.permission.shift() ?? { behavior: "allow" };
    if (answer.never) {
      void session.interrupt();
      await once(signal, "abort");
      throw signal.reason;
    }
    return answer.behavior === "allow" ? { updatedInput: input, ...answer } : answer;
  };
}

if (scenario.mcp?.transport === "sdk") {
  const add = async (input) => {
    seen.callbacks.push({ type: "add", input });
    return { content: [{ type: "text", text: String(input.a + input.b) }] };
  };
  const tools = [tool("add", "Adds two numbers", { a: z.number(), b: z.number() }, add)];
  options.mcpServers = { calc: createSdkMcpServer({ name: "calc", tools }) };
}

let turnEnded = () => {};

function line(prompt) {
  const own = typeof prompt === "string" ? { message: { role: "user", content: prompt } } : prompt;
  return { type: "user", parent_tool_use_id: null, ...own };
}

async function call(method, args) {
  try {
    seen.callbacks.push({ type: method, returned: (await session[method](...args)) ?? null });
  } catch (error) {
    seen.callbacks.push({ type: method, raised: error.message });
  }
}

async function* prompts() {
  for (const prompt of scenario.prompts) {
    if (prompt.typescript) {
      await call(prompt.typescript, prompt.args ?? []);
      continue;
    }
    const ended = new Promise((done) => (turnEnded = done));
    yield* [prompt].flat().map(line);
    await ended;
  }
  for (let count = 0; count < scenario.more_results; count++) {
    await new Promise((done) => (turnEnded = done));
  }
}

async function start() {
  if (!scenario.claim) return query({ prompt: prompts(), options });
  const spare = await prewarm({ options });
  const claimed = spare.claim({ prompt: prompts(), options: scenario.claim });
  spare.claimed.then(
    (claim) => (seen.claim = claim),
    (error) => (seen.claim = error.message),
  );
  return claimed;
}

const session = await start();
try {
  for await (const message of session) {
    seen.lines.push(message);
    if (message.type === "result") turnEnded();
  }
} catch (error) {
  seen.raised = error.message;
}
console.log(JSON.stringify(seen));
