// One running CLI behind the SDK.

import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { query, type CanUseTool, type Options, type Query, type SDKMessage } from "@anthropic-ai/claude-agent-sdk";
import type { Prompt, Request, Session } from "./contract.js";
import { environment } from "./preflight.js";
import { CliProcess } from "./process.js";

export class Client {
  readonly query: Query;
  readonly process: Promise<CliProcess>;
  readonly #prompts = new PassThrough({ objectMode: true });

  constructor(request: Request, session: Session | undefined) {
    const options = optionsFor(request, session);
    this.process = new Promise((resolve) => {
      options.spawnClaudeCodeProcess = (spawnOptions) => {
        const args = [...spawnOptions.args, ...(request.extra_args ?? [])];
        const process = new CliProcess({ ...spawnOptions, args });
        resolve(process);
        return process.forSdk;
      };
    });
    this.query = query({ prompt: this.#prompts, options });
  }

  send(prompt: Prompt): void {
    const content = typeof prompt === "string" ? prompt : prompt.map(blockForTheApi);
    this.#prompts.write({ type: "user", message: { role: "user", content }, parent_tool_use_id: null });
  }

  /** Returns the next message, or `undefined` when the output has ended. */
  async next(): Promise<SDKMessage | undefined> {
    try {
      return (await this.query.next()).value ?? undefined;
    } catch {
      // The SDK throws after any exit code but 0. The result and stderr say more than its error.
      return undefined;
    }
  }

  async close(): Promise<void> {
    await (await this.process).close();
    this.#prompts.end();
    this.query.close();
  }
}

function optionsFor(request: Request, session: Session | undefined): Options {
  const env = environment(request);
  if (request.tools && !request.tools.includes("ToolSearch")) {
    // Without that tool, some releases would defer the MCP tools and never load them.
    env.ENABLE_TOOL_SEARCH = "false";
  }
  const options: Options = {
    pathToClaudeCodeExecutable: request.claude,
    env,
    settingSources: [],
    strictMcpConfig: true,
    // Deltas show progress during a long answer.
    includePartialMessages: true,
    tools: request.tools,
    mcpServers: request.mcp_servers,
  };
  if (session?.mode === "new") options.sessionId = session.id;
  if (session?.mode === "resume") options.resume = session.id;
  if (request.permission) options.canUseTool = permissionHandler(request);
  if (request.json_schema) {
    // The CLI refuses a schema that names any dialect but draft 7.
    const schema = { ...request.json_schema };
    delete schema.$schema;
    options.outputFormat = { type: "json_schema", schema };
  }
  return options;
}

function permissionHandler(request: Request): CanUseTool {
  return async (_tool, input, { signal }) => {
    await sleep(request.permission_delay_ms ?? 0);
    // The CLI has withdrawn its question.
    if (signal.aborted) return null;
    if (request.permission === "allow") return { behavior: "allow", updatedInput: input };
    return { behavior: "deny", message: "The host does not allow this." };
  };
}

/** The API refuses a text block with another `type`, or with members that it does not know. */
function blockForTheApi(block: Record<string, unknown>): Record<string, unknown> {
  const isText = block.type === "text" || block.type === "input_text";
  return isText ? { type: "text", text: block.text } : block;
}
