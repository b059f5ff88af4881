//! The fields of an event that a transcript is made from.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::decode::Json;
use crate::util::uuid::new_uuid;

/// An event of any type. Each field may hold any JSON, so that a bad one costs only itself.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Event<'a> {
    #[serde(skip)]
    pub line: &'a str,
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub subtype: Option<Json<'a>>,
    uuid: Option<Json<'a>>,
    pub parent_tool_use_id: Option<Json<'a>>,
    pub agent_id: Option<Json<'a>>,

    // Of a message or a delta.
    pub message: Option<&'a RawValue>,
    pub event: Option<Json<'a>>,
    pub tool_use_result: Option<&'a RawValue>,
    #[serde(rename = "isReplay")]
    pub is_replay: Option<Json<'a>>,
    #[serde(rename = "isSynthetic")]
    pub is_synthetic: Option<Json<'a>>,
    pub local_command_source: Option<Json<'a>>,
    pub local_command_outcome: Option<Json<'a>>,
    pub local_command_run: Option<Json<'a>>,
    pub request_id: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
    pub api_error_status: Option<&'a RawValue>,

    // Of a system event.
    pub model: Option<Json<'a>>,
    #[serde(rename = "permissionMode")]
    pub permission_mode: Option<Json<'a>>,
    pub prevent_continuation: Option<Json<'a>>,
    pub compact_metadata: Option<Json<'a>>,
    pub content: Option<Json<'a>>,
    pub title: Option<Json<'a>>,
    pub user_message_uuid: Option<Json<'a>>,

    // Of a result.
    pub result: Option<Json<'a>>,
    pub is_error: Option<Json<'a>>,
    pub stop_reason: Option<Json<'a>>,
    pub usage: Option<Json<'a>>,
    pub local_command: Option<Json<'a>>,
    pub total_cost_usd: Option<&'a RawValue>,
    #[serde(rename = "modelUsage")]
    pub model_usage: Option<&'a RawValue>,
}

impl<'a> Event<'a> {
    /// `None` for a line that is no event, or one that cannot matter.
    pub fn parse(line: &'a str) -> Option<Self> {
        // Deltas are the bulk of a stream, and only a message's last one says anything new.
        if line.starts_with(r#"{"type":"stream_event""#) && !line.contains(r#""message_delta""#) {
            return None;
        }
        let event = serde_json::from_str(line).ok()?;
        Some(Event { line, ..event })
    }

    /// Its `uuid`. Old releases print none, and their rows have one all the same.
    pub fn uuid(&self) -> String {
        text(self.uuid).map_or_else(new_uuid, String::from)
    }
}

pub(super) fn text(field: Option<Json<'_>>) -> Option<Cow<'_, str>> {
    field?.text()
}

pub(super) fn is_true(field: Option<Json<'_>>) -> bool {
    field.and_then(Json::boolean) == Some(true)
}
