//! Follows the events of one turn: what is progress, what needs a reply, and which result is the answer.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use super::subscription;
use crate::decode;
use crate::decode::{Activity, Block, Event, Init, Json, Kind, Outcome, Tokens, Verdict, items};
use crate::protocol::messages::{self, HostRequest};

/// Work that brings a further result. A background shell may run for good, and is not waited for.
const AWAITED_TASKS: [&str; 2] = ["local_agent", "local_workflow"];

/// The id of the `initialize` request.
pub(super) const INITIALIZE_ID: &str = "initialize";

/// The id of the `get_settings` request.
const SETTINGS_ID: &str = "settings";

/// What the conversation must do about an event.
pub(super) enum Action {
    /// Write this line to the CLI.
    Send(String),
    Answer {
        id: String,
        request: Value,
    },
    Withdraw(String),
}

/// What decides whether a turn may be tried again.
#[derive(Default, Clone, Copy)]
pub(super) struct RetryFacts {
    /// The CLI has taken up the prompt.
    pub began: bool,
    /// The CLI has been retrying by itself, so the transport must not multiply that.
    pub cli_retried: bool,
}

#[derive(Default)]
pub(super) struct Turn {
    pub prompt_uuid: String,
    /// The prompt, while it waits for the CLI to say that it is on a subscription.
    pub held_prompt: Option<String>,
    subscription: bool,
    pub actions: Vec<Action>,
    /// Set by an event that shows progress, to how long the CLI said that it will then be silent.
    pub progress: Option<Duration>,
    /// The turn must be ended now, for this reason.
    pub abort: Option<Verdict>,
    pub retry_facts: RetryFacts,
    pub done: bool,
    open_tools: HashSet<String>,
    open_tasks: HashSet<String>,
    compacting: bool,
    /// Whether the result that was just seen answers this prompt.
    result_is_ours: bool,
    verdict: Option<Verdict>,
    /// What the results that were not the answer spent.
    other_spending: Vec<Spending>,
}

struct Spending {
    tokens: Tokens,
    cost_usd: Option<f64>,
}

impl Turn {
    pub(super) fn new(subscription: bool) -> Self {
        Turn {
            prompt_uuid: crate::util::uuid::new_uuid(),
            subscription,
            ..Turn::default()
        }
    }

    /// Whether silence is to be expected.
    pub(super) fn is_busy(&self) -> bool {
        !self.open_tools.is_empty() || !self.open_tasks.is_empty() || self.compacting
    }

    pub(super) fn event(&mut self, event: &Event<'_>, expectations: &decode::Options) {
        let mut progress = Some(Duration::ZERO);
        match &event.kind {
            Kind::Init(init) => self.check_init(init, expectations),
            Kind::ControlResponse(Some(response)) => {
                self.check_payer(*response);
                progress = None;
            }
            Kind::Assistant(message) | Kind::User(message) => {
                self.compacting = false;
                for block in &message.blocks {
                    match block {
                        Block::ToolUse { id, .. } => {
                            self.open_tools.insert(id.to_string());
                        }
                        Block::ToolResult { tool_use_id, .. } => {
                            self.open_tools.remove(&**tool_use_id);
                        }
                        _ => {}
                    }
                }
            }
            Kind::ControlRequest { id, request } => {
                let request = request
                    .and_then(|request| serde_json::from_str(&decode::mend(request.raw()).0).ok());
                self.actions.push(Action::Answer {
                    id: id.to_string(),
                    request: request.unwrap_or_default(),
                });
            }
            Kind::ControlCancel(id) => self.actions.push(Action::Withdraw(id.to_string())),
            Kind::Result(result) => {
                let prompts = Vec::from_iter(items(event.field("user_message_uuids")));
                self.result_is_ours = match result.origin.as_deref() {
                    Some("task-notification") => self.verdict.is_some(),
                    _ => {
                        prompts.is_empty() || prompts.iter().any(|uuid| uuid.is(&self.prompt_uuid))
                    }
                };
                self.open_tools.clear();
            }
            Kind::System(subtype) => progress = self.system_event(subtype, event),
            Kind::Stream(_) => {}
            _ => progress = None,
        }
        self.retry_facts.began |= progress.is_some();
        self.progress = self.progress.max(progress);
    }

