//! Works out from a run what the API must have answered.

use crate::cassette::{Run, Stream};
use crate::decode;
use crate::decode::{
    Block, Decoder, Ending, Event, Item, Json, Kind, Message, Outcome, RateLimit, Verdict,
};
use crate::protocol::script::{Reply, ToolUse};
use std::collections::BTreeMap;

/// Slow enough that the host's interrupt lands in the middle, as it did.
const INTERRUPTED_DELTA_MS: u64 = 1000;

#[derive(Default)]
struct Model {
    /// Each reply, and the id of its message.
    replies: Vec<(String, Reply)>,
    /// The prompt of each subagent that has yet to answer, by the id of its call.
    subagents: Vec<(String, String)>,
    headers: BTreeMap<String, String>,
    /// Where this turn's replies begin.
    turn_start: usize,
}

/// The replies that make a CLI do this run again. Never empty.
pub(super) fn replies(run: &Run) -> Vec<Reply> {
    let stdout = run.bytes(Stream::Stdout);
    let mut model = Model::default();
    let mut take = |item: Item<'_>| match item {
        Item::Event(event) => model.event(event),
        Item::Verdict(verdict) => model.end_turn(&verdict),
        Item::Problem(_) => {}
    };
    let mut decoder = Decoder::new(decode::Options::default());
    decoder.push(&stdout, &mut take);
    decoder.finish(&Ending::default(), &mut take);
    let mut replies: Vec<_> = model.replies.into_iter().map(|(_, reply)| reply).collect();
    if replies.is_empty() {
        let printed = String::from_utf8_lossy(&stdout);
        replies.push(Reply {
            text: Some(
                if printed.trim().is_empty() {
                    "Hello."
                } else {
                    printed.trim_end()
                }
                .into(),
            ),
            ..Reply::default()
        });
    }
    replies
}

impl Model {
    fn event(&mut self, event: &Event<'_>) {
        let field = |path| Json::parse(event.raw)?.at(path);
        match &event.kind {
            Kind::Assistant(message) if message.model.as_deref() != Some("<synthetic>") => {
                let aborted = field("aborted").and_then(Json::boolean) == Some(true);
                let usage =
                    field("message.usage").and_then(|usage| serde_json::from_str(usage.raw()).ok());
                let reply = self.message(message, event.parent_tool_use_id.as_deref());
                reply.usage = usage.unwrap_or_default();
                if aborted {
                    reply
                        .text
                        .get_or_insert_default()
                        .push_str(&" and so on".repeat(8));
                    reply.delta_delay_ms = INTERRUPTED_DELTA_MS;
                }
            }
            // Only the last event of a message has its final counts. After an interrupt, the CLI makes that up.
            Kind::Stream(stream) if stream.kind == "message_delta" => {
                if let Some(((_, reply), usage)) = self
                    .replies
                    .last_mut()
                    .filter(|(_, reply)| reply.delta_delay_ms == 0)
                    .zip(field("event.usage"))
                {
                    reply.usage.extend(
                        serde_json::from_str::<serde_json::Map<_, _>>(usage.raw())
                            .unwrap_or_default(),
                    );
                }
            }
            Kind::System(subtype) if subtype == "api_retry" => {
                let status = field("error_status")
                    .and_then(Json::count)
                    .and_then(|status| status.try_into().ok());
                self.replies.push((
                    String::new(),
                    Reply {
                        status: status.or(Some(500)),
                        ..Reply::default()
                    },
                ));
            }
            // A foreground subagent's last words show only here.
            Kind::System(subtype) if subtype == "task_notification" => {
                let said = field("summary").and_then(Json::text).unwrap_or_default();
                let last_main = |(_, reply): &(String, Reply)| {
                    reply.text.as_deref() == Some(&said) && reply.tools.is_empty()
                };
                if !self.replies.iter().any(last_main)
                    && field("status").is_some_and(|status| status.is("completed"))
                {
                    self.replies.push((
                        String::new(),
                        Reply {
                            text: Some(said.into()),
                            ..Reply::default()
                        },
                    ));
                }
            }
            Kind::RateLimit(limit) => self.headers = headers(limit),
            _ => {}
        }
    }

