//! Names a failure: by its structured fields first, and then by the text of its error.

use super::Outcome::{self, *};
use super::sdk_values::Meaning::{Always, ByDefault};
use super::sdk_values::{ERROR_KINDS, LIMIT_PREFIXES, STARTUP_FAILURES, TERMINAL_REASONS, meaning};
use super::wording;

/// What is known about a turn that failed. A field that the CLI left out is empty.
#[derive(Debug, Default)]
pub(super) struct Failure<'a> {
    pub subtype: &'a str,
    pub startup_failure: &'a str,
    pub terminal_reason: &'a str,
    pub stop_reason: &'a str,
    /// The `error` of the CLI's own assistant message.
    pub error_kind: &'a str,
    /// The result's `api_error`, which new releases give for some failures.
    pub api_error: &'a str,
    pub status: Option<u16>,
    /// A `rejected` event that names a window or a reset time. A plain 429 sends one with neither.
    pub window_used_up: bool,
    pub saw_interrupt_marker: bool,
    pub text: &'a str,
}

impl Failure<'_> {
    /// The outcome, and the HTTP status if a field or the text gives one.
    pub(super) fn classify(&self) -> (Outcome, Option<u16>) {
        let lower_case = self.text.to_lowercase();
        let status = self.status.or_else(|| wording::status_in(&lower_case));
        let outcome = self
            .by_deciding_field(status)
            .or_else(|| self.permanent_failure(&lower_case, status))
            .or_else(|| by_status(status?))
            .or_else(|| self.by_general_field())
            .or_else(|| self.by_text_alone(&lower_case))
            .unwrap_or(Failed);
        (outcome, status)
    }

    fn by_deciding_field(&self, status: Option<u16>) -> Option<Outcome> {
        match self.subtype {
            "error_max_turns" => return Some(MaxTurns),
            "error_max_budget_usd" => return Some(MaxBudget),
            "error_max_structured_output_retries" => return Some(NoStructuredOutput),
            _ => {}
        }
        for (table, value) in [
            (STARTUP_FAILURES, self.startup_failure),
            (TERMINAL_REASONS, self.terminal_reason),
            (ERROR_KINDS, self.error_kind),
        ] {
            if let Some(Always(outcome)) = meaning(table, value) {
                return Some(outcome);
            }
        }
        if self.stop_reason == "refusal" {
            return Some(Refused);
        }
        if self.saw_interrupt_marker && status.is_none() {
            return Some(Interrupted);
        }
        None
    }

    /// A quota, plan, account or context failure. Its status, often 429 or 400, would mislead.
    fn permanent_failure(&self, lower_case: &str, status: Option<u16>) -> Option<Outcome> {
        if status.is_some_and(|status| status >= 500) {
            return None;
        }
        let limit = LIMIT_PREFIXES
            .iter()
            .find(|(prefix, _)| self.text.starts_with(prefix));
        let will_reset = self.window_used_up || lower_case.contains("resets");
        match limit {
            Some((_, ByDefault(_))) if will_reset => return Some(UsageLimit),
            Some((_, Always(outcome) | ByDefault(outcome))) => return Some(*outcome),
            None => {}
        }
        if let Some(outcome) = wording::find(wording::PERMANENT, lower_case) {
            return Some(outcome);
        }
        match self.api_error {
            "usage_limit_reached" => return Some(UsageLimit),
            "long_context_credits_required" => return Some(Billing),
            "org_disabled_credential" => return Some(Auth),
            _ => {}
        }
        let window_is_the_cause = match status {
            Some(429) => self.window_used_up,
            Some(_) => return None,
            None => self.window_used_up && matches!(self.error_kind, "" | "rate_limit"),
        };
        (window_is_the_cause || wording::names_usage_limit(lower_case)).then_some(UsageLimit)
    }

    fn by_general_field(&self) -> Option<Outcome> {
        let fields = [
            (ERROR_KINDS, self.error_kind),
            (TERMINAL_REASONS, self.terminal_reason),
        ];
        fields
            .into_iter()
            .find_map(|(table, value)| match meaning(table, value)? {
                // These two say nothing of the cause, so the text gets its chance.
                ByDefault(Failed | Completed) => None,
                ByDefault(outcome) | Always(outcome) => Some(outcome),
            })
    }

    fn by_text_alone(&self, lower_case: &str) -> Option<Outcome> {
        if let Some(outcome) = wording::find(wording::WITHOUT_STATUS, lower_case) {
            return Some(outcome);
        }
        // An `error_during_execution` is the CLI's own exception, whatever words it uses.
        let is_from_the_api = self.subtype == "success";
        (is_from_the_api && wording::names_broken_connection(lower_case)).then_some(ServerError)
    }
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
