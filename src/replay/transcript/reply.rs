//! A message of the model. An event shows how it started, and a row shows how it ended.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Serialize;

use super::event::{self, Event};
use super::rows::Origin;
use crate::decode::{Json, entries, items};
use crate::protocol::messages::{Block, SYNTHETIC_MODEL, to_raw};
use crate::util::uuid::new_uuid;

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
type Members<'a> = BTreeMap<Cow<'a, str>, Json<'a>>;

fn members(object: Option<Json<'_>>) -> Members<'_> {
    entries(object).collect()
}

fn usage_defaults() -> Members<'static> {
    static DEFAULTS: LazyLock<Members<'_>> = LazyLock::new(|| members(Json::parse(USAGE_DEFAULTS)));
    DEFAULTS.clone()
}

/// What the `message` of an assistant event says of itself.
pub(super) struct Message<'a> {
    id: Option<Json<'a>>,
    model: Option<Json<'a>>,
    content: Option<Json<'a>>,
}

impl<'a> Message<'a> {
    pub fn of(event: &Event<'a>) -> Self {
        let message = event.message.unwrap_or(Json::NULL);
        let found = Json::pick(message.raw(), ["id", "model", "content"]);
        let [id, model, content] = found.unwrap_or_default();
        Message { id, model, content }
    }

    pub fn id(&self) -> &'a str {
        self.id.map_or("", Json::raw)
    }

    pub fn model(&self) -> Option<String> {
        event::text(self.model).map(String::from)
    }

    /// The ids of the tool calls in it.
    pub fn calls(&self) -> Vec<String> {
        let call_id = |block: Json<'a>| {
            let [kind, id] = Json::pick(block.raw(), ["type", "id"])?;
            if !kind?.is("tool_use") {
                return None;
            }
            event::text(id).map(String::from)
        };
        items(self.content).filter_map(call_id).collect()
    }
}

/// How a message ended.
#[derive(Default)]
pub(super) struct Ending<'a> {
    pub stop_reason: Option<Json<'a>>,
    /// The counts that have changed since its start.
    pub usage: Option<Json<'a>>,
    pub output_tokens: Option<u64>,
}

impl Ending<'_> {
    /// Calls `write` with the event's message as a row holds it, and returns its output tokens.
    pub fn finish(
        &self,
        event: &Event<'_>,
        calls_tools: bool,
        write: impl FnOnce(&Members),
    ) -> u64 {
        let mut message = members(event.message);
        let first_usage = message.get("usage").copied();
        if message
            .get("stop_reason")
            .is_some_and(|reason| !reason.is_null())
        {
            write(&message);
            let count = first_usage.and_then(|usage| usage.get("output_tokens"));
            return count.and_then(Json::count).unwrap_or(0);
        }
        let stop_reason = match self.stop_reason {
            Some(reason) => reason.to_owned(),
            None if calls_tools => to_raw(&"tool_use"),
            None => to_raw(&"end_turn"),
        };
        let counted = self.output_tokens.map(|count| to_raw(&count));
        let mut usage: Members<'_> = usage_defaults();
        usage.extend(entries(first_usage));
        usage.extend(entries(self.usage).filter(|(_, count)| !count.is_null()));
        if let Some(count) = counted.as_deref() {
            usage.insert("output_tokens".into(), count.into());
        }
        let output_tokens = usage["output_tokens"].count().unwrap_or(0);
        let usage = to_raw(&usage);

        message.remove("context_management");
        message.entry("stop_details".into()).or_insert(Json::NULL);
        message.insert("stop_reason".into(), Json::from(&*stop_reason));
        message.insert("usage".into(), Json::from(&*usage));
        write(&message);
        output_tokens
    }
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
            usage: usage_defaults(),
        }
    }

    /// The message behind the `answer` of a result.
    pub fn of_result(result: &Event<'a>, answer: &'a str, origin: &Origin) -> Self {
        let models = members(result.model_usage);
        let mut reply = Reply::new(answer, &origin.model);
        if event::is_true(result.is_error) {
            reply.model = SYNTHETIC_MODEL.into();
            reply.stop_reason = "stop_sequence";
        } else if let [model] = &Vec::from_iter(models.into_keys())[..] {
            reply.model = model.to_string();
        }
        reply.usage.extend(entries(result.usage));
        reply
    }

    pub fn is_error(&self) -> bool {
        self.model == SYNTHETIC_MODEL
    }
}
