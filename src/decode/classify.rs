//! Names a failure: by its structured fields first, and then by the text of its error.

use super::Outcome::{self, *};

/// What is known about a turn that failed.
#[derive(Debug, Default)]
pub(super) struct Failure<'a> {
    pub subtype: &'a str,
    pub terminal_reason: &'a str,
    pub stop_reason: &'a str,
    /// The `error` of the CLI's own assistant message.
    pub code: &'a str,
    pub status: Option<u16>,
    /// A `rejected` event that names a window or a reset time. A plain 429 sends one with neither.
    pub window_used_up: bool,
    pub saw_interrupt_marker: bool,
    pub text: &'a str,
}

const BY_SUBTYPE: &[(&str, Outcome)] = &[
    ("error_max_turns", MaxTurns),
    ("error_max_budget_usd", MaxBudget),
    ("error_max_structured_output_retries", NoStructuredOutput),
];

const BY_TERMINAL_REASON: &[(&str, Outcome)] = &[
    ("max_turns", MaxTurns),
    ("budget_exhausted", MaxBudget),
    ("aborted_streaming", Interrupted),
    ("aborted_tools", Interrupted),
    ("prompt_too_long", PromptTooLong),
    ("blocking_limit", PromptTooLong),
];

/// Used when there is no status. `invalid_request` covers too much to outrank the text.
const BY_CODE: &[(&str, Outcome)] = &[
    ("authentication_failed", Auth),
    ("rate_limit", RateLimited),
    ("overloaded", Overloaded),
    ("server_error", ServerError),
    ("model_not_found", InvalidRequest),
    ("invalid_request", InvalidRequest),
];

/// Lower-case phrases that tell apart the failures which share status 400 or have none.
const FINER_THAN_STATUS: &[(&str, Outcome)] = &[
    ("credit balance is too low", Billing),
    ("prompt is too long", PromptTooLong),
    ("appears to violate our usage policy", Refused),
    ("anthropic.com/legal/aup", Refused),
];

/// Lower-case phrases for releases and formats that give neither status nor code.
const BY_PHRASE: &[(&str, Outcome)] = &[
    ("no conversation found with session id", SessionNotFound),
    ("/login", Auth),
    ("invalid api key", Auth),
    ("failed to authenticate", Auth),
    ("oauth token", Auth),
    ("overloaded", Overloaded),
    ("high load", Overloaded),
    ("rate limit", RateLimited),
    ("limiting requests", RateLimited),
    ("limit reached|0", RateLimited),
    ("issue with the selected model", InvalidRequest),
    ("request too large", InvalidRequest),
    ("api error: terminated", ServerError),
    ("connection", ServerError),
    ("unable to connect", ServerError),
    ("socket", ServerError),
    ("fetch failed", ServerError),
    ("timed out", ServerError),
    ("request was aborted", Interrupted),
];

impl Failure<'_> {
    /// The outcome, and the HTTP status if a field or the text gives one.
    pub fn classify(&self) -> (Outcome, Option<u16>) {
        let text = self.text.to_lowercase();
        let status = self.status.or_else(|| status_in(&text));
        let exact = |table: &[(&str, Outcome)], key: &str| {
            table.iter().find(|(name, _)| *name == key).map(|(_, outcome)| *outcome)
        };
        let phrase = |table: &[(&str, Outcome)]| {
            table.iter().find(|(phrase, _)| text.contains(phrase)).map(|(_, outcome)| *outcome)
        };
        let may_be = |expected: u16| status.is_none_or(|status| status == expected);
        let limited =
            self.window_used_up && (status == Some(429) || matches!(self.code, "" | "rate_limit"));

        let outcome = exact(BY_SUBTYPE, self.subtype)
            .or_else(|| exact(BY_TERMINAL_REASON, self.terminal_reason))
            .or((self.stop_reason == "refusal").then_some(Refused))
            .or((self.code == "billing_error").then_some(Billing))
            .or((self.saw_interrupt_marker && status.is_none()).then_some(Interrupted))
            .or_else(|| {
                (may_be(429) && (limited || names_usage_limit(&text))).then_some(UsageLimit)
            })
            .or_else(|| phrase(FINER_THAN_STATUS).filter(|_| may_be(400)))
            .or_else(|| status.and_then(by_status))
            .or_else(|| exact(BY_CODE, self.code))
            // An `error_during_execution` is the CLI's own exception, whatever words it uses.
            .or_else(|| {
                phrase(BY_PHRASE).filter(|found| *found != ServerError || self.subtype == "success")
            })
            .unwrap_or(Failed);
        (outcome, status)
    }
}

/// Names the refusals that the CLI makes on stderr before any turn.
pub(super) fn refusal_at_start(stderr: &str) -> Option<Outcome> {
    stderr.lines().find_map(|line| {
        if line.contains("No conversation found with session ID") {
            Some(SessionNotFound)
        } else if line.contains("Session ID") && line.contains("is already in use") {
            Some(SessionInUse)
        } else {
            let unknown = ["error: unknown option", "error: unknown command"];
            unknown.iter().any(|start| line.starts_with(start)).then_some(UnsupportedCli)
        }
    })
}

/// The reset time in the oldest wording, `Claude AI usage limit reached|1900000000`.
pub(super) fn reset_time_in(text: &str) -> Option<u64> {
    text.split_once("limit reached|")?.1.trim().parse().ok().filter(|seconds| *seconds > 0)
}

fn by_status(status: u16) -> Option<Outcome> {
    Some(match status {
        529 => Overloaded,
        429 => RateLimited,
        401 | 403 => Auth,
        402 => Billing,
        408 | 500..=599 => ServerError,
        400..=499 => InvalidRequest,
        _ => return None,
    })
}

fn status_in(text: &str) -> Option<u16> {
    ["api error: repeated ", "api error: request rejected (", "api error: "].iter().find_map(
        |lead| {
            let digits = text.split_once(lead)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse().ok().filter(|status| (400..600).contains(status))
        },
    )
}

/// The API's own 429 text can mention limits too, but the CLI puts `API Error` before that.
fn names_usage_limit(text: &str) -> bool {
    if text.starts_with("api error") || text.ends_with("limit reached|0") {
        return false;
    }
    let wordings = ["hit your", "reached your", "limit reached", "usage limit"];
    text.contains("out of extra usage")
        || (text.contains("limit") && wordings.iter().any(|w| text.contains(w)))
}
