//! The rows of a transcript, with the CLI's names for their fields.

use std::ops::Not;

use serde::Serialize;
use serde_json::value::RawValue;

use super::event::{self, Event};
use crate::decode::Json;

/// What the rows say about the call and its current turn.
#[derive(Debug, Default)]
pub struct Origin {
    pub place: Place,
    pub model: String,
    pub permission_mode: String,
    /// The id that the rows of one prompt share.
    pub prompt_id: String,
}

/// The last fields of each row of a chain.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub user_type: &'static str,
    pub entrypoint: String,
    pub cwd: String,
    pub session_id: String,
    pub version: String,
    pub git_branch: String,
}

impl Origin {
    pub(super) fn learn(&mut self, init: &Event<'_>) {
        if let Some(model) = event::text(init.model) {
            self.model = model.into();
        }
        if let Some(mode) = event::text(init.permission_mode) {
            self.permission_mode = mode.into();
        }
    }

    pub(super) fn note<'a>(&'a self, note: Note<'a>) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Row<'a> {
            #[serde(flatten)]
            note: Note<'a>,
            session_id: &'a str,
        }
        Row {
            note,
            session_id: &self.place.session_id,
        }
    }
}

/// A row outside the chain.
#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub(super) enum Note<'a> {
    QueueOperation {
        operation: &'a str,
        timestamp: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<&'a RawValue>,
    },
    LastPrompt {
        last_prompt: &'a str,
        leaf_uuid: &'a str,
    },
    CustomTitle {
        custom_title: &'a str,
    },
    AiTitle {
        ai_title: &'a str,
    },
    CostState {
        #[serde(rename = "totalCostUSD")]
        total_cost_usd: Json<'a>,
        model_usage: Option<Json<'a>>,
    },
}

/// A row of the conversation.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Chained<'a, B> {
    pub parent_uuid: Option<&'a str>,
    pub is_sidechain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<&'a str>,
    #[serde(flatten)]
    pub body: B,
    pub uuid: &'a str,
    pub timestamp: String,
    #[serde(flatten)]
    pub place: &'a Place,
}

/// What a row of the conversation holds, unless it is the model's.
#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub(super) enum Body<'a> {
    #[serde(rename = "user")]
    Prompt {
        prompt_id: &'a str,
        message: UserMessage<'a>,
        permission_mode: &'a str,
        #[serde(skip_serializing_if = "Not::not")]
        queue_transcript_only: bool,
        #[serde(skip_serializing_if = "Not::not")]
        is_meta: bool,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        merged_send_uuids: &'a [String],
    },
    Attachment {
        attachment: QueuedPrompt<'a>,
    },
    User(User<'a>),
    System(System<'a>),
}

/// A prompt that joined a turn which had begun.
#[derive(Serialize)]
#[serde(tag = "type", rename = "queued_command")]
pub(super) struct QueuedPrompt<'a> {
    pub prompt: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_uuid: Option<&'a str>,
    #[serde(rename = "commandMode")]
    pub command_mode: &'static str,
}

#[derive(Serialize)]
pub(super) struct UserMessage<'a> {
    role: &'static str,
    content: &'a RawValue,
}

impl<'a> UserMessage<'a> {
    pub fn new(content: &'a RawValue) -> Self {
        UserMessage {
            role: "user",
            content,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct User<'a> {
    pub prompt_id: &'a str,
    pub message: Json<'a>,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_meta: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_visible_in_transcript_only: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_compact_summary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_result: Option<Json<'a>>,
    /// The row of the call that this is the result of.
    #[serde(
        rename = "sourceToolAssistantUUID",
        skip_serializing_if = "Option::is_none"
    )]
    pub source: Option<&'a str>,
}

impl<'a> User<'a> {
    pub fn new(origin: &'a Origin, message: Json<'a>) -> Self {
        User {
            prompt_id: &origin.prompt_id,
            message,
            is_meta: false,
            is_visible_in_transcript_only: false,
            is_compact_summary: false,
            tool_use_result: None,
            source: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct System<'a> {
    pub subtype: &'static str,
    pub content: &'a str,
    pub level: &'static str,
    pub is_meta: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logical_parent_uuid: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact_metadata: Option<serde_json::Value>,
}

impl<'a> System<'a> {
    pub fn new(subtype: &'static str, content: &'a str) -> Self {
        System {
            subtype,
            content,
            level: "info",
            is_meta: false,
            logical_parent_uuid: None,
            compact_metadata: None,
        }
    }
}

/// One block of the model's message.
#[derive(Serialize)]
#[serde(tag = "type", rename = "assistant", rename_all = "camelCase")]
pub(super) struct Assistant<'a, M> {
    pub message: M,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Not::not")]
    pub is_api_error_message: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_error_status: Option<Json<'a>>,
}

impl<M> Assistant<'_, M> {
    pub fn new(message: M) -> Self {
        Assistant {
            message,
            request_id: None,
            error: None,
            is_api_error_message: false,
            api_error_status: None,
        }
    }
}

/// The file `agent-ID.meta.json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentMeta {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub tool_use_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_agent_id: Option<String>,
    pub spawn_depth: u64,
    pub model: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub finished: bool,
}

impl AgentMeta {
    pub(super) fn new(tool_use_id: &str, origin: &Origin) -> Self {
        AgentMeta {
            agent_type: None,
            description: None,
            tool_use_id: tool_use_id.into(),
            parent_agent_id: None,
            spawn_depth: 1,
            model: origin.model.clone(),
            finished: false,
        }
    }

    /// The same as an entry of a `transcript_mirror` event.
    pub fn as_entry(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "agent_metadata")]
        struct Entry<'a> {
            #[serde(flatten)]
            meta: &'a AgentMeta,
        }
        Entry { meta: self }
    }
}

/// The event that `--session-mirror` prints for rows that were added to a file.
#[derive(Serialize)]
#[serde(tag = "type", rename = "transcript_mirror", rename_all = "camelCase")]
pub struct Mirror<'a> {
    pub file_path: &'a str,
    pub entries: &'a [Box<RawValue>],
}
