// Names how a turn ended: by structured fields first, and then by the words of the CLI's own error.

import type { SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import { failure, success, type Outcome, type RateLimit, type Reply } from "./contract.js";
import type { MainThread } from "./main-thread.js";
import type { CliProcess } from "./process.js";

interface Context {
  thread: MainThread;
  rateLimit: RateLimit | undefined;
  isCommand: boolean;
  needsStructuredOutput: boolean;
}

/** Values of a result's `subtype`, `terminal_reason` or `stop_reason` that decide the outcome. */
const ENDINGS: Record<string, Outcome | undefined> = {
  error_max_turns: "max_turns",
  error_max_budget_usd: "max_budget",
  error_max_structured_output_retries: "no_structured_output",
  aborted_streaming: "interrupted",
  aborted_tools: "interrupted",
  hook_stopped: "blocked",
  tool_deferred: "deferred",
  blocking_limit: "prompt_too_long",
  prompt_too_long: "prompt_too_long",
  rapid_refill_breaker: "prompt_too_long",
  refusal: "refused",
};

/** Failures that no retry cures. Their status, often 429 or 400, would mislead. */
const PERMANENT: [RegExp, Outcome][] = [
  [/credit balance|usage credits|extra usage is required|seat type|not available with the claude/i, "billing"],
  [/^(?!API Error).*(hit your|reached your|limit reached)|api usage limits|spend(ing)? (limit|cap)/i, "usage_limit"],
  [/organization has (been )?disabled|disabled organization/i, "auth"],
  [/prompt is too long|context (window|limit)/i, "prompt_too_long"],
];

const REFUSED_STARTS: [RegExp, Outcome][] = [
  [/No conversation found with session ID|--resume requires a valid session/, "session_not_found"],
  [/Session ID .* is already in use/, "session_in_use"],
  [/^error: unknown (option|command)/m, "unsupported_cli"],
];

const WITHOUT_STATUS: [RegExp, Outcome][] = [
  ...REFUSED_STARTS,
  [/\/login|invalid api key/i, "auth"],
  [/^API Error.*(connection|socket|timed out|stalled|idle timeout|terminated)/i, "server_error"],
];

/** Values of the `error` of the CLI's own assistant message. */
const ERROR_KINDS: Record<string, Outcome | undefined> = {
  authentication_failed: "auth",
  billing_error: "billing",
  rate_limit: "rate_limited",
  overloaded: "overloaded",
  server_error: "server_error",
  invalid_request: "invalid_request",
};

export function judgeResult(result: SDKResultMessage, context: Context): Reply {
  const text = result.subtype === "success" ? (result.result ?? "") : (result.errors ?? []).join("\n");
  if (result.subtype === "success" && result.deferred_tool_use) {
    const { id, name } = result.deferred_tool_use;
    return failure("deferred", `a hook deferred the call ${id} of ${name}`);
  }
  for (const value of [result.subtype, result.terminal_reason, result.stop_reason]) {
    const outcome = ENDINGS[value ?? ""];
    if (outcome) return failure(outcome, text || `the turn ended as ${value}`);
  }
  // An error of the API has the subtype `success`, and some errors have `is_error: false`.
  if (result.is_error || result.subtype !== "success") return judgeError(result, text || result.subtype, context);

  const modelWasAsked = context.thread.modelSpoke || (text !== "" && result.num_turns !== 0);
  if (!modelWasAsked) {
    if (/^Unknown (slash )?(command|skill): /.test(text)) return failure("invalid_request", text);
    return context.isCommand ? success(text) : failure("blocked", text || "a hook blocked the prompt");
  }
  if (context.needsStructuredOutput && (result.structured_output ?? null) === null) {
    return failure("no_structured_output", "the turn ended without structured output");
  }
  return { ...success(context.thread.wholeAnswer(text)), structured_output: result.structured_output };
}

/** Judges a CLI whose output ended before the turn did. */
export function judgeExit(process: CliProcess, hasBegun: boolean): Reply {
  const stderr = process.stderr.trim();
  if (!hasBegun && stderr !== "" && process.hasFailed) {
    return failure(firstMatch(REFUSED_STARTS, stderr) ?? "failed", stderr);
  }
  return failure("truncated", `the output ended before a result. ${stderr}`.trim());
}

function judgeError(result: SDKResultMessage, error: string, { thread, rateLimit }: Context): Reply {
  const reported = result.subtype === "success" ? result.api_error_status : undefined;
  const inText = /^API Error: \D{0,20}([45]\d\d)\b/.exec(error)?.[1];
  const status = reported ?? (inText === undefined ? undefined : Number(inText));
  // A plain 429 comes with a `rejected` event too, but that one has no reset time.
  const windowIsUsedUp = rateLimit?.status === "rejected" && rateLimit.resets_at !== undefined;

  let outcome = firstMatch(PERMANENT, error);
  if (windowIsUsedUp && (status ?? 429) === 429) outcome ??= "usage_limit";
  if (status !== undefined) outcome ??= outcomeOfStatus(status);
  outcome ??= ERROR_KINDS[thread.errorKind ?? ""] ?? firstMatch(WITHOUT_STATUS, error) ?? "failed";

  const reply = { ...failure(outcome, error), status };
  const regained = /regain access on (\S+) at (\S+) UTC/.exec(error);
  if (regained) reply.resets_at = Date.parse(`${regained[1]}T${regained[2]}Z`) / 1000;
  return reply;
}

function outcomeOfStatus(status: number): Outcome {
  if (status === 529) return "overloaded";
  if (status === 429) return "rate_limited";
  if (status === 401 || status === 403) return "auth";
  if (status === 402) return "billing";
  return status >= 500 || status === 408 ? "server_error" : "invalid_request";
}

function firstMatch(table: [RegExp, Outcome][], text: string): Outcome | undefined {
  return table.find(([pattern]) => pattern.test(text))?.[1];
}