    fn check_init(&mut self, init: &Init<'_>, expectations: &decode::Options) {
        if let Some(how) = expectations.tools_lacking(init) {
            self.abort = Some(Verdict::failure(Outcome::MissingTools, how));
        }
        let key_source = init.api_key_source.as_deref().unwrap_or_default();
        if self.subscription
            && let Err(refusal) = subscription::check_key_source(key_source)
        {
            self.abort = Some(*refusal);
        }
    }

    /// Releases the held prompt once the account and the settings have shown only a subscription.
    fn check_payer(&mut self, response: Json<'_>) {
        if self.held_prompt.is_none() {
            return;
        }
        let account = response.at("response.account");
        let checked = match response.text_at("request_id").as_deref() {
            Some(INITIALIZE_ID) => subscription::check_account(account),
            Some(SETTINGS_ID) => subscription::check_settings(response.at("response.effective")),
            _ => return,
        };
        if let Err(refusal) = checked {
            self.abort = Some(*refusal);
        } else if subscription::answers_get_settings(account) {
            let request = messages::request(SETTINGS_ID, &HostRequest::GetSettings);
            self.actions.push(Action::Send(request));
        } else {
            self.actions
                .extend(self.held_prompt.take().map(Action::Send));
        }
    }

    /// If the event shows progress, returns how long the CLI said that it will now be silent.
    fn system_event(&mut self, subtype: &str, event: &Event<'_>) -> Option<Duration> {
        match event.activity() {
            Some(Activity::ApiRetry { delay, .. }) => {
                self.retry_facts.cli_retried = true;
                return Some(delay.unwrap_or_default());
            }
            Some(Activity::CompactionStarted) => self.compacting = true,
            Some(Activity::Compacted { .. }) => self.compacting = false,
            // Older releases end a compaction with a status that says nothing else.
            _ if subtype == "status" => self.compacting = false,
            Some(Activity::TaskStarted(task)) => {
                if !AWAITED_TASKS.contains(&task.kind.as_deref()?) {
                    return None;
                }
                self.open_tasks.insert(task.id.into());
            }
            Some(Activity::TaskEnded(task)) => {
                self.open_tasks.remove(&*task.id);
            }
            Some(Activity::TaskProgress(_)) => {}
            _ if subtype == "thinking_tokens" => {}
            _ => return None,
        }
        Some(Duration::ZERO)
    }

    pub(super) fn verdict(&mut self, mut verdict: Verdict) {
        if self.done || !self.result_is_ours {
            return self.note_spending(&verdict);
        }
        if let Some(interim) = self.verdict.take() {
            self.note_spending(&interim);
            verdict.tool_calls.splice(..0, interim.tool_calls);
            verdict.denied_tools.splice(..0, interim.denied_tools);
            verdict.problems.splice(..0, interim.problems);
            verdict.origin = None;
        }
        self.done = verdict.outcome != Outcome::Completed || self.open_tasks.is_empty();
        self.verdict = Some(verdict);
    }

    fn note_spending(&mut self, verdict: &Verdict) {
        self.other_spending.push(Spending {
            tokens: verdict.tokens,
            cost_usd: verdict.cost_usd,
        });
    }

    /// The turn's verdict. `unfinished` is for a turn that has no final result.
    pub(super) fn conclude(self, unfinished: impl FnOnce() -> Verdict) -> Verdict {
        let mut verdict = match self.verdict {
            Some(verdict) if self.done => verdict,
            Some(interim) => {
                let mut verdict = unfinished();
                verdict.error = Some(format!(
                    "background work did not finish: {}",
                    verdict.error.unwrap_or_default()
                ));
                verdict.tokens = interim.tokens;
                verdict.cost_usd = interim.cost_usd;
                verdict.partial_text = interim.text;
                verdict.session_id = interim.session_id;
                verdict.tool_calls = interim.tool_calls;
                verdict
            }
            None => unfinished(),
        };
        for spent in self.other_spending {
            verdict.add_spending(spent.tokens, spent.cost_usd);
        }
        verdict
    }
}
