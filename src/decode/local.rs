//! Turns that the CLI ends without asking the model: slash commands, and prompts that a hook blocks.
//!
//! The CLI calls all of them a success. Each release marks them differently, or not at all.

use super::classify::Failure;
use super::{Event, Json, Outcome, TurnResult, Verdict};

const UNKNOWN_COMMAND: [&str; 3] = [
    "Unknown command: ",
    "Unknown skill: ",
    "Unknown slash command: ",
];
const MISUSED_COMMAND: [&str; 2] = [
    "isn't available in this environment",
    "Commands are in the form",
];
const BLOCKED_PROMPT: [&str; 2] = ["operation blocked by hook", "Operation stopped by hook"];
const FAILED_COMMAND: [&str; 3] = ["Error: ", "Error during ", "Not enough messages to compact"];

/// What a turn's events say about the work that the CLI did by itself.
#[derive(Debug, Default)]
pub(super) struct Local {
    /// The message of a hook that stopped the turn.
    pub hook_message: Option<String>,
    /// What a command printed. It is empty for one that ran and printed nothing.
    output: Option<String>,
    /// Set if an event says that the command did not work.
    failure: Option<Outcome>,
}

impl Local {
    /// Takes the text of an assistant message that the CLI wrote itself, and that is no API error.
    pub(super) fn absorb_message(&mut self, text: &str, event: &Event<'_>) {
        let printed = if text == "(no content)" { "" } else { text };
        self.output = Some(printed.to_owned());
        let kind = event
            .field("local_command_outcome.kind")
            .and_then(Json::text);
        match kind.as_deref() {
            Some("failed") => self.failure = Some(Outcome::Failed),
            Some("unknown" | "unavailable_headless") => {
                self.failure = Some(Outcome::InvalidRequest);
            }
            _ => {}
        }
    }

    /// Takes the text of a `user` line, where older releases put a command's output.
    pub(super) fn absorb_user_text(&mut self, text: &str) {
        if let Some(printed) = between_tags(text, "local-command-stdout") {
            self.output = Some(printed.to_owned());
        } else if let Some(printed) = between_tags(text, "local-command-stderr") {
            self.output = Some(printed.to_owned());
            self.failure = Some(Outcome::Failed);
        }
    }

    /// Takes note of a compaction or a conversation reset.
    pub(super) fn note_command(&mut self) {
        self.output.get_or_insert_default();
    }

    pub(super) fn note_failure(&mut self) {
        self.failure = Some(Outcome::Failed);
    }

    /// Judges a "success" with no sign of the model. `None` means that `text` is the model's after all.
    ///
    /// `saw_events` is false for the `json` format, which has only the result.
    pub(super) fn judge(
        &self,
        result: &TurnResult<'_>,
        text: &str,
        saw_events: bool,
    ) -> Option<Verdict> {
        if let Some(message) = &self.hook_message {
            return Some(Verdict::failure(Outcome::Blocked, message));
        }
        if UNKNOWN_COMMAND.iter().any(|start| text.starts_with(start)) {
            return Some(Verdict::failure(Outcome::InvalidRequest, text));
        }
        // On older releases `num_turns` is not 0 here, but their commands leave `result` empty.
        let no_rounds = result.num_turns == Some(0) || result.local_command.is_some();
        if !text.is_empty() {
            return no_rounds.then(|| self.judge_output(text, result));
        }
        if let Some(output) = &self.output {
            return Some(self.judge_output(output, result));
        }
        match result.local_command.as_deref() {
            // A compaction that worked has called the API.
            Some("compact") if result.model_usage.is_empty() => {
                let failure = Verdict::failure(Outcome::Failed, "nothing was compacted");
                Some(Verdict {
                    local_command: true,
                    ..failure
                })
            }
            Some(_) => Some(command_worked("")),
            None => judge_silence(result, saw_events),
        }
    }

    fn judge_output(&self, output: &str, result: &TurnResult<'_>) -> Verdict {
        let first_line = output.lines().next().unwrap_or_default();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| first_line.contains(phrase));
        if result.local_command.is_none() && says(&BLOCKED_PROMPT) {
            return Verdict::failure(Outcome::Blocked, output);
        }
        if self.failure == Some(Outcome::InvalidRequest) || says(&MISUSED_COMMAND) {
            return Verdict::failure(Outcome::InvalidRequest, output);
        }
        let reads_as_error = FAILED_COMMAND.iter().any(|start| output.starts_with(start));
        if self.failure.is_none() && !reads_as_error {
            return command_worked(output);
        }
        // `/compact` calls the API, so its error may be one of the API's.
        let failure = Failure {
            subtype: "success",
            text: output,
            ..Failure::default()
        };
        let (outcome, status) = failure.classify();
        Verdict {
            status,
            local_command: true,
            ..Verdict::failure(outcome, output)
        }
    }
}

/// Judges a turn that printed nothing at all.
fn judge_silence(result: &TurnResult<'_>, saw_events: bool) -> Option<Verdict> {
    const BLOCKED: &str =
        "the model was not asked: this release says no more when a hook blocks the prompt";
    let rounds = result.num_turns?;
    if rounds > 0 && (result.terminal_reason.is_some() || result.usage.is_none()) {
        return None;
    }
    // A release that numbers its results also reports a blocked prompt. So this prompt was only
    // added to the conversation, as `shouldQuery: false` asks.
    if result.result_index.is_some() {
        return None;
    }
    // The `json` format of older releases has no output of a command, only its traces.
    let has_traces = rounds > 1 || !result.model_usage.is_empty();
    if !saw_events && has_traces {
        return Some(command_worked(""));
    }
    // A release whose results have `stop_reason` also names an unknown command.
    if rounds == 0 || result.has_stop_reason {
        return Some(Verdict::failure(Outcome::Blocked, BLOCKED));
    }
    let error = "the model was not asked: the command is unknown, or a hook stopped the prompt";
    Some(Verdict::failure(Outcome::InvalidRequest, error))
}

fn command_worked(output: &str) -> Verdict {
    let text = Some(output.to_owned());
    Verdict {
        text,
        local_command: true,
        ..Verdict::blank(Outcome::Completed)
    }
}

fn between_tags<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = text
        .strip_prefix('<')?
        .strip_prefix(tag)?
        .strip_prefix('>')?;
    inside
        .trim_end()
        .strip_suffix('>')?
        .strip_suffix(tag)?
        .strip_suffix("</")
}
