"""The request that `conform` sends, and the reply to each prompt. See docs/adapters.md."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Prompt = str | list[dict[str, Any]]

Outcome = Literal[
    "completed",
    "overloaded",
    "server_error",
    "rate_limited",
    "usage_limit",
    "auth",
    "billing",
    "prompt_too_long",
    "invalid_request",
    "refused",
    "blocked",
    "deferred",
    "max_turns",
    "max_budget",
    "interrupted",
    "no_structured_output",
    "missing_tools",
    "session_not_found",
    "session_in_use",
    "unsupported_cli",
    "truncated",
    "timed_out",
    "failed",
]

Retry = Literal["never", "backoff", "after_reset", "other_session_mode"]

RETRIES: dict[Outcome, Retry] = {
    "overloaded": "backoff",
    "server_error": "backoff",
    "rate_limited": "backoff",
    "usage_limit": "after_reset",
    "session_not_found": "other_session_mode",
    "session_in_use": "other_session_mode",
}


class Session(TypedDict):
    mode: Literal["new", "resume"]
    id: str


@dataclass
class Request:
    claude: str
    prompts: list[Prompt]
    timeout_ms: int
    idle_timeout_ms: int | None = None
    cancel_after_ms: int | None = None
    interrupt_after_ms: int | None = None
    stop_reading: bool = False
    concurrency: int | None = None
    subscription: bool = False
    session: Session | None = None
    json_schema: dict[str, Any] | None = None
    mcp_servers: dict[str, Any] = field(default_factory=dict)
    tools: list[str] | None = None
    require_tools: list[str] = field(default_factory=list)
    permission: Literal["allow", "deny"] | None = None
    permission_delay_ms: int = 0
    extra_args: list[str] = field(default_factory=list)
    allow_old_cli: bool = False


@dataclass
class ToolCall:
    id: str
    name: str
    server: str | None
    input: object
    is_error: bool | None = None


@dataclass
class RateLimit:
    status: str
    window: str | None
    utilization: float | None
    resets_at: int | None
    using_overage: bool


@dataclass
class Reply:
    ok: bool
    outcome: Outcome
    retry: Retry
    text: str | None = None
    structured_output: object = None
    error: str | None = None
    status: int | None = None
    tokens: dict[str, int] | None = None
    cost_usd: float | None = None
    session_id: str | None = None
    resets_at: int | None = None
    rate_limit: RateLimit | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    denied_tools: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def success(text: str) -> Reply:
    return Reply(ok=True, outcome="completed", retry="never", text=text)


def failure(outcome: Outcome, error: str) -> Reply:
    return Reply(ok=False, outcome=outcome, retry=RETRIES.get(outcome, "never"), error=error)
