//! The fields of an event that a transcript is made from.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::decode::{Cursor, Json};
use crate::util::uuid::new_uuid;

static LAST_DELTA: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""message_delta""#));

/// An event of any type. Each field may hold any JSON, so that a bad one costs only itself.
#[derive(Default)]
pub(super) struct Event<'a> {
    pub line: &'a str,
    pub kind: Cow<'a, str>,
    pub subtype: Option<Json<'a>>,
    uuid: Option<Json<'a>>,
    pub parent_tool_use_id: Option<Json<'a>>,
    pub agent_id: Option<Json<'a>>,

    // Of a message or a delta.
    pub message: Option<Json<'a>>,
    pub event: Option<Json<'a>>,
    pub tool_use_result: Option<Json<'a>>,
    pub is_replay: Option<Json<'a>>,
    pub is_synthetic: Option<Json<'a>>,
    pub local_command_source: Option<Json<'a>>,
    pub local_command_outcome: Option<Json<'a>>,
    pub local_command_run: Option<Json<'a>>,
    pub request_id: Option<Json<'a>>,
    pub error: Option<Json<'a>>,
    pub api_error_status: Option<Json<'a>>,

    // Of a system event.
    pub model: Option<Json<'a>>,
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
    pub total_cost_usd: Option<Json<'a>>,
    pub model_usage: Option<Json<'a>>,
}

impl<'a> Event<'a> {
    /// `None` for a line that is no event, or one that cannot matter.
    pub fn parse(line: &'a str) -> Option<Self> {
        // Deltas are the bulk of a stream, and only a message's last one says anything new.
        if line.starts_with(r#"{"type":"stream_event""#)
            && LAST_DELTA.find(line.as_bytes()).is_none()
        {
            return None;
        }
        let mut event = Event {
            line,
            ..Event::default()
        };
        Cursor::whole(line, |object| {
            object.members(|object, key| object.value().map(|value| event.keep(&key, value)))
        })?;
        Some(event)
    }

    fn keep(&mut self, key: &str, value: Json<'a>) {
        let field = match key {
            "type" => {
                self.kind = value.text().unwrap_or_default();
                return;
            }
            "subtype" => &mut self.subtype,
            "uuid" => &mut self.uuid,
            "parent_tool_use_id" => &mut self.parent_tool_use_id,
            "agent_id" => &mut self.agent_id,
            "message" => &mut self.message,
            "event" => &mut self.event,
            "tool_use_result" => &mut self.tool_use_result,
            "isReplay" => &mut self.is_replay,
            "isSynthetic" => &mut self.is_synthetic,
            "local_command_source" => &mut self.local_command_source,
            "local_command_outcome" => &mut self.local_command_outcome,
            "local_command_run" => &mut self.local_command_run,
            "request_id" => &mut self.request_id,
            "error" => &mut self.error,
            "api_error_status" => &mut self.api_error_status,
            "model" => &mut self.model,
            "permissionMode" => &mut self.permission_mode,
            "prevent_continuation" => &mut self.prevent_continuation,
            "compact_metadata" => &mut self.compact_metadata,
            "content" => &mut self.content,
            "title" => &mut self.title,
            "user_message_uuid" => &mut self.user_message_uuid,
            "result" => &mut self.result,
            "is_error" => &mut self.is_error,
            "stop_reason" => &mut self.stop_reason,
            "usage" => &mut self.usage,
            "local_command" => &mut self.local_command,
            "total_cost_usd" => &mut self.total_cost_usd,
            "modelUsage" => &mut self.model_usage,
            _ => return,
        };
        if !value.is_null() {
            *field = Some(value);
        }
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
