//! Makes the verdict of a turn from its result, or from the end of the run.

use std::borrow::Cow;

use super::classify::Failure;
use super::field::items;
use super::sdk_values::{Meaning, TERMINAL_REASONS, meaning};
use super::turn::Turn;
use super::usage::{Usage, all_input};
use super::verdict::Problems;
use super::{Ending, Json, Options, Outcome, Tokens, ToolCall, TurnResult, Verdict, wording};

impl Turn {
    /// Judges a turn by its result. `tools_lacking` says how the required tools are missing.
    pub(super) fn judge(
        self,
        result: &TurnResult<'_>,
        options: &Options,
        tools_lacking: Option<&str>,
        problems: &mut Problems,
    ) -> Verdict {
        let text = problems
            .read("result", result.result, Json::text)
            .unwrap_or_default();
        let status = problems.read("api_error_status", result.api_error_status, |json| {
            u16::try_from(json.count()?)
                .ok()
                .filter(|status| (100..600).contains(status))
        });
        let is_error = problems.read("is_error", result.is_error, Json::boolean);

        let mut verdict = if self.has_failed(result, is_error, status, &text) {
            self.judge_failure(result, status, &text)
        } else {
            let verdict = self.judge_success(result, text, problems);
            check_needs(verdict, result, options, tools_lacking)
        };
        if verdict.outcome != Outcome::Completed && verdict.partial_text.is_none() {
            verdict.partial_text = self.answer.partial(problems);
        }
        let denied =
            items(result.permission_denials).filter_map(|denial| denial.text_at("tool_name"));
        verdict.denied_tools = denied.map(Into::into).collect();
        verdict.origin = result.origin.as_deref().map(str::to_owned);
        verdict.tool_calls = self.tool_calls.into_list(problems);
        verdict
    }

    /// Whether the result itself says that the turn gave no answer.
    fn has_failed(
        &self,
        result: &TurnResult<'_>,
        is_error: Option<bool>,
        status: Option<u16>,
        text: &str,
    ) -> bool {
        let subtype = result.subtype.as_deref().unwrap_or_default();
        let flagged = match is_error {
            Some(is_error) => is_error,
            None => status.is_some() || !self.error_kind.is_empty() || subtype != "success",
        };
        let terminal_reason = result.terminal_reason.as_deref().unwrap_or("completed");
        let ended_early = match meaning(TERMINAL_REASONS, terminal_reason) {
            Some(meaning) => meaning != Meaning::ByDefault(Outcome::Completed),
            None => terminal_reason.starts_with("aborted") || self.lacks_answer(result, text),
        };
        flagged
            || ended_early
            || subtype.starts_with("error")
            || result.deferred_tool_use.is_some()
            || result.stop_reason.as_deref() == Some("refusal")
            || (self.saw_interrupt_marker && text.is_empty())
    }

    fn judge_failure(&self, result: &TurnResult<'_>, status: Option<u16>, text: &str) -> Verdict {
        let error = self.error_message(result, text);
        let failure = Failure {
            subtype: result.subtype.as_deref().unwrap_or_default(),
            startup_failure: result.startup_failure_reason.as_deref().unwrap_or_default(),
            terminal_reason: result.terminal_reason.as_deref().unwrap_or_default(),
            stop_reason: result.stop_reason.as_deref().unwrap_or_default(),
            error_kind: &self.error_kind,
            api_error: result.api_error.as_deref().unwrap_or_default(),
            status,
            window_used_up: self.window_used_up,
            saw_interrupt_marker: self.saw_interrupt_marker,
            text: &error,
        };
        let (outcome, status) = failure.classify();
        let resets_at = wording::reset_time_in(&error);
        let deferred_call = result.deferred_tool_use.map(ToolCall::from_json);
        let error = match (outcome, &deferred_call) {
            (Outcome::Deferred, Some(call)) => {
                format!(
                    "a hook deferred the call {} of {} to a later run",
                    call.id, call.name
                )
            }
            (Outcome::Blocked, _) => STOPPED_BY_HOOK.to_owned(),
            _ if error.is_empty() => format!("the turn ended as {outcome}"),
            _ => error,
        };
        Verdict {
            status,
            resets_at,
            deferred_call,
            ..Verdict::failure(outcome, error)
        }
    }

    /// The CLI's words for a failure, which may be none.
    fn error_message(&self, result: &TurnResult<'_>, text: &str) -> String {
        let listed = items(result.errors).filter_map(Json::text);
        let listed: Vec<_> = listed
            .filter(|line| !line.starts_with("[ede_diagnostic]"))
            .collect();
        if !listed.is_empty() {
            listed.join("\n")
        } else if !text.is_empty() {
            text.to_owned()
        } else {
            self.error_text.clone().unwrap_or_default()
        }
    }

