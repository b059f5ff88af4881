//! Gathers the events of one turn and judges it.

use super::classify::{self, Failure};
use super::field::items;
use super::said::Said;
use super::tally::Tally;
use super::tool_calls::ToolCalls;
use super::verdict::Problems;
use super::{
    Block, Delta, Ending, Event, Json, Kind, Message, Options, Outcome, StreamEvent, Tokens,
    TurnResult, Verdict,
};

#[derive(Debug, Default)]
pub(super) struct Turn {
    /// Whether the main thread has done something that a result must close.
    pub begun: bool,
    pub window_used_up: bool,
    pub messages: Tally,
    streaming_message: String,
    said: Said,
    error_code: String,
    error_text: Option<String>,
    saw_interrupt_marker: bool,
    tool_calls: ToolCalls,
}

impl Turn {
    pub fn absorb(&mut self, event: &Event<'_>) {
        let main_thread = event.parent_tool_use_id.is_none();
        match &event.kind {
            Kind::Init(_) => self.begun = true,
            Kind::Stream(stream) if main_thread => self.absorb_stream(stream),
            Kind::Assistant(message) => {
                if let Some(usage) = &message.usage {
                    self.messages.count(message.id.as_deref().unwrap_or_default(), usage);
                }
                if main_thread {
                    self.absorb_assistant(message);
                }
            }
            Kind::User(message) if main_thread && !message.is_replay => self.absorb_user(message),
            _ => {}
        }
    }

    fn absorb_stream(&mut self, stream: &StreamEvent<'_>) {
        self.begun = true;
        if let Some(Delta::Text(text)) = stream.delta {
            self.said.add_delta(text);
        }
        if let Some(id) = &stream.message_id {
            self.streaming_message = id.to_string();
            self.said.forget_deltas();
        }
        if let Some(usage) = &stream.usage {
            self.messages.count(&self.streaming_message, usage);
        }
    }

    fn absorb_assistant(&mut self, message: &Message<'_>) {
        self.begun = true;
        if message.error.is_some() || message.model.as_deref() == Some("<synthetic>") {
            self.error_code = message.error.as_deref().unwrap_or_default().to_owned();
            self.error_text = message.blocks.iter().find_map(Block::text).map(Into::into);
            return;
        }
        // The model went on, so the CLI got past any earlier error.
        self.error_code.clear();
        self.error_text = None;
        let id = message.id.as_deref().unwrap_or_default();
        for block in &message.blocks {
            match block {
                Block::Text(text) => self.said.add_block(id, *text),
                Block::ToolUse { id, name, input } => self.tool_calls.call(id, name, *input),
                _ => {}
            }
        }
    }

    fn absorb_user(&mut self, message: &Message<'_>) {
        for block in &message.blocks {
            if let Block::ToolResult { tool_use_id, is_error, .. } = block {
                self.tool_calls.answer(tool_use_id, *is_error);
            } else if block
                .text()
                .is_some_and(|text| text.starts_with("[Request interrupted by user"))
            {
                self.saw_interrupt_marker = true;
            }
        }
    }

