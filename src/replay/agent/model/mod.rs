//! Stands in for the model: takes replies from the script, and retries as the CLI does.

mod api_error;
mod aside;
mod fallback;
mod limits;
mod stream;
mod usage;

use std::time::Duration;

pub use api_error::{ApiError, synthetic_message};
pub use aside::ask_aside;
use serde_json::{Value, json};
use stream::{End, Stream};
pub use usage::{Tokens, Usage};

use super::call::ToolCall;
use super::scope::Scope;
use crate::protocol::environment::MAX_RETRIES;
use crate::protocol::messages::{timestamp, to_raw};
use crate::protocol::script::Reply;
use crate::replay::flow::Flow;
use crate::replay::front::queue::PromptIds;
use crate::util::uuid::new_uuid;

const FIRST_RETRY_DELAY_MS: u64 = 500;
const LONGEST_RETRY_DELAY_MS: u64 = 32_000;

/// What the model said in one response.
#[derive(Debug, Default)]
pub struct Message {
    pub id: String,
    /// Its text blocks, joined.
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop_reason: String,
    pub tokens: Tokens,
    /// The `uuid` of its last event.
    pub last_uuid: String,
}

/// The requests of one turn.
pub struct Requests {
    pub usage: Usage,
    /// The ids of the responses in the main conversation.
    pub begun: Vec<String>,
    /// The counts of the first of those.
    pub first: Option<Tokens>,
    /// The host's ids for the turn's prompts, where events name them.
    pub prompt_ids: Option<PromptIds>,
    /// The model that has taken over for the rest of the turn.
    fallback: Option<String>,
}

impl Requests {
    pub fn new(prompt_ids: Option<PromptIds>) -> Self {
        Requests {
            usage: Usage::default(),
            begun: Vec::new(),
            first: None,
            fallback: None,
            prompt_ids,
        }
    }

    /// Gets and prints the model's answer to a user message with these texts.
    pub fn send(
        &mut self,
        scope: &mut Scope<'_>,
        texts: &[String],
    ) -> Flow<Result<Message, ApiError>> {
        self.announce(scope)?;
        // An offline run of the real CLI has the same default, so that an error is quick.
        let most_retries = scope.world.variable(MAX_RETRIES);
        let most_retries = most_retries.and_then(|count| count.parse().ok());
        let mut retries = Retries {
            made: 0,
            silent: 0,
            most: most_retries.unwrap_or(0),
        };
        let mut was_cut = false;
        let mut overloads = 0;
        loop {
            let (reply, number) = await_reply(scope, texts)?;
            overloads = if reply.status == Some(529) {
                overloads + 1
            } else {
                0
            };
            if overloads == fallback::MOST_OVERLOADS && self.fallback.is_none() {
                self.fallback = fallback::to_chosen_model(scope, "overloaded")?;
                if self.fallback.is_some() {
                    retries.made = 0;
                    continue;
                }
            }
            let auth = scope.world.conversation().auth;
            let error = match reply.status {
                Some(status @ 201..) if retries.allow(scope, status, &reply)? => continue,
                Some(status @ 201..) => {
                    let model = self.model(scope);
                    let error = ApiError::of_status(status, &reply, auth, &model);
                    if retries.silent < error.silent_retries().unwrap_or(0) {
                        retries.silent += 1;
                        continue;
                    }
                    if let Some(next) = fallback::after_error(scope, &model, &error, &reply)? {
                        self.fallback = Some(next);
                        retries.made = 0;
                        retries.silent = 0;
                        continue;
                    }
                    report_limits(scope, &reply)?;
                    error
                }
                _ => match self.receive(scope, &reply, number)? {
                    (message, End::Whole) => {
                        report_limits(scope, &reply)?;
                        return Ok(Ok(message));
                    }
                    // After a dropped connection the CLI asks once more, without streaming.
                    (_, End::Cut) if !was_cut => {
                        was_cut = true;
                        continue;
                    }
                    (_, End::Cut) => ApiError::new("server_error", "API Error: Connection lost."),
                    (_, End::Error) => ApiError::new(
                        "server_error",
                        "API Error: Server error mid-response. The response above may be incomplete.",
                    ),
                },
            };
            error.print(scope)?;
            return Ok(Err(error));
        }
    }

