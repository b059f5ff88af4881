"""Names the ways in which a turn fails."""

import re

ADVICE = {
    "overloaded": "backoff",
    "rate_limited": "backoff",
    "server_error": "backoff",
    "usage_limit": "after_reset",
    "session_in_use": "other_session_mode",
    "session_not_found": "other_session_mode",
}

# By a result's `subtype`, `terminal_reason` or `stop_reason`.
BY_ENDING = {
    "max_turns": ["error_max_turns"],
    "max_budget": ["error_max_budget_usd"],
    "no_structured_output": ["error_max_structured_output_retries"],
    "interrupted": ["aborted_streaming", "aborted_tools"],
    "prompt_too_long": ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"],
    "blocked": ["hook_stopped"],
    "deferred": ["tool_deferred"],
    "refused": ["refusal"],
}

# These words say more than the status beside them.
BY_WORDS = {
    "billing": r"credit balance|usage credits|extra usage is required|seat type|not available with",
    "usage_limit": r"^(?!API Error).*((hit|reached) your|limit reached)|API usage limits",
    "prompt_too_long": r"prompt is too long|context (window|limit)",
    "auth": r"organization has (been )?disabled|disabled organization|/login|invalid api key",
    "session_not_found": r"No conversation found|--resume requires a valid session",
    "session_in_use": r"Session ID \S+ is already in use",
    "unsupported_cli": r"^error: unknown (option|command)",
}

BY_ERROR_KIND = {
    "authentication_failed": "auth",
    "billing_error": "billing",
    "invalid_request": "invalid_request",
    "rate_limit": "rate_limited",
    "server_error": "server_error",
}


class Failure(Exception):
    def __init__(self, outcome, error):
        super().__init__(error)
        self.outcome = outcome
        self.status = None
        self.resets_at = None

    def reply(self):
        return {
            "ok": False,
            "outcome": self.outcome,
            "retry": ADVICE.get(self.outcome, "never"),
            "error": str(self),
            "status": self.status,
            "resets_at": self.resets_at,
        }


def failure_of_exit(stderr, has_begun):
    if stderr.strip() and not has_begun:
        return Failure(by_words(stderr) or "failed", stderr.strip())
    return Failure("truncated", f"the CLI ended without a result. {stderr}")


def failure_of_result(result, error_kind, rate_limit):
    error = "\n".join(result.get("errors") or []) or result.get("result") or result["subtype"]
    endings = [result.get(name) for name in ("subtype", "terminal_reason", "stop_reason")]
    for outcome, values in BY_ENDING.items():
        if any(ending in values for ending in endings):
            return Failure(outcome, error)
    if result["subtype"] == "success" and not result.get("is_error"):
        return None

    status = result.get("api_error_status") or status_in(error)
    outcome = by_words(error) or by_status(status, rate_limit) or BY_ERROR_KIND.get(error_kind)
    if not outcome and re.match(r"API Error.*(connection|timed? ?out|stalled)", error, re.I):
        outcome = "server_error"
    failure = Failure(outcome or "failed", error)
    failure.status = status
    failure.resets_at = reset_time_in(error)
    return failure


def by_words(error):
    for outcome, pattern in BY_WORDS.items():
        if re.search(pattern, error, re.IGNORECASE | re.MULTILINE):
            return outcome
    return None


def by_status(status, rate_limit):
    if status is None:
        return None
    if status == 429:
        is_used_up = rate_limit and rate_limit["status"] == "rejected" and rate_limit["resets_at"]
        return "usage_limit" if is_used_up else "rate_limited"
    if status == 529:
        return "overloaded"
    if status >= 500 or status == 408:
        return "server_error"
    return {401: "auth", 402: "billing", 403: "auth"}.get(status, "invalid_request")


def status_in(error):
    found = re.match(r"API Error: \D*([45]\d\d)\b", error)
    return int(found[1]) if found else None


def reset_time_in(error):
    found = re.search(r"regain access on (\d+)-(\d+)-(\d+) at (\d+):(\d+) UTC", error)
    if not found:
        return None
    # It is slow to import, and seldom needed.
    import calendar

    return calendar.timegm([*map(int, found.groups()), 0])
