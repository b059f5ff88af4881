// The request that `conform` sends, and the reply to each prompt. docs/adapters.md describes both.

import type { McpServerConfig } from "@anthropic-ai/claude-agent-sdk";

export type Prompt = string | Record<string, unknown>[];

export interface Session {
  mode: "new" | "resume";
  id: string;
}

export interface Request {
  claude: string;
  prompts: Prompt[];
  timeout_ms: number;
  idle_timeout_ms?: number;
  cancel_after_ms?: number;
  interrupt_after_ms?: number;
  stop_reading?: boolean;
  concurrency?: number;
  subscription?: boolean;
  session?: Session;
  json_schema?: Record<string, unknown>;
  mcp_servers?: Record<string, McpServerConfig>;
  tools?: string[];
  require_tools?: string[];
  permission?: "allow" | "deny";
  permission_delay_ms?: number;
  extra_args?: string[];
  allow_old_cli?: boolean;
}

export type Outcome =
  | "completed"
  | "overloaded"
  | "server_error"
  | "rate_limited"
  | "usage_limit"
  | "auth"
  | "billing"
  | "prompt_too_long"
  | "invalid_request"
  | "refused"
  | "blocked"
  | "deferred"
  | "max_turns"
  | "max_budget"
  | "interrupted"
  | "no_structured_output"
  | "missing_tools"
  | "session_not_found"
  | "session_in_use"
  | "unsupported_cli"
  | "truncated"
  | "timed_out"
  | "failed";

export type Retry = "never" | "backoff" | "after_reset" | "other_session_mode";

export interface Tokens {
  input: number;
  cache_write: number;
  cache_read: number;
  output: number;
  reasoning: number;
}

export interface ToolCall {
  id: string;
  name: string;
  server: string | null;
  input: unknown;
  is_error: boolean | null;
}

export interface RateLimit {
  status: string;
  window?: string;
  utilization?: number;
  resets_at?: number;
  using_overage: boolean;
}

export interface Reply {
  ok: boolean;
  outcome: Outcome;
  retry: Retry;
  text?: string;
  structured_output?: unknown;
  error?: string;
  status?: number;
  tokens?: Tokens;
  cost_usd?: number | null;
  session_id?: string;
  resets_at?: number;
  rate_limit?: RateLimit;
  tool_calls?: ToolCall[];
  denied_tools?: string[];
  problems?: string[];
}

const RETRIES: Partial<Record<Outcome, Retry>> = {
  overloaded: "backoff",
  server_error: "backoff",
  rate_limited: "backoff",
  usage_limit: "after_reset",
  session_not_found: "other_session_mode",
  session_in_use: "other_session_mode",
};

export function success(text: string): Reply {
  return { ok: true, outcome: "completed", retry: "never", text };
}

export function failure(outcome: Outcome, error: string): Reply {
  return { ok: false, outcome, retry: RETRIES[outcome] ?? "never", error };
}
