// An editor in front of the ACP adapter: one prompt with a Write that it permits, and then,
// after a restart of the adapter, the list of sessions and the history of this one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const ADAPTER = fileURLToPath(new URL("node_modules/.bin/claude-agent-acp", import.meta.url));
const cwd = process.cwd();

function show(...words) {
  console.log(words.map((word) => JSON.stringify(word ?? null)).join(" "));
}

// What an editor would have on its screen. The order of a tool call's updates depends on the
// adapter's timing, so only their sum is shown.
class Screen {
  #texts = [];
  #calls = new Map();
  #usage;

  update(update) {
    const kind = update.sessionUpdate;
    if (kind.endsWith("_chunk")) {
      this.#texts.push([kind, update.content.text]);
    } else if (kind.startsWith("tool_call")) {
      this.#calls.set(update.toolCallId, { ...this.#calls.get(update.toolCallId), ...update });
    } else if (kind === "usage_update") {
      this.#usage = [update.used, update.size, update.cost];
    }
  }

  print() {
    for (const words of this.#texts) {
      show(...words);
    }
    for (const call of this.#calls.values()) {
      show("tool", call.title, call.kind, call.status, call.content, call.locations);
    }
    show("usage", this.#usage);
  }
}

class Editor {
  #waiting = new Map();
  #nextId = 1;
  #screen = new Screen();
  #adapter;
  #hasTitle;
  titled = new Promise((resolve) => (this.#hasTitle = resolve));

  static async start() {
    const editor = new Editor();
    await editor.ask("initialize", { protocolVersion: 1, clientCapabilities: {} });
    return editor;
  }

  constructor() {
    const env = { ...process.env, CLAUDE_CODE_EXECUTABLE: process.env.CLAUDE_CASSETTE_BIN };
    this.#adapter = spawn(process.execPath, [ADAPTER], { env, stdio: ["pipe", "pipe", "inherit"] });
    createInterface(this.#adapter.stdout).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  ask(method, params) {
    const id = this.#nextId++;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  async stop() {
    this.#adapter.stdin.end();
    await once(this.#adapter, "exit");
    this.#screen.print();
  }

  #send(message) {
    this.#adapter.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  }

  #receive({ id, method, params, result, error }) {
    if (method === "session/update") {
      this.#screen.update(params.update);
      if (params.update.sessionUpdate === "session_info_update" && params.update.title) {
        this.#hasTitle(params.update.title);
      }
    } else if (method === "session/request_permission") {
      const kinds = params.options.map((option) => option.kind);
      show("permission", params.toolCall.title, kinds);
      const { optionId } = params.options.find((option) => option.kind === "allow_once");
      this.#send({ id, result: { outcome: { outcome: "selected", optionId } } });
    } else if (error) {
      this.#waiting.get(id).reject(new Error(JSON.stringify(error)));
    } else if (!method) {
      this.#waiting.get(id).resolve(result);
    }
  }
}

async function prompt(editor, sessionId, text) {
  const answer = await editor.ask("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  show("prompt", answer.stopReason, answer.usage);
}

const first = await Editor.start();
const { sessionId, modes } = await first.ask("session/new", { cwd, mcpServers: [] });
show("mode", modes.currentModeId);
await first.ask("session/set_mode", { sessionId, modeId: "default" });
await prompt(first, sessionId, "Write a greeting to hello.txt.");
show("title", await first.titled);
await first.stop();

const second = await Editor.start();
const { sessions } = await second.ask("session/list", { cwd });
for (const session of sessions) {
  show("listed", session.sessionId === sessionId, session.title, session.cwd);
}
await second.ask("session/load", { sessionId, cwd, mcpServers: [] });
await prompt(second, sessionId, "What did you write?");
await second.stop();
