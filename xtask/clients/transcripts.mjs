// Runs sessions through the TypeScript SDK, and prints what its session functions read.

import * as sdk from "@anthropic-ai/claude-agent-sdk";

const [scenario, ...words] = process.argv.slice(2);
const dir = process.cwd();
const printedIds = new Set();
const names = new Map();

function show(label, value) {
  console.log(label, JSON.stringify(value));
}

function name(session) {
  if (!names.has(session)) names.set(session, `session ${names.size + 1}`);
  return names.get(session);
}

function start(prompt, extra) {
  const pathToClaudeCodeExecutable = process.env.CLAUDE_CASSETTE_BIN;
  const options = { pathToClaudeCodeExecutable, allowedTools: ["Bash(echo:*)"], ...extra };
  return sdk.query({ prompt, options });
}

async function ask(prompt, extra) {
  let session;
  try {
    for await (const message of start(prompt, extra)) {
      printedIds.add(message.uuid);
      if (message.type !== "result") continue;
      session = message.session_id;
      show(prompt, [name(session), message.is_error, message.total_cost_usd.toFixed(9)]);
    }
  } catch {
    show(prompt, "raised");
  }
  return session;
}

function blockView(block) {
  // A summary names the path of the transcript, and a command's output holds times.
  if (block.type === "text") return block.text.split(/\n|\d/)[0];
  return [block.type, block.name, block.input, block.is_error];
}

function showMessages(label, messages) {
  for (const { type, uuid, message, session_id, parent_tool_use_id } of messages) {
    const content = message?.content ?? [];
    const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const view = [type, name(session_id), blocks.map(blockView), parent_tool_use_id];
    if (type === "assistant") {
      view.push(printedIds.has(uuid), message.stop_reason, message.model);
      view.push(Object.keys(message).sort(), Object.keys(message.usage).sort());
    }
    show(label, view);
  }
}

function infoView(info) {
  const titles = [info.summary, info.customTitle, info.firstPrompt, info.tag];
  return [name(info.sessionId), ...titles, info.gitBranch, info.cwd === dir, info.createdAt > 0];
}

async function showAll(from = { dir }) {
  const sessions = await sdk.listSessions(from);
  sessions.sort((a, b) => name(a.sessionId).localeCompare(name(b.sessionId)));
  for (const info of sessions) {
    const session = info.sessionId;
    show("listed", infoView(info));
    show("info", infoView(await sdk.getSessionInfo(session, from)));
    showMessages("message", await sdk.getSessionMessages(session, from));
    for (const agent of await sdk.listSubagents(session, from)) {
      showMessages("subagent", await sdk.getSubagentMessages(session, agent, from));
    }
  }
}

async function lifecycle() {
  const first = await ask("First");
  await ask("Resumed", { resume: first });
  await ask("Forked by the CLI", { resume: first, forkSession: true });
  await sdk.renameSession(first, "A title");
  await sdk.tagSession(first, "a-tag");
  await ask("Renamed", { resume: first });
  const fork = (await sdk.forkSession(first)).sessionId;
  await ask("Forked by the SDK", { resume: fork });
  await sdk.forkSession(fork, { title: "Another fork" });
  await ask("Continued", { continue: true });
  await showAll();
  await sdk.deleteSession(first);
  await ask("Deleted", { resume: first });
}

async function store() {
  const sessionStore = new sdk.InMemorySessionStore();
  const session = await ask("First", { sessionStore });
  await sdk.deleteSession(session);
  await ask("From the store", { sessionStore, resume: session });
  await showAll({ dir, sessionStore });
}

async function prompts() {
  let answered;
  async function* eachInTurn() {
    for (const content of words) {
      const answer = new Promise((resolve) => (answered = resolve));
      yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
      show(content, name(await answer));
    }
  }
  try {
    for await (const message of start(eachInTurn())) {
      printedIds.add(message.uuid);
      if (message.type === "result") answered(message.session_id);
    }
  } catch {
    show("the prompts", "raised");
  }
}

await { lifecycle, store, prompts }[scenario]();
await showAll();
