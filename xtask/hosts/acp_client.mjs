// The editor's side of the Agent Client Protocol, with the ACP adapter as its agent.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const ADAPTER = fileURLToPath(new URL("node_modules/.bin/claude-agent-acp", import.meta.url));

export class Client {
  #waiting = new Map();
  #nextId = 1;
  #adapter;
  #editor;

  // `editor` gets each `update`, and is told of each `permission` that is given.
  static async start(editor) {
    const client = new Client(editor);
    await client.ask("initialize", { protocolVersion: 1, clientCapabilities: {} });
    return client;
  }

  constructor(editor) {
    const env = { ...process.env, CLAUDE_CODE_EXECUTABLE: process.env.CLAUDE_CASSETTE_BIN };
    this.#editor = editor;
    this.#adapter = spawn(process.execPath, [ADAPTER], { env, stdio: ["pipe", "pipe", "inherit"] });
    createInterface(this.#adapter.stdout).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  ask(method, params) {
    const id = this.#nextId++;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  prompt(sessionId, text) {
    return this.ask("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  }

  async stop() {
    this.#adapter.stdin.end();
    await once(this.#adapter, "exit");
  }

  #send(message) {
    this.#adapter.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  }

  #receive({ id, method, params, result, error }) {
    if (method === "session/update") {
      this.#editor.update(params.update);
    } else if (method === "session/request_permission") {
      this.#editor.permission?.(params);
      const { optionId } = params.options.find((option) => option.kind === "allow_once");
      this.#send({ id, result: { outcome: { outcome: "selected", optionId } } });
    } else if (error) {
      this.#waiting.get(id).reject(new Error(JSON.stringify(error)));
    } else if (!method) {
      this.#waiting.get(id).resolve(result);
    }
  }
}