    /// Judges a turn by its result. `tools_lacking` says how the required tools are missing.
    pub fn judge(
        self,
        result: &TurnResult<'_>,
        options: &Options,
        tools_lacking: Option<&str>,
        problems: &mut Problems,
    ) -> Verdict {
        let text =
            problems.read("result", result.result, Json::text).filter(|text| !text.is_empty());
        let status = problems.read("api_error_status", result.api_error_status, |json| {
            u16::try_from(json.count()?).ok().filter(|status| (100..600).contains(status))
        });
        let is_error = problems.read("is_error", result.is_error, Json::boolean);
        let subtype = result.subtype.as_deref().unwrap_or_default();
        let terminal_reason = result.terminal_reason.as_deref().unwrap_or_default();
        let stop_reason = result.stop_reason.as_deref().unwrap_or_default();
        let other_signs =
            status.is_some() || !self.error_code.is_empty() || terminal_reason == "api_error";
        let failed = is_error.unwrap_or(other_signs || subtype != "success")
            || subtype.starts_with("error")
            || terminal_reason.starts_with("aborted")
            || stop_reason == "refusal"
            || (self.saw_interrupt_marker && text.is_none());

        let mut verdict = if failed {
            let listed = items(result.errors).filter_map(Json::text);
            let listed: Vec<_> =
                listed.filter(|line| !line.starts_with("[ede_diagnostic]")).collect();
            let error = (!listed.is_empty()).then(|| listed.join("\n"));
            let error = error.or(text.map(Into::into)).or_else(|| self.error_text.clone());
            let failure = Failure {
                subtype,
                terminal_reason,
                stop_reason,
                code: &self.error_code,
                status,
                window_used_up: self.window_used_up,
                saw_interrupt_marker: self.saw_interrupt_marker,
                text: error.as_deref().unwrap_or_default(),
            };
            let (outcome, status) = failure.classify();
            Verdict {
                status,
                resets_at: classify::reset_time_in(failure.text),
                partial_text: self.said.into_text(problems),
                ..Verdict::failure(
                    outcome,
                    error.unwrap_or_else(|| format!("the turn ended as {outcome}")),
                )
            }
        } else {
            let answer =
                text.map(Into::into).or_else(|| self.said.into_text(problems)).unwrap_or_default();
            judge_success(answer, result, options, tools_lacking)
        };
        let denied =
            items(result.permission_denials).filter_map(|denial| denial.text_at("tool_name"));
        verdict.denied_tools = denied.map(Into::into).collect();
        verdict.origin = result.origin.as_deref().map(str::to_owned);
        verdict.tool_calls = self.tool_calls.into_list(problems);
        verdict
    }

    /// Judges a run that ended without a result. `noise` is the text on stdout that was not JSON.
    pub fn judge_unfinished(
        self,
        ending: &Ending<'_>,
        noise: &str,
        problems: &mut Problems,
    ) -> Verdict {
        let stderr = ending.stderr.trim();
        let refusal = [stderr, noise]
            .into_iter()
            .find_map(|text| Some((classify::refusal_at_start(text)?, text)));
        let mut verdict = match refusal {
            Some((outcome, text)) if !self.begun => Verdict::failure(outcome, tail(text.trim())),
            _ if !self.begun && !stderr.is_empty() && ending.exit_code != Some(0) => {
                Verdict::failure(Outcome::Failed, tail(stderr))
            }
            _ => {
                let exit =
                    ending.exit_code.map(|code| format!(" (exit code {code})")).unwrap_or_default();
                let said = [self.error_text.as_deref().unwrap_or_default(), tail(stderr)];
                let said: String = said
                    .iter()
                    .filter(|text| !text.is_empty())
                    .flat_map(|text| [": ", text])
                    .collect();
                Verdict::failure(
                    Outcome::Truncated,
                    format!("the output ended before a result{exit}{said}"),
                )
            }
        };
        verdict.tokens = Tokens::from_counts(self.messages.total);
        verdict.partial_text = self.said.into_text(problems);
        verdict.tool_calls = self.tool_calls.into_list(problems);
        verdict
    }
}

fn judge_success(
    answer: String,
    result: &TurnResult<'_>,
    options: &Options,
    tools_lacking: Option<&str>,
) -> Verdict {
    let unmet = match tools_lacking {
        Some(how) => Verdict::failure(Outcome::MissingTools, how),
        None if options.expect_structured && result.structured_output.is_none() => {
            Verdict::failure(
                Outcome::NoStructuredOutput,
                "the turn ended without structured output",
            )
        }
        None => {
            let structured_output = result.structured_output.map(Json::to_owned);
            return Verdict {
                text: Some(answer),
                structured_output,
                ..Verdict::blank(Outcome::Completed)
            };
        }
    };
    Verdict { partial_text: Some(answer), ..unmet }
}

/// The end of stderr, where the reason is.
fn tail(text: &str) -> &str {
    const LONGEST: usize = 4096;
    &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..]
}
