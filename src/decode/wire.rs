//! The one parse of a line. `type` can be the last key, so [`Wire`] has the fields of every kind.

use std::borrow::Cow;

use super::field::Field;
use super::{Block, Cursor, ModelUsage, Usage};

objects! {
    pub(super) struct Wire<'a> {
        r#type: Field<'a> = field("type"),
        subtype: Field<'a> = field("subtype"),
        session_id: Field<'a> = field("session_id"),
        parent_tool_use_id: Field<'a> = field("parent_tool_use_id"),
        message: Option<WireMessage<'a>> = object("message"),
        event: Option<WireStream<'a>> = object("event"),
        error: Field<'a> = field("error"),
        is_replay: Field<'a> = field("isReplay"),
        supersedes: Field<'a> = field("supersedes"),

        model: Field<'a> = field("model"),
        claude_code_version: Field<'a> = field("claude_code_version"),
        api_key_source: Field<'a> = field("apiKeySource"),
        tools: Field<'a> = field("tools"),
        mcp_servers: Field<'a> = field("mcp_servers"),

        is_error: Field<'a> = field("is_error"),
        result: Field<'a> = field("result"),
        errors: Field<'a> = field("errors"),
        api_error_status: Field<'a> = field("api_error_status"),
        terminal_reason: Field<'a> = field("terminal_reason"),
        stop_reason: Field<'a> = present("stop_reason"),
        api_error: Field<'a> = field("api_error"),
        startup_failure_reason: Field<'a> = field("startup_failure_reason"),
        local_command: Field<'a> = field("local_command"),
        deferred_tool_use: Field<'a> = field("deferred_tool_use"),
        result_index: Field<'a> = field("result_index"),
        num_turns: Field<'a> = field("num_turns"),
        origin: Field<'a> = field("origin"),
        structured_output: Field<'a> = field("structured_output"),
        permission_denials: Field<'a> = field("permission_denials"),
        total_cost_usd: Field<'a> = present("total_cost_usd"),
        usage: Option<Box<Usage<'a>>> = object("usage"),
        model_usage: Vec<(Cow<'a, str>, ModelUsage<'a>)> = by_name("modelUsage"),
        model_usage_since_last_result: Field<'a> = field("model_usage_since_last_result"),

        rate_limit_info: Field<'a> = field("rate_limit_info"),
        request_id: Field<'a> = field("request_id"),
        request: Field<'a> = field("request"),
        response: Field<'a> = field("response"),
    }

    pub(super) struct WireMessage<'a> {
        id: Field<'a> = field("id"),
        model: Field<'a> = field("model"),
        stop_reason: Field<'a> = field("stop_reason"),
        content: Vec<Block<'a>> = content("content"),
        usage: Option<Box<Usage<'a>>> = object("usage"),
    }

    pub(super) struct WireBlock<'a> {
        r#type: Field<'a> = field("type"),
        text: Field<'a> = field("text"),
        thinking: Field<'a> = field("thinking"),
        id: Field<'a> = field("id"),
        name: Field<'a> = field("name"),
        input: Field<'a> = field("input"),
        tool_use_id: Field<'a> = field("tool_use_id"),
        content: Field<'a> = field("content"),
        is_error: Field<'a> = field("is_error"),
    }

    pub(super) struct WireStream<'a> {
        r#type: Field<'a> = field("type"),
        index: Field<'a> = field("index"),
        delta: Option<WireDelta<'a>> = object("delta"),
        message: Option<Box<WireMessage<'a>>> = object("message"),
        usage: Option<Box<Usage<'a>>> = object("usage"),
    }

    pub(super) struct WireDelta<'a> {
        text: Field<'a> = field("text"),
        thinking: Field<'a> = field("thinking"),
        partial_json: Field<'a> = field("partial_json"),
    }
}

impl<'a> Cursor<'a> {
    /// A message's content: a list of blocks, or one string.
    fn content(&mut self, blocks: &mut Vec<Block<'a>>) -> Option<()> {
        blocks.clear();
        match self.peek()? {
            b'[' => {
                self.items(|cursor| cursor.one_of_many::<WireBlock<'a>, _>(blocks, Block::from))
            }
            b'"' => self.value().map(|text| blocks.push(Block::Text(text))),
            _ => self.value().map(drop),
        }
    }
}
