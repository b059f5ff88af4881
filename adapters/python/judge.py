"""Names how a turn ended: by structured fields first, and then by the words of the CLI's error."""

import re
from dataclasses import dataclass
from datetime import datetime

from claude_agent_sdk import ResultMessage
from contract import Outcome, RateLimit, Reply, failure, success
from main_thread import MainThread
from process import CliProcess

Patterns = list[tuple[str, Outcome]]

# Values of a result's `subtype`, `terminal_reason` or `stop_reason` that decide the outcome.
ENDINGS: dict[str | None, Outcome] = {
    "error_max_turns": "max_turns",
    "error_max_budget_usd": "max_budget",
    "error_max_structured_output_retries": "no_structured_output",
    "aborted_streaming": "interrupted",
    "aborted_tools": "interrupted",
    "hook_stopped": "blocked",
    "tool_deferred": "deferred",
    "blocking_limit": "prompt_too_long",
    "prompt_too_long": "prompt_too_long",
    "rapid_refill_breaker": "prompt_too_long",
    "refusal": "refused",
}

# Failures that no retry cures. Their status, often 429 or 400, would mislead.
PERMANENT: Patterns = [
    (r"credit balance|usage credits|extra usage is required", "billing"),
    (r"seat type|not available with the claude", "billing"),
    (r"^(?!API Error).*(hit your|reached your|limit reached)", "usage_limit"),
    (r"api usage limits|spend(ing)? (limit|cap)", "usage_limit"),
    (r"organization has (been )?disabled|disabled organization", "auth"),
    (r"prompt is too long|context (window|limit)", "prompt_too_long"),
]

REFUSED_STARTS: Patterns = [
    (r"No conversation found with session ID", "session_not_found"),
    (r"--resume requires a valid session", "session_not_found"),
    (r"Session ID .* is already in use", "session_in_use"),
    (r"^error: unknown (option|command)", "unsupported_cli"),
]

WITHOUT_STATUS: Patterns = [
    *REFUSED_STARTS,
    (r"/login|invalid api key", "auth"),
    (r"^API Error.*(connection|socket|timed out|stalled|idle timeout|terminated)", "server_error"),
]

# Values of the `error` of the CLI's own assistant message.
ERROR_KINDS: dict[str | None, Outcome] = {
    "authentication_failed": "auth",
    "billing_error": "billing",
    "rate_limit": "rate_limited",
    "overloaded": "overloaded",
    "server_error": "server_error",
    "invalid_request": "invalid_request",
}

STATUSES: dict[int, Outcome] = {
    401: "auth",
    402: "billing",
    403: "auth",
    408: "server_error",
    429: "rate_limited",
    529: "overloaded",
}


@dataclass
class Context:
    thread: MainThread
    rate_limit: RateLimit | None
    is_command: bool
    needs_structured_output: bool


def judge_result(result: ResultMessage, context: Context) -> Reply:
    text = "\n".join(result.errors or []) or result.result or ""
    if call := result.deferred_tool_use:
        return failure("deferred", f"a hook deferred the call {call.id} of {call.name}")
    for value in (result.subtype, result.terminal_reason, result.stop_reason):
        if value in ENDINGS:
            return failure(ENDINGS[value], text or f"the turn ended as {value}")
    # An error of the API has the subtype `success`, and some errors have `is_error: false`.
    if result.is_error or result.subtype != "success":
        return judge_error(result, text or result.subtype, context)

    model_was_asked = context.thread.model_spoke or (text != "" and result.num_turns != 0)
    if not model_was_asked:
        if re.match(r"Unknown (slash )?(command|skill): ", text):
            return failure("invalid_request", text)
        if context.is_command:
            return success(text)
        return failure("blocked", text or "a hook blocked the prompt")
    if context.needs_structured_output and result.structured_output is None:
        return failure("no_structured_output", "the turn ended without structured output")
    reply = success(context.thread.whole_answer(text))
    reply.structured_output = result.structured_output
    return reply


def judge_exit(process: CliProcess, has_begun: bool) -> Reply:
    """Judges a CLI whose output ended before the turn did."""
    stderr = process.stderr.decode(errors="replace").strip()
    reason = "\n".join(process.result_errors) or stderr
    if not has_begun and reason and process.has_failed:
        return failure(first_match(REFUSED_STARTS, reason) or "failed", reason)
    return failure("truncated", f"the output ended before a result. {stderr}".strip())


def judge_error(result: ResultMessage, error: str, context: Context) -> Reply:
    status = result.api_error_status
    if status is None and (in_text := re.match(r"API Error: \D{0,20}([45]\d\d)\b", error)):
        status = int(in_text[1])
    reply = failure(outcome_of(error, status, context), error)
    reply.status = status
    if regained := re.search(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", error):
        moment = datetime.fromisoformat(f"{regained[1]}T{regained[2]}+00:00")
        reply.resets_at = int(moment.timestamp())
    return reply


def outcome_of(error: str, status: int | None, context: Context) -> Outcome:
    if permanent := first_match(PERMANENT, error):
        return permanent
    # A plain 429 comes with a `rejected` event too, but that one has no reset time.
    limit = context.rate_limit
    if limit and limit.status == "rejected" and limit.resets_at and status in (429, None):
        return "usage_limit"
    if status is not None:
        return STATUSES.get(status, "server_error" if status >= 500 else "invalid_request")
    by_kind = ERROR_KINDS.get(context.thread.error_kind)
    return by_kind or first_match(WITHOUT_STATUS, error) or "failed"


def first_match(patterns: Patterns, text: str) -> Outcome | None:
    for pattern, outcome in patterns:
        if re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            return outcome
    return None