    /// Judges what the CLI calls a success.
    fn judge_success(
        &self,
        result: &TurnResult<'_>,
        text: Cow<'_, str>,
        problems: &mut Problems,
    ) -> Verdict {
        // A result's `usage` counts the main thread's messages that were read to their end.
        let counted = result.usage.as_deref().map(Usage::all_input);
        let seen = all_input(self.messages.main_thread);
        let stop_reason = result.stop_reason.as_deref();

        let model_was_asked = self.model_spoke || counted > Some(0);
        if !model_was_asked && let Some(verdict) = self.local.judge(result, &text, self.begun) {
            return verdict;
        }
        // Older releases have no `terminal_reason` to say that a hook stopped the turn.
        let asked_again =
            (self.model_spoke && counted > Some(seen)) || stop_reason == Some("end_turn");
        if result.terminal_reason.is_none() && self.lacks_answer(result, &text) && !asked_again {
            return Verdict::failure(Outcome::Blocked, STOPPED_BY_HOOK);
        }
        // Some releases take a stream that breaks off after a whole block for a finished one.
        if result.terminal_reason.as_deref() == Some("completed")
            && result.has_stop_reason
            && stop_reason.is_none()
            && counted == Some(0)
            && !text.is_empty()
        {
            let error = "the API's stream ended before the message did";
            let partial_text = Some(text.into_owned());
            return Verdict {
                partial_text,
                ..Verdict::failure(Outcome::ServerError, error)
            };
        }
        let answer = self.answer.whole(text, counted >= Some(seen), problems);
        Verdict {
            text: Some(answer),
            structured_output: result.structured_output.map(Json::to_owned),
            ..Verdict::blank(Outcome::Completed)
        }
    }

    /// Whether the turn stopped at a tool call, with nothing to show for it.
    fn lacks_answer(&self, result: &TurnResult<'_>, text: &str) -> bool {
        let at_tool_call = if self.model_spoke {
            self.answer.ends_in_tool_call()
        } else {
            result.stop_reason.as_deref() == Some("tool_use")
        };
        at_tool_call && text.is_empty() && result.structured_output.is_none()
    }

    /// Judges a run that ended without a result. `noise` is the text on stdout that was not JSON.
    pub(super) fn judge_unfinished(
        self,
        ending: &Ending<'_>,
        noise: &str,
        problems: &mut Problems,
    ) -> Verdict {
        let refusal = if self.begun {
            None
        } else {
            judge_failed_start(ending, noise)
        };
        let mut verdict = refusal.unwrap_or_else(|| self.judge_truncated(ending));
        verdict.tokens = Tokens::from_counts(self.messages.total);
        verdict.partial_text = self.answer.partial(problems);
        verdict.tool_calls = self.tool_calls.into_list(problems);
        verdict
    }

    fn judge_truncated(&self, ending: &Ending<'_>) -> Verdict {
        let mut error = "the output ended before a result".to_owned();
        if let Some(code) = ending.exit_code {
            error += &format!(" (exit code {code})");
        }
        for reason in [
            self.error_text.as_deref().unwrap_or_default(),
            tail(ending.stderr),
        ] {
            if !reason.is_empty() {
                error.extend([": ", reason]);
            }
        }
        Verdict::failure(Outcome::Truncated, error)
    }
}

const STOPPED_BY_HOOK: &str = "a hook stopped the turn before its answer";

/// Fails a completed turn that lacks the tools or the structured output that the caller needs.
fn check_needs(
    verdict: Verdict,
    result: &TurnResult<'_>,
    options: &Options,
    tools_lacking: Option<&str>,
) -> Verdict {
    // A local command uses no tools, and gives no structured output.
    if verdict.outcome != Outcome::Completed || verdict.local_command {
        return verdict;
    }
    let unmet = if let Some(how) = tools_lacking {
        Verdict::failure(Outcome::MissingTools, how)
    } else if options.expect_structured && result.structured_output.is_none() {
        Verdict::failure(
            Outcome::NoStructuredOutput,
            "the turn ended without structured output",
        )
    } else {
        return verdict;
    };
    Verdict {
        partial_text: verdict.text,
        ..unmet
    }
}

/// Judges a run that printed no event, if it said why.
fn judge_failed_start(ending: &Ending<'_>, noise: &str) -> Option<Verdict> {
    for text in [ending.stderr, noise] {
        if let Some(outcome) = wording::refusal_at_start(text.trim()) {
            return Some(Verdict::failure(outcome, tail(text)));
        }
    }
    let reason = tail(ending.stderr);
    if reason.is_empty() || ending.exit_code == Some(0) {
        return None;
    }
    Some(Verdict::failure(Outcome::Failed, reason))
}

/// The end of stderr, where the reason is.
fn tail(text: &str) -> &str {
    const LONGEST: usize = 4096;
    let text = text.trim();
    &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..]
}
