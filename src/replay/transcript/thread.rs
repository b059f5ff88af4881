//! One chain of rows: the session's own, or a subagent's.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::Sink;
use super::event::{self, Event};
use super::reply::{Ending, Message, Reply};
use super::rows::{self, Assistant, Body, Chained, Origin};
use crate::decode::Json;
use crate::protocol::messages::timestamp;

/// A message that is larger than this is written without waiting for its ending.
const MOST_HELD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Thread {
    pub agent_id: Option<String>,
    /// The `uuid` of the last row.
    leaf: Option<String>,
    /// The `uuid` of the row of each tool call that has no result yet.
    calls: HashMap<String, String>,
    held: Held,
    /// The output tokens in this turn's rows.
    output_tokens: u64,
}

/// The events of the message that the model is still writing, one for each block.
#[derive(Default)]
struct Held {
    message_id: String,
    /// Each line, with the `uuid` of its row.
    lines: Vec<(String, String)>,
    bytes: usize,
    calls_tools: bool,
}

impl Thread {
    pub fn after(leaf: Option<String>) -> Self {
        Thread {
            leaf,
            ..Thread::default()
        }
    }

    pub fn of_agent(id: &str) -> Self {
        Thread {
            agent_id: Some(id.into()),
            ..Thread::default()
        }
    }

    pub fn leaf(&self) -> Option<&str> {
        self.leaf.as_deref()
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.calls.contains_key(id)
    }

    pub fn assistant(&mut self, event: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        let message = Message::of(event);
        let uuid = event.uuid();
        let has_room = self.held.bytes + event.line.len() <= MOST_HELD_BYTES;
        if message.id() != self.held.message_id || !has_room {
            self.end_reply(origin, sink);
            self.held.message_id = message.id().into();
        }
        for call in message.calls() {
            self.calls.insert(call, uuid.clone());
            self.held.calls_tools = true;
        }
        if event.line.len() > MOST_HELD_BYTES {
            self.write_block(event, &uuid, &Ending::default(), origin, sink);
        } else {
            self.held.bytes += event.line.len();
            self.held.lines.push((event.line.into(), uuid));
        }
    }

    /// Ends the message with what its last delta says.
    pub fn delta(&mut self, event: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        let Some(delta) = event.event else {
            return;
        };
        if delta
            .get("type")
            .is_some_and(|kind| kind.is("message_delta"))
        {
            let ending = Ending {
                stop_reason: delta.at("delta.stop_reason"),
                usage: delta.get("usage"),
                output_tokens: None,
            };
            self.release(&ending, origin, sink);
        }
    }

    /// Ends the message with what its own blocks imply.
    pub fn end_reply(&mut self, origin: &Origin, sink: &mut impl Sink) {
        self.release(&Ending::default(), origin, sink);
    }

    /// Ends the turn's last message. It gets the output tokens that no earlier row has.
    pub fn end_turn(&mut self, result: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        let total = result.usage.and_then(|usage| usage.get("output_tokens"));
        let total = total.and_then(Json::count);
        let ending = Ending {
            stop_reason: result.stop_reason,
            usage: None,
            output_tokens: total.and_then(|total| total.checked_sub(self.output_tokens)),
        };
        self.release(&ending, origin, sink);
        self.output_tokens = 0;
    }

    pub fn say(&mut self, reply: &Reply<'_>, uuid: &str, origin: &Origin, sink: &mut impl Sink) {
        let row = Assistant {
            is_api_error_message: reply.is_error(),
            ..Assistant::new(reply)
        };
        self.append(row, uuid, origin, sink);
    }

    pub fn user(&mut self, event: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        let Some(message) = event.message else {
            return;
        };
        self.end_reply(origin, sink);
        // A tool's result follows its own call, so parallel calls make branches.
        let source = answered_call(message).and_then(|call| self.calls.remove(call));
        if source.is_some() {
            self.leaf.clone_from(&source);
        }
        let row = rows::User {
            is_meta: event::is_true(event.is_synthetic),
            tool_use_result: event.tool_use_result,
            source: source.as_deref(),
            ..rows::User::new(origin, message)
        };
        self.append(Body::User(row), &event.uuid(), origin, sink);
    }

    /// Starts a new chain. Readers take what came before it as replaced by the summary.
    pub fn compact(&mut self, event: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        self.end_reply(origin, sink);
        let logical_parent = self.leaf.take();
        let details = event
            .compact_metadata
            .and_then(|json| json.raw().parse().ok());
        let row = rows::System {
            logical_parent_uuid: logical_parent.as_deref(),
            compact_metadata: details.map(with_camel_case_keys),
            ..rows::System::new("compact_boundary", "Conversation compacted")
        };
        self.append(Body::System(row), &event.uuid(), origin, sink);
    }

    /// The message that follows a compaction.
    pub fn summary(&mut self, event: &Event<'_>, origin: &Origin, sink: &mut impl Sink) {
        let row = rows::User {
            is_compact_summary: true,
            is_visible_in_transcript_only: true,
            ..rows::User::new(origin, event.message.unwrap_or(Json::NULL))
        };
        self.append(Body::User(row), &event.uuid(), origin, sink);
    }

    fn release(&mut self, ending: &Ending<'_>, origin: &Origin, sink: &mut impl Sink) {
        let mut output_tokens = 0;
        for (line, uuid) in std::mem::take(&mut self.held.lines) {
            if let Some(event) = Event::parse(&line) {
                output_tokens = self.write_block(&event, &uuid, ending, origin, sink);
            }
        }
        // Each block repeats the counts of the whole message.
        self.output_tokens = self.output_tokens.saturating_add(output_tokens);
        self.held = Held::default();
    }

    /// Returns the output tokens in the row.
    fn write_block(
        &mut self,
        event: &Event<'_>,
        uuid: &str,
        ending: &Ending<'_>,
        origin: &Origin,
        sink: &mut impl Sink,
    ) -> u64 {
        ending.finish(event, self.held.calls_tools, |message| {
            let row = Assistant {
                request_id: event.request_id,
                error: event.error,
                is_api_error_message: event.error.is_some(),
                api_error_status: event.api_error_status,
                ..Assistant::new(message)
            };
            self.append(row, uuid, origin, sink);
        })
    }

    /// Adds a row to the chain.
    pub fn append(
        &mut self,
        body: impl Serialize,
        uuid: &str,
        origin: &Origin,
        sink: &mut impl Sink,
    ) {
        let agent_id = self.agent_id.as_deref();
        let row = Chained {
            parent_uuid: self.leaf.as_deref(),
            is_sidechain: agent_id.is_some(),
            agent_id,
            body,
            uuid,
            timestamp: timestamp(),
            place: &origin.place,
        };
        sink.row(agent_id, &row);
        self.leaf = Some(uuid.into());
    }
}

/// The id of the call that a tool's result is for. A search spares a walk through a huge result,
/// and cannot hit its text, where quotes are escaped.
fn answered_call(message: Json<'_>) -> Option<&str> {
    let (_, rest) = message.raw().split_once(r#""tool_use_id":"#)?;
    rest.split('"').nth(1)
}

fn with_camel_case_keys(value: Value) -> Value {
    let Value::Object(members) = value else {
        return value;
    };
    let members = members.into_iter();
    members
        .map(|(key, member)| (camel_case(&key), with_camel_case_keys(member)))
        .collect()
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        name.extend(letters);
    }
    name
}