    fn message(&mut self, message: &Message<'_>, parent: Option<&str>) -> &mut Reply {
        let id = message.id.as_deref().unwrap_or_default();
        let position = self
            .replies
            .iter()
            .rposition(|(own, _)| own == id)
            .unwrap_or_else(|| {
                // A background subagent asks while the main thread does, so its prompt picks its reply.
                let when = self
                    .subagents
                    .extract_if(.., |(call, _)| Some(&**call) == parent)
                    .next()
                    .map(|(_, prompt)| prompt);
                let position = if when.is_some() {
                    self.turn_start
                } else {
                    self.replies.len()
                };
                let delay_ms = if when.is_some() { 1500 } else { 0 };
                self.replies.insert(
                    position,
                    (
                        id.into(),
                        Reply {
                            when,
                            delay_ms,
                            ..Reply::default()
                        },
                    ),
                );
                position
            });
        let reply = &mut self.replies[position].1;
        for block in &message.blocks {
            match block {
                Block::Thinking(text) => reply.thinking = text.text().map(Into::into),
                Block::ToolUse { id, name, input } => {
                    let in_background = input
                        .and_then(|input| input.get("run_in_background")?.boolean())
                        == Some(true);
                    let prompt = input
                        .and_then(|input| input.text_at("prompt"))
                        .filter(|_| in_background);
                    self.subagents
                        .extend(prompt.map(|prompt| (id.to_string(), prompt.into())));
                    let input = input
                        .and_then(|input| serde_json::from_str(input.raw()).ok())
                        .unwrap_or_default();
                    reply.tools.push(ToolUse {
                        name: name.to_string(),
                        input,
                        ..ToolUse::default()
                    });
                }
                other => reply
                    .text
                    .get_or_insert_default()
                    .push_str(&other.text().unwrap_or_default()),
            }
        }
        reply
    }

    fn end_turn(&mut self, verdict: &Verdict) {
        let error = |status: u16, message: Option<&str>| Reply {
            status: Some(verdict.status.unwrap_or(status)),
            error: message.map(Into::into),
            ..Reply::default()
        };
        let said = || {
            Some(
                verdict
                    .text
                    .clone()
                    .or(verdict.partial_text.clone())
                    .unwrap_or("Hello.".into()),
            )
        };
        let ending = match verdict.outcome {
            Outcome::Overloaded => Some(error(529, None)),
            Outcome::RateLimited | Outcome::UsageLimit => Some(error(429, None)),
            Outcome::Auth => Some(error(401, None)),
            Outcome::Billing => Some(error(400, Some("Your credit balance is too low."))),
            Outcome::PromptTooLong => Some(error(
                400,
                Some("prompt is too long: 250000 tokens > 200000 maximum"),
            )),
            Outcome::InvalidRequest => Some(error(400, None)),
            Outcome::ServerError if verdict.status.is_some() => Some(error(500, None)),
            Outcome::ServerError => {
                self.replies.truncate(
                    self.replies.len()
                        - usize::from(verdict.partial_text.is_some() && !self.replies.is_empty()),
                );
                Some(Reply {
                    text: Some("This answer is cut before its end.".into()),
                    cut_after: Some(3),
                    ..Reply::default()
                })
            }
            // The formats that print only a result show no message.
            Outcome::Completed
                if self.replies.len() == self.turn_start && verdict.origin.is_none() =>
            {
                Some(match &verdict.structured_output {
                    Some(output) => {
                        let tool = ToolUse {
                            name: "StructuredOutput".into(),
                            input: serde_json::from_str(output.get()).unwrap_or_default(),
                            ..ToolUse::default()
                        };
                        Reply {
                            tools: vec![tool],
                            ..Reply::default()
                        }
                    }
                    None => Reply {
                        text: said(),
                        ..Reply::default()
                    },
                })
            }
            _ => None,
        };
        self.replies
            .extend(ending.map(|reply| (String::new(), reply)));
        for (_, reply) in self.replies.iter_mut().skip(self.turn_start) {
            reply.headers = self.headers.clone();
            if verdict.outcome == Outcome::Refused && reply.tools.is_empty() {
                reply.stop_reason = Some("refusal".into());
            }
        }
        self.turn_start = self.replies.len();
    }
}

fn headers(limit: &RateLimit<'_>) -> BTreeMap<String, String> {
    // The CLI makes up a bare "rejected" for a 429 that had no such headers.
    if limit.window.is_none() && limit.resets_at.is_none() {
        return BTreeMap::new();
    }
    let short = if limit.window.as_deref() == Some("seven_day") {
        "7d"
    } else {
        "5h"
    };
    let used = limit.utilization.map(Json::raw);
    let values = [
        ("status".into(), limit.status.as_deref()),
        ("reset".into(), limit.resets_at.map(Json::raw)),
        ("representative-claim".into(), limit.window.as_deref()),
        ("overage-status".into(), limit.overage_status.as_deref()),
        (format!("{short}-utilization"), used),
        (
            format!("{short}-reset"),
            used.and(limit.resets_at).map(Json::raw),
        ),
        (
            format!("{short}-surpassed-threshold"),
            used.filter(|_| limit.status.as_deref() == Some("allowed_warning")),
        ),
    ];
    let header = |(name, value): (String, Option<&str>)| {
        Some((
            format!("anthropic-ratelimit-unified-{name}"),
            value?.to_owned(),
        ))
    };
    values.into_iter().filter_map(header).collect()
}
