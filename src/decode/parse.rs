//! Makes a typed event of what was on the wire.

use super::field::{Field, is_true, text, word};
use super::wire::{Wire, WireBlock, WireStream};
use super::{
    Block, Cursor, Delta, Event, Init, Json, Kind, Message, RateLimit, StreamEvent, TurnResult,
};

impl<'a> Event<'a> {
    /// Reads one JSON object that has a `type`. Nothing is repaired.
    pub fn parse(raw: &'a str) -> Option<Self> {
        let wire = &mut Wire::default();
        Cursor::whole(raw, |cursor| cursor.fill(wire))?;
        Some(Event {
            raw,
            session_id: text(wire.session_id),
            parent_tool_use_id: text(wire.parent_tool_use_id),
            kind: Kind::from_wire(wire)?,
        })
    }
}

impl<'a> Kind<'a> {
    fn from_wire(wire: &mut Wire<'a>) -> Option<Self> {
        let name = text(wire.r#type)?;
        let mut message = || {
            let message = wire.message.take().unwrap_or_default();
            Message {
                id: text(message.id),
                model: text(message.model),
                stop_reason: text(message.stop_reason),
                error: text(wire.error),
                is_replay: is_true(wire.is_replay),
                supersedes: wire.supersedes.is_some(),
                blocks: message.content,
                usage: message.usage,
            }
        };
        Some(match &*name {
            "stream_event" => Kind::Stream(wire.event.take().unwrap_or_default().into()),
            "assistant" => Kind::Assistant(message()),
            "user" => Kind::User(message()),
            "system" => match word(wire.subtype) {
                subtype if subtype != "init" => Kind::System(subtype),
                _ => Kind::Init(Init {
                    model: text(wire.model),
                    version: text(wire.claude_code_version),
                    api_key_source: text(wire.api_key_source),
                    tools: wire.tools,
                    mcp_servers: wire.mcp_servers,
                }),
            },
            "result" => Kind::Result(Box::new(std::mem::take(wire).into())),
            "rate_limit_event" => Kind::RateLimit(RateLimit::from_info(wire.rate_limit_info)),
            "control_request" => Kind::ControlRequest {
                id: word(wire.request_id),
                request: wire.request,
            },
            "control_response" => Kind::ControlResponse(wire.response),
            "control_cancel_request" => Kind::ControlCancel(word(wire.request_id)),
            _ => Kind::Unknown(name),
        })
    }
}

impl<'a> RateLimit<'a> {
    fn from_info(info: Field<'a>) -> Self {
        let field = |key| info?.get(key).filter(|value| !value.is_null());
        RateLimit {
            status: text(field("status")),
            window: text(field("rateLimitType")),
            resets_at: field("resetsAt"),
            utilization: field("utilization"),
            overage_status: text(field("overageStatus")),
            overage_resets_at: field("overageResetsAt"),
            using_overage: is_true(field("isUsingOverage")),
        }
    }
}

impl<'a> From<WireBlock<'a>> for Block<'a> {
    fn from(wire: WireBlock<'a>) -> Self {
        let name = word(wire.r#type);
        match (&*name, wire.text, wire.thinking) {
            ("text", Some(text), _) => Block::Text(text),
            ("thinking", _, Some(thinking)) => Block::Thinking(thinking),
            ("tool_use", ..) => Block::ToolUse {
                id: word(wire.id),
                name: word(wire.name),
                input: wire.input,
            },
            ("tool_result", ..) => Block::ToolResult {
                tool_use_id: word(wire.tool_use_id),
                content: wire.content,
                is_error: is_true(wire.is_error),
            },
            _ => Block::Other(name),
        }
    }
}

impl<'a> From<WireStream<'a>> for StreamEvent<'a> {
    fn from(wire: WireStream<'a>) -> Self {
        let delta = wire.delta.and_then(|delta| {
            (delta.text.map(Delta::Text))
                .or(delta.thinking.map(Delta::Thinking))
                .or(delta.partial_json.map(Delta::ToolInput))
        });
        let (message_id, usage) = match wire.message {
            Some(message) => (text(message.id), message.usage),
            None => (None, wire.usage),
        };
        StreamEvent {
            kind: word(wire.r#type),
            index: wire.index.and_then(Json::count),
            delta,
            message_id,
            usage,
        }
    }
}

impl<'a> From<Wire<'a>> for TurnResult<'a> {
    fn from(wire: Wire<'a>) -> Self {
        TurnResult {
            subtype: text(wire.subtype),
            is_error: wire.is_error,
            result: wire.result,
            errors: wire.errors,
            api_error_status: wire.api_error_status,
            terminal_reason: text(wire.terminal_reason),
            stop_reason: text(wire.stop_reason),
            has_stop_reason: wire.stop_reason.is_some(),
            api_error: text(wire.api_error),
            startup_failure_reason: text(wire.startup_failure_reason),
            local_command: text(wire.local_command),
            deferred_tool_use: wire.deferred_tool_use,
            result_index: wire.result_index.and_then(Json::count),
            num_turns: wire.num_turns.and_then(Json::count),
            origin: wire.origin.and_then(|origin| origin.text_at("kind")),
            structured_output: wire.structured_output,
            permission_denials: wire.permission_denials,
            total_cost_usd: wire.total_cost_usd,
            usage: wire.usage,
            model_usage: wire.model_usage,
            model_usage_since_last_result: wire.model_usage_since_last_result,
        }
    }
}
