// Follows the messages of one turn, and makes its reply.

import type { SDKMessage, SDKResultMessage, SDKSystemMessage } from "@anthropic-ai/claude-agent-sdk";
import { failure, type Prompt, type RateLimit, type Reply, type Request } from "./contract.js";
import { judgeExit, judgeResult } from "./judge.js";
import { MainThread } from "./main-thread.js";
import type { CliProcess } from "./process.js";
import { Spending, type Ledger } from "./spending.js";

/** Background work that brings a further result. A background shell may run for good. */
const AWAITED_TASKS = ["local_agent", "local_workflow"];

export class Turn {
  hasBegun = false;
  isDone = false;
  /** Set when `init` shows that the turn must not go on. */
  unmetNeed: Reply | undefined;
  readonly #request: Request;
  readonly #isCommand: boolean;
  readonly #ledger: Ledger;
  readonly #thread = new MainThread();
  readonly #spending = new Spending();
  readonly #openTasks = new Set<string>();
  readonly #deniedTools: string[] = [];
  readonly #problems: string[] = [];
  #isCompacting = false;
  #sessionId: string | undefined;
  #rateLimit: RateLimit | undefined;
  #verdict: Reply | undefined;
  #reasonToStop: Reply | undefined;

  constructor(request: Request, prompt: Prompt, ledger: Ledger) {
    this.#request = request;
    this.#isCommand = typeof prompt === "string" && prompt.startsWith("/");
    this.#ledger = ledger;
  }

  /** Whether silence is to be expected. */
  get isBusy(): boolean {
    return this.#thread.awaitsTool || this.#openTasks.size > 0 || this.#isCompacting;
  }

  get wasStopped(): boolean {
    return this.#reasonToStop !== undefined;
  }

  stop(reason: Reply): void {
    this.#reasonToStop ??= reason;
  }

  /** Returns whether the message shows progress. */
  take(message: SDKMessage): boolean {
    try {
      const isProgress = this.#read(message);
      this.hasBegun ||= isProgress;
      return isProgress;
    } catch (error) {
      // The SDK does not check messages against their types.
      this.#problems.push(`an unreadable ${message.type} message: ${String(error)}`);
      return false;
    }
  }

  /** Takes what only the process knows, after the last message. */
  finish(process: CliProcess): void {
    this.#problems.push(...process.problems.splice(0));
    if (!this.isDone) this.#verdict = judgeExit(process, this.hasBegun);
  }

  reply(): Reply {
    const verdict = this.#reasonToStop ?? this.#verdict ?? failure("failed", "the turn has not ended");
    return {
      resets_at: this.#rateLimit?.status === "allowed" ? undefined : this.#rateLimit?.resets_at,
      ...verdict,
      ...this.#spending.report(this.#thread.usageByMessage),
      // The id in the result of a failed resume names no session.
      session_id: verdict.retry === "other_session_mode" ? undefined : this.#sessionId,
      rate_limit: this.#rateLimit,
      tool_calls: this.#thread.toolCalls,
      denied_tools: this.#deniedTools,
      problems: [...this.#problems, ...this.#spending.problems],
    };
  }

  #read(message: SDKMessage): boolean {
    switch (message.type) {
      case "assistant":
      case "user":
        this.#isCompacting = false;
        if (!message.parent_tool_use_id) this.#thread.take(message);
        return true;
      case "stream_event":
        return true;
      case "system":
        return this.#readSystem(message);
      case "result":
        this.#readResult(message);
        return true;
      case "rate_limit_event": {
        const info = message.rate_limit_info;
        this.#rateLimit = {
          status: info.status,
          window: info.rateLimitType,
          utilization: info.utilization,
          resets_at: info.resetsAt,
          using_overage: info.isUsingOverage ?? false,
        };
        return false;
      }
      case "conversation_reset":
        this.#ledger.restart();
        return true;
      default:
        return false;
    }
  }

  #readSystem(message: Extract<SDKMessage, { type: "system" }>): boolean {
    switch (message.subtype) {
      case "init":
        this.#sessionId = message.session_id;
        this.#ledger.noteVersion(message.claude_code_version);
        this.unmetNeed = checkTools(message, this.#request.require_tools ?? []);
        return true;
      case "status":
        this.#isCompacting = message.status === "compacting";
        return true;
      case "task_started":
        if (AWAITED_TASKS.includes(message.task_type ?? "")) this.#openTasks.add(message.task_id);
        return true;
      case "task_notification":
        this.#openTasks.delete(message.task_id);
        return true;
      default:
        return ["api_retry", "task_progress", "thinking_tokens"].includes(message.subtype);
    }
  }

  #readResult(result: SDKResultMessage): void {
    this.#spending.add(result, this.#ledger);
    // A task of an earlier turn can bring a result that answers no prompt.
    if (result.origin?.kind === "task-notification" && !this.#verdict) return;

    this.#verdict = judgeResult(result, {
      thread: this.#thread,
      rateLimit: this.#rateLimit,
      isCommand: this.#isCommand,
      needsStructuredOutput: this.#request.json_schema !== undefined,
    });
    this.isDone = !this.#verdict.ok || this.#openTasks.size === 0;
    this.#thread.forgetText();
    this.#sessionId = result.session_id;
    for (const denial of result.permission_denials ?? []) this.#deniedTools.push(denial.tool_name);
  }
}

function checkTools(init: SDKSystemMessage, prefixes: string[]): Reply | undefined {
  const missing = prefixes.find((prefix) => !init.tools.some((tool) => tool.startsWith(prefix)));
  if (missing === undefined) return;
  const servers = init.mcp_servers.map((server) => `${server.name} is ${server.status}`);
  return failure("missing_tools", `the CLI has no tool ${missing}* (${servers.join(", ")})`);
}