    fn model(&self, scope: &mut Scope<'_>) -> String {
        self.fallback.clone().unwrap_or_else(|| scope.model())
    }

    fn announce(&self, scope: &mut Scope<'_>) -> Flow {
        if !scope.context.args.format().has_deltas() || scope.subagent.is_some() {
            return Ok(());
        }
        let mut fields = json!({"status": "requesting"});
        if let Some(ids) = &self.prompt_ids {
            fields["user_message_uuids"] = json!(ids.all);
        }
        scope.system("status", fields)
    }

    fn receive(
        &mut self,
        scope: &mut Scope<'_>,
        reply: &Reply,
        number: usize,
    ) -> Flow<(Message, End)> {
        let model = self.model(scope);
        let is_main = scope.subagent.is_none();
        let mut prompt_ids = None;
        if is_main && self.begun.is_empty() {
            prompt_ids.clone_from(&self.prompt_ids);
        }
        let stream = Stream::new(reply, number, &model, prompt_ids);
        let (message, end) = stream.print(scope, &reply.events(number, &model))?;
        self.usage.add(&model, message.tokens, is_main);
        if is_main {
            self.begun.push(message.id.clone());
            self.first.get_or_insert(message.tokens);
            // The events were printed before the output had been counted.
            let usage = to_raw(&message.tokens.usage());
            scope.world.conversation().session.record.last_usage = Some(usage);
        }
        Ok((message, end))
    }
}

/// The script's reply and its number, once its delay has passed.
fn await_reply(scope: &mut Scope<'_>, texts: &[String]) -> Flow<(Reply, usize)> {
    let (reply, number) = scope.world.next_reply(texts)?;
    if reply.delay_ms > 0 {
        scope.world.sleep(Duration::from_millis(reply.delay_ms))?;
    }
    Ok((reply, number))
}

struct Retries {
    made: u32,
    /// Those that the host is not told of, which have no part in `made`.
    silent: u32,
    most: u32,
}

impl Retries {
    /// Tells the host of a retry, if the CLI would make one. The fake does not wait for it.
    fn allow(&mut self, scope: &mut Scope<'_>, status: u16, reply: &Reply) -> Flow<bool> {
        let is_forbidden = reply
            .headers
            .get("x-should-retry")
            .is_some_and(|it| it == "false");
        if self.made == self.most || is_forbidden {
            return Ok(false);
        }
        let error = match status {
            401 => "authentication_failed",
            429 if !scope.world.conversation().auth.is_subscription() => "rate_limit",
            529 => "overloaded",
            408 | 409 | 500.. => "server_error",
            _ => return Ok(false),
        };
        let backoff = FIRST_RETRY_DELAY_MS << self.made.min(16);
        let asked = reply.headers.get("retry-after");
        let asked_seconds: u64 = asked.and_then(|it| it.parse().ok()).unwrap_or(0);
        let delay_ms = backoff.min(LONGEST_RETRY_DELAY_MS);
        let delay_ms = delay_ms.max(asked_seconds.saturating_mul(1000));
        self.made += 1;
        let fields = json!({
            "attempt": self.made,
            "max_retries": self.most,
            "retry_delay_ms": delay_ms,
            "error_status": status,
            "error": error,
        });
        scope.system("api_retry", fields)?;
        if let Some(speed) = scope.context.options().speed {
            let seconds = delay_ms as f64 / 1000.0 / speed;
            let delay = Duration::try_from_secs_f64(seconds).unwrap_or_default();
            scope.world.sleep(delay)?;
        }
        Ok(true)
    }
}

/// Tells the host of a subscription's limits, when they have changed.
fn report_limits(scope: &mut Scope<'_>, reply: &Reply) -> Flow {
    let conversation = scope.world.conversation();
    if !conversation.auth.is_subscription() {
        return Ok(());
    }
    let info: Option<Value> = limits::info(reply);
    if info.is_none() || info == conversation.rate_limits {
        return Ok(());
    }
    conversation.rate_limits.clone_from(&info);
    let fields = json!({"rate_limit_info": info, "written_at": timestamp()});
    let line = scope.line("rate_limit_event", None, &fields, &new_uuid());
    scope.world.emit(&line)
}
