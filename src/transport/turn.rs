//! Follows the events of one turn: what is progress, what needs a reply, and which result is the answer.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use crate::decode::{self, Block, Event, Json, Kind, Outcome, Tokens, Verdict, items};

/// Work that brings a further result. A background shell may run for good, and is not waited for.
const AWAITED_TASKS: [&str; 2] = ["local_agent", "local_workflow"];

/// What the conversation must do about an event.
pub(super) enum Duty {
    Answer { id: String, request: Value },
    Withdraw(String),
}

/// What decides whether a turn may be tried again.
#[derive(Default, Clone, Copy)]
pub(super) struct Signs {
    /// The CLI has taken up the prompt.
    pub began: bool,
    /// The CLI has been retrying by itself, so the transport must not multiply that.
    pub cli_retried: bool,
}

#[derive(Default)]
pub(super) struct Turn {
    pub prompt_uuid: String,
    pub duties: Vec<Duty>,
    /// Set by an event that shows progress, to how long the CLI said that it will then be silent.
    pub progress: Option<Duration>,
    /// The turn must be ended now, for this reason.
    pub abort: Option<Verdict>,
    pub signs: Signs,
    pub done: bool,
    open_tools: HashSet<String>,
    open_tasks: HashSet<String>,
    compacting: bool,
    /// Whether the result that was just seen answers this prompt.
    result_is_ours: bool,
    verdict: Option<Verdict>,
    /// What the results that were not the answer spent.
    other: Vec<(Tokens, Option<f64>)>,
}

impl Turn {
    /// Whether silence is to be expected.
    pub fn is_busy(&self) -> bool {
        !self.open_tools.is_empty() || !self.open_tasks.is_empty() || self.compacting
    }

    pub fn event(&mut self, event: &Event<'_>, expectations: &decode::Options) {
        let field = |path| Json::parse(event.raw)?.at(path);
        let text = |path| field(path).and_then(Json::text).unwrap_or_default();
        let mut progress = Some(Duration::ZERO);
        match &event.kind {
            Kind::Init(init) => {
                self.abort = expectations
                    .tools_lacking(init)
                    .map(|how| Verdict::failure(Outcome::MissingTools, how))
            }
            Kind::Assistant(message) | Kind::User(message) => {
                self.compacting = false;
                for block in &message.blocks {
                    match block {
                        Block::ToolUse { id, .. } => self.open_tools.insert(id.to_string()),
                        Block::ToolResult { tool_use_id, .. } => {
                            self.open_tools.remove(&**tool_use_id)
                        }
                        _ => false,
                    };
                }
            }
            Kind::ControlRequest { id, request } => {
                let request = request
                    .and_then(|request| serde_json::from_str(&decode::mend(request.raw()).0).ok());
                self.duties.push(Duty::Answer {
                    id: id.to_string(),
                    request: request.unwrap_or_default(),
                });
            }
            Kind::ControlCancel(id) => self.duties.push(Duty::Withdraw(id.to_string())),
            Kind::Result(result) => {
                let prompts = Vec::from_iter(items(field("user_message_uuids")));
                self.result_is_ours = match result.origin.as_deref() {
                    Some("task-notification") => self.verdict.is_some(),
                    _ => {
                        prompts.is_empty() || prompts.iter().any(|uuid| uuid.is(&self.prompt_uuid))
                    }
                };
                self.open_tools.clear();
            }
            Kind::System(subtype) => match &**subtype {
                "api_retry" => {
                    self.signs.cli_retried = true;
                    progress = Duration::try_from_secs_f64(
                        field("retry_delay_ms").and_then(Json::number).unwrap_or(0.0) / 1000.0,
                    )
                    .ok();
                }
                "status" => self.compacting = text("status") == "compacting",
                "compact_boundary" => self.compacting = false,
                "task_started" if AWAITED_TASKS.contains(&&*text("task_type")) => {
                    self.open_tasks.extend([text("task_id").into()]);
                }
                "task_notification" => self.open_tasks.retain(|task| *task != text("task_id")),
                "thinking_tokens" | "task_progress" => {}
                _ => progress = None,
            },
            Kind::Stream(_) => {}
            _ => progress = None,
        }
        self.signs.began |= progress.is_some();
        self.progress = self.progress.max(progress);
    }

    pub fn verdict(&mut self, mut verdict: Verdict) {
        if self.done || !self.result_is_ours {
            return self.other.push((verdict.tokens, verdict.cost_usd));
        }
        if let Some(interim) = self.verdict.take() {
            self.other.push((interim.tokens, interim.cost_usd));
            verdict.tool_calls.splice(..0, interim.tool_calls);
            verdict.denied_tools.splice(..0, interim.denied_tools);
            verdict.problems.splice(..0, interim.problems);
            verdict.origin = None;
        }
        self.done = verdict.outcome != Outcome::Completed || self.open_tasks.is_empty();
        self.verdict = Some(verdict);
    }

    /// The turn's verdict. `unfinished` is for a turn that has no final result.
    pub fn conclude(self, unfinished: impl FnOnce() -> Verdict) -> Verdict {
        let mut verdict = match self.verdict {
            Some(verdict) if self.done => verdict,
            Some(interim) => {
                let mut verdict = unfinished();
                verdict.error = Some(format!(
                    "background work did not finish: {}",
                    verdict.error.unwrap_or_default()
                ));
                (verdict.tokens, verdict.cost_usd) = (interim.tokens, interim.cost_usd);
                (verdict.partial_text, verdict.session_id, verdict.tool_calls) =
                    (interim.text, interim.session_id, interim.tool_calls);
                verdict
            }
            None => unfinished(),
        };
        self.other.into_iter().for_each(|(tokens, cost)| verdict.add_spending(tokens, cost));
        verdict
    }
}
