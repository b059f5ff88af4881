//! Typed events. They borrow from the line, and long strings stay [`Json`] until they are read.

use std::borrow::Cow;

use super::field::{Field, Text, items, word};
use super::{Json, ModelUsage, Usage};

/// One JSON object from the CLI.
#[derive(Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The whole object, for the fields that have no type here.
    pub raw: &'a str,
    /// The session that it belongs to.
    pub session_id: Text<'a>,
    /// The tool call that started the subagent which sent it. `None` on the main thread.
    pub parent_tool_use_id: Text<'a>,
    /// What it is.
    pub kind: Kind<'a>,
}

/// The kinds of [`Event`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Kind<'a> {
    /// `system/init`, sent at the start of each turn.
    Init(Init<'a>),
    /// Any other `system` event, by subtype. [`Event::activity`] has types for several.
    System(Cow<'a, str>),
    /// Content from the model. One API message makes one event per block.
    Assistant(Message<'a>),
    /// Tool results, or the echo of a prompt.
    User(Message<'a>),
    /// A piece of a message, under `--include-partial-messages`.
    Stream(StreamEvent<'a>),
    /// The state of the subscription's window.
    RateLimit(RateLimit<'a>),
    /// The end of a turn.
    Result(Box<TurnResult<'a>>),
    /// A question that needs a `control_response` with the same id.
    ControlRequest {
        /// The id to answer with.
        id: Cow<'a, str>,
        /// The question, which has a `subtype`.
        request: Field<'a>,
    },
    /// The answer to a `control_request`. It holds `request_id` and `subtype`.
    ControlResponse(Field<'a>),
    /// The request with this id is withdrawn.
    ControlCancel(Cow<'a, str>),
    /// Any other `type`. [`Event::activity`] has types for two of them.
    Unknown(Cow<'a, str>),
}

/// What a turn starts with.
#[derive(Debug)]
#[non_exhaustive]
pub struct Init<'a> {
    /// The main model.
    pub model: Text<'a>,
    /// The release. The oldest 2.0 releases leave it out.
    pub version: Text<'a>,
    /// Where the API key came from: `none` on a subscription.
    pub api_key_source: Text<'a>,
    pub(super) tools: Field<'a>,
    pub(super) mcp_servers: Field<'a>,
}

/// An MCP server in [`Init`].
#[derive(Debug)]
#[non_exhaustive]
pub struct McpServer<'a> {
    /// Its name in the configuration.
    pub name: Cow<'a, str>,
    /// `connected`, `pending`, `failed` and others.
    pub status: Cow<'a, str>,
}

/// An `assistant` or `user` message.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Message<'a> {
    /// Shared by all events of one API message.
    pub id: Text<'a>,
    /// `<synthetic>` when the CLI wrote the message itself.
    pub model: Text<'a>,
    /// Usually absent: a turn ends with its result.
    pub stop_reason: Text<'a>,
    /// The CLI's code for a failure, such as `billing_error`.
    pub error: Text<'a>,
    /// Whether this only echoes the host's input.
    pub is_replay: bool,
    /// Whether this replaces earlier messages, which the CLI has withdrawn.
    pub supersedes: bool,
    /// The content.
    pub blocks: Vec<Block<'a>>,
    /// Repeated on every event of the same `id`: do not add these up.
    pub usage: Option<Box<Usage<'a>>>,
}

/// A piece of a message's content.
#[derive(Debug)]
#[non_exhaustive]
pub enum Block<'a> {
    /// Text for the user, or the whole content where that was a string.
    Text(Json<'a>),
    /// Reasoning, which is no part of the answer.
    Thinking(Json<'a>),
    /// A tool call.
    ToolUse {
        /// Pairs the call with its result.
        id: Cow<'a, str>,
        /// `mcp__SERVER__TOOL` for an MCP tool.
        name: Cow<'a, str>,
        /// The arguments.
        input: Field<'a>,
    },
    /// What a tool call gave.
    ToolResult {
        /// The call's id.
        tool_use_id: Cow<'a, str>,
        /// A string or a list of blocks.
        content: Field<'a>,
        /// Whether the call failed or was denied.
        is_error: bool,
    },
    /// Any other `type`.
    Other(Cow<'a, str>),
}

/// One of the API's streaming events.
#[derive(Debug)]
#[non_exhaustive]
pub struct StreamEvent<'a> {
    /// `message_start`, `content_block_delta` and so on.
    pub kind: Cow<'a, str>,
    /// The position of the content block.
    pub index: Option<u64>,
    /// New content. It arrives again, whole, in an `assistant` event.
    pub delta: Option<Delta<'a>>,
    /// The message's id, on `message_start`.
    pub message_id: Text<'a>,
    /// The counts so far, on `message_start` and `message_delta`.
    pub usage: Option<Box<Usage<'a>>>,
}

/// New content in a [`StreamEvent`]. Each holds a string.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// Of a text block.
    Text(Json<'a>),
    /// Of a thinking block.
    Thinking(Json<'a>),
    /// Of a tool call's input.
    ToolInput(Json<'a>),
}

/// A `rate_limit_event`.
#[derive(Debug)]
#[non_exhaustive]
pub struct RateLimit<'a> {
    /// `allowed`, `allowed_warning` or `rejected`.
    pub status: Text<'a>,
    /// `five_hour`, `seven_day` and others.
    pub window: Text<'a>,
    /// Unix seconds.
    pub resets_at: Field<'a>,
    /// The share of the window that is used.
    pub utilization: Field<'a>,
    /// `rejected` also on a healthy account that has no extra usage.
    pub overage_status: Text<'a>,
    /// When extra usage is available again, in Unix seconds.
    pub overage_resets_at: Field<'a>,
    /// Whether paid extra usage is serving the requests.
    pub using_overage: bool,
}

/// A `result`, as sent. The [`Verdict`](super::Verdict) says what it means.
#[derive(Debug)]
#[non_exhaustive]
pub struct TurnResult<'a> {
    /// `success` also when the API failed.
    pub subtype: Text<'a>,
    /// A boolean. Old releases say `false` when a cap stopped the turn.
    pub is_error: Field<'a>,
    /// The answer, or an error's text.
    pub result: Field<'a>,
    /// A list of messages.
    pub errors: Field<'a>,
    /// The HTTP status of a failure. Old releases leave it out.
    pub api_error_status: Field<'a>,
    /// Why the loop ended, such as `aborted_streaming`.
    pub terminal_reason: Text<'a>,
    /// Why the model stopped.
    pub stop_reason: Text<'a>,
    /// Whether `stop_reason` is there at all, if only as null. The oldest releases lack it.
    pub(super) has_stop_reason: bool,
    /// The CLI's name for some failures of the API, such as `usage_limit_reached`.
    pub api_error: Text<'a>,
    /// Why the CLI refused to start, such as `resume_target_not_found`.
    pub startup_failure_reason: Text<'a>,
    /// The slash command that the CLI ran by itself. Older releases leave it out.
    pub local_command: Text<'a>,
    /// The `id`, `name` and `input` of the tool call that a hook deferred.
    pub deferred_tool_use: Field<'a>,
    /// How many results the process sent before this one. Older releases leave it out.
    pub result_index: Option<u64>,
    /// The number of rounds with the model.
    pub num_turns: Option<u64>,
    /// What started the turn, such as `task-notification`.
    pub origin: Text<'a>,
    /// The answer to `--json-schema`.
    pub structured_output: Field<'a>,
    /// A list of the calls that were denied.
    pub permission_denials: Field<'a>,
    /// A running total.
    pub total_cost_usd: Field<'a>,
    /// This turn's main thread only.
    pub usage: Option<Box<Usage<'a>>>,
    /// Running totals by model, subagents included.
    pub model_usage: Vec<(Cow<'a, str>, ModelUsage<'a>)>,
    /// This turn's share of `model_usage`, on new releases.
    pub model_usage_since_last_result: Field<'a>,
}

impl<'a> Init<'a> {
    /// The names of the tools that the model has.
    pub fn tools(&self) -> Vec<Cow<'a, str>> {
        items(self.tools).filter_map(Json::text).collect()
    }

    /// The configured MCP servers.
    pub fn mcp_servers(&self) -> Vec<McpServer<'a>> {
        let server = |entry: Json<'a>| McpServer {
            name: word(entry.get("name")),
            status: word(entry.get("status")),
        };
        items(self.mcp_servers).map(server).collect()
    }
}

impl Block<'_> {
    /// The text, if this is text for the user.
    pub fn text(&self) -> Text<'_> {
        match self {
            Block::Text(json) => json.text(),
            _ => None,
        }
    }
}
