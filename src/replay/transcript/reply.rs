//! A message of the model. An event shows how it started, and a row shows how it ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::event::{self, Event};
use super::rows::Origin;
use crate::decode::Json;
use crate::protocol::messages::{Block, to_raw};
use crate::util::uuid::new_uuid;

/// The model of a message that the CLI made itself.
const SYNTHETIC: &str = "<synthetic>";

/// What the CLI adds to the counts that the API gave.
const USAGE_DEFAULTS: &str = r#"{
    "input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
    "output_tokens_details": {"thinking_tokens":0},
    "server_tool_use": {"web_search_requests":0,"web_fetch_requests":0},
    "cache_creation": {"ephemeral_1h_input_tokens":0,"ephemeral_5m_input_tokens":0},
    "service_tier": "standard", "inference_geo": "", "iterations": [], "speed": "standard",
    "fallback_credit": null
}"#;

/// An object whose values stay as they were written.
type Members<'a> = BTreeMap<&'a str, &'a RawValue>;

fn members(json: &str) -> Members<'_> {
    serde_json::from_str(json).unwrap_or_default()
}

/// The `message` of an assistant event.
pub(super) struct Message<'a>(Members<'a>);

/// How a message ended.
#[derive(Default)]
pub(super) struct Ending<'a> {
    pub stop_reason: Option<Json<'a>>,
    /// The counts that have changed since its start.
    pub usage: Option<Json<'a>>,
    pub output_tokens: Option<u64>,
}

impl<'a> Message<'a> {
    pub fn of(event: &Event<'a>) -> Self {
        Message(members(event.message.map_or("", RawValue::get)))
    }

    fn get(&self, key: &str) -> Option<Json<'a>> {
        Json::parse(self.0.get(key)?.get())
    }

    pub fn id(&self) -> &'a str {
        self.0.get("id").map_or("", |id| id.get())
    }

    pub fn model(&self) -> Option<String> {
        event::text(self.get("model")).map(String::from)
    }

    /// The ids of the tool calls in it.
    pub fn calls(&self) -> Vec<String> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(rename = "type")]
            kind: &'a str,
            id: Option<String>,
        }
        let content = self.0.get("content").map_or("", |content| content.get());
        let blocks: Vec<Head<'_>> = serde_json::from_str(content).unwrap_or_default();
        let calls = blocks.into_iter().filter(|block| block.kind == "tool_use");
        calls.filter_map(|call| call.id).collect()
    }

    /// Calls `write` with the message as a row holds it, and returns its output tokens.
    pub fn finish(
        self,
        ending: &Ending<'_>,
        calls_tools: bool,
        write: impl FnOnce(&Members),
    ) -> u64 {
        if self
            .get("stop_reason")
            .is_some_and(|reason| !reason.is_null())
        {
            write(&self.0);
            return output_tokens(self.0.get("usage").copied());
        }
        let stop_reason = match ending.stop_reason {
            Some(reason) => reason.to_owned(),
            None if calls_tools => to_raw(&"tool_use"),
            None => to_raw(&"end_turn"),
        };
        let mut usage = members(USAGE_DEFAULTS);
        usage.extend(members(self.0.get("usage").map_or("", |usage| usage.get())));
        let changed = members(ending.usage.map_or("", Json::raw));
        usage.extend(
            changed
                .into_iter()
                .filter(|(_, count)| count.get() != "null"),
        );
        let counted = ending.output_tokens.map(|count| to_raw(&count));
        usage.extend(counted.as_deref().map(|count| ("output_tokens", count)));
        let usage = to_raw(&usage);

        let mut message: Members<'_> = self.0;
        message.remove("context_management");
        message.entry("stop_details").or_insert(RawValue::NULL);
        message.insert("stop_reason", &stop_reason);
        message.insert("usage", &usage);
        write(&message);
        output_tokens(Some(&usage))
    }
}

fn output_tokens(usage: Option<&RawValue>) -> u64 {
    let count = || Json::parse(usage?.get())?.get("output_tokens")?.count();
    count().unwrap_or(0)
}

/// A message of which only the text is known.
#[derive(Serialize)]
pub(super) struct Reply<'a> {
    id: String,
    #[serde(rename = "type")]
    kind: &'static str,
    role: &'static str,
    model: String,
    content: [Block<'a>; 1],
    stop_reason: &'static str,
    stop_sequence: (),
    stop_details: (),
    usage: Members<'a>,
}

impl<'a> Reply<'a> {
    pub fn new(text: &'a str, model: &str) -> Self {
        Reply {
            id: format!("msg_{}", new_uuid().replace('-', "")),
            kind: "message",
            role: "assistant",
            model: model.into(),
            content: [Block::Text { text }],
            stop_reason: "end_turn",
            stop_sequence: (),
            stop_details: (),
            usage: members(USAGE_DEFAULTS),
        }
    }

    /// The message behind the `answer` of a result.
    pub fn of_result(result: &Event<'a>, answer: &'a str, origin: &Origin) -> Self {
        let models = members(result.model_usage.map_or("", RawValue::get));
        let mut reply = Reply::new(answer, &origin.model);
        if event::is_true(result.is_error) {
            reply.model = SYNTHETIC.into();
            reply.stop_reason = "stop_sequence";
        } else if let [model] = Vec::from_iter(models.into_keys())[..] {
            reply.model = model.into();
        }
        reply
            .usage
            .extend(members(result.usage.map_or("", Json::raw)));
        reply
    }

    pub fn is_error(&self) -> bool {
        self.model == SYNTHETIC
    }
}
