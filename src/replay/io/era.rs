//! `--as-version`: the measured differences of another release, made to what the fake does.

use std::borrow::Cow;

use super::Fake;
use crate::decode::{Event, Json, Kind, Outcome};
use crate::replay::store::meta::{End, TurnMeta};
use crate::sys::Exit;
use crate::util::splice::{Splice, quote, remove};

const NESTED_REFUSAL: &str =
    "Error: Claude Code cannot be launched inside another Claude Code session.
Nested sessions share runtime resources and will crash all active sessions.
To bypass this check, unset the CLAUDECODE environment variable.";

impl Fake<'_> {
    /// The event as the release would send it, if it would at all.
    pub(super) fn as_release_would<'a>(&self, line: &'a str) -> Option<Cow<'a, str>> {
        let era = &self.plan.era;
        let Some(event) = (!era.is_default()).then(|| Event::parse(line)).flatten() else {
            return Some(line.into());
        };
        let mut splice = Splice::new(line);
        let shapes: &[(&str, &str)] = match &event.kind {
            Kind::RateLimit(_) if era.lacks("rate_limit_event") => return None,
            Kind::System(subtype) if subtype == "api_retry" && era.lacks("api_retry") => {
                return None;
            }
            Kind::System(subtype) if subtype == "status" && era.lacks("status_events") => {
                return None;
            }
            Kind::Unknown(name) if name == "command_lifecycle" && era.lacks("prompt_lifecycle") => {
                return None;
            }
            Kind::Init(_) => {
                splice.replace("claude_code_version", &quote(&self.plan.version));
                &[("", "fields.init")]
            }
            Kind::Stream(_) => &[("", "fields.stream_event")],
            Kind::Assistant(message) if message.error.is_some() => {
                &[("", "fields.error_assistant")]
            }
            Kind::Assistant(_) => &[("", "fields.assistant")],
            Kind::User(_) => &[("", "fields.user")],
            Kind::ControlResponse(response)
                if response
                    .and_then(|reply| reply.at("response.commands"))
                    .is_some() =>
            {
                &[("response.response.", "fields.initialize")]
            }
            Kind::Result(result) => {
                if result.subtype.as_deref() == Some("error_max_turns")
                    && era.lacks("max_turns.is_error")
                {
                    splice.replace("is_error", "false");
                }
                // An error of the API has its own stop reason, which those releases did pass on.
                if era.lacks("result_stop_reason")
                    && result.stop_reason.as_deref() != Some("stop_sequence")
                {
                    splice.replace("stop_reason", "null");
                }
                const INNER: [(&str, &str); 2] = [
                    ("usage.", "fields.usage"),
                    ("modelUsage.*.", "fields.model_usage"),
                ];
                match (
                    result.subtype.as_deref(),
                    result.is_error.and_then(Json::boolean),
                    result.num_turns,
                ) {
                    (Some("success"), Some(true), _) => {
                        &[("", "fields.error_result"), INNER[0], INNER[1]]
                    }
                    (Some("error_during_execution"), _, Some(0)) => {
                        &[("", "fields.not_found_result"), INNER[0], INNER[1]]
                    }
                    _ => &[("", "fields.result"), INNER[0], INNER[1]],
                }
            }
            _ => &[],
        };
        let mut line = splice.finish();
        for (parent, fact) in shapes {
            line = era.missing_fields(fact).fold(line, |line, field| {
                remove(&line, &format!("{parent}{field}"))
            });
        }
        if era.has(if self.printer.format.is_stream() {
            "raw_u2028.stream_json"
        } else {
            "raw_u2028.json"
        }) {
            // Between escaped backslashes, so that the text `\\u2028` stays as it is.
            let parts = line.split(r"\\").map(|part| {
                part.replace(r"\u2028", "\u{2028}")
                    .replace(r"\u2029", "\u{2029}")
            });
            line = parts.collect::<Vec<_>>().join(r"\\");
        }
        Some(line.into())
    }

    pub(super) fn era_end(&self, turn: &TurnMeta) -> End {
        let code = |fact| {
            self.plan
                .era
                .value(fact)
                .and_then(|code| code.parse().ok())
                .map(Exit::Code)
        };
        match turn.outcome {
            Some(Outcome::MaxTurns) => code("max_turns.exit").map(End::Idle),
            Some(Outcome::SessionNotFound) => code("session_not_found.exit").map(End::Exit),
            _ => None,
        }
        .unwrap_or_else(|| turn.end.clone())
    }

    pub(super) fn nested_refusal(&self) -> Option<String> {
        (self.plan.era.has("nested_session_refusal") && self.variable("CLAUDECODE") == Some("1"))
            .then(|| NESTED_REFUSAL.into())
    }

    /// Whether tool search leaves this call without its MCP tools. `ENABLE_TOOL_SEARCH=false` cures it.
    pub(super) fn has_zero_tools_fault(&self) -> bool {
        let searches = self
            .variable("ENABLE_TOOL_SEARCH")
            .is_some_and(|setting| !matches!(setting, "false" | "0"));
        self.plan.era.has("zero_tools_fault") && searches && self.call.value("--tools") == Some("")
    }
}
