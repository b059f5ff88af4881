//! What the model says and what its tools return, for each kind of part.

use serde_json::{Value, json};

use super::part::{Kind, Part};
use crate::decode::Outcome;

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// The text of a part that is odd words.
pub(super) fn words(part: Part) -> String {
    match part.kind {
        Kind::Unicode => part
            .choose(&["Grüße, 日本語", "👋🏽", "שלום e\u{301}"])
            .into(),
        Kind::Quotes => part
            .choose(&["\"quoted\"", "C:\\temp\\new", "two\n\nlines\tapart"])
            .into(),
        Kind::ErrorWords => part
            .choose(&[
                "API Error: 429 rate limit",
                "Invalid API key · Please run /login",
                "Claude AI usage limit reached",
                "No conversation found with session ID: 1",
                "Prompt is too long",
            ])
            .into(),
        Kind::JsonText => part
            .choose(&[
                r#"{"type":"result","is_error":true,"result":"none"}"#,
                r#"{"a":[1,{"b":null}]}"#,
                "}]} NaN null",
            ])
            .into(),
        Kind::ControlCharacters => part
            .choose(&["\u{2028}\u{2029}", "\u{1b}[31m", "a\r\nb", "\u{0}\u{85}"])
            .into(),
        _ => "many words ".repeat(part.choose(&[7_000, 1_000, 25_000])),
    }
}

/// Whether a host must give these words back unchanged in an answer. It may shorten or clean others.
pub(super) fn suits_an_answer(part: Part) -> bool {
    !matches!(part.kind, Kind::ControlCharacters | Kind::LongText)
}

/// A `tool_use` block. Each has a `result`, so no tool ever runs.
pub(super) fn tool_call(kind: Kind, id: &str, text: &str) -> Value {
    let text_block = json!({"type": "text", "text": text});
    let image = json!({
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": PIXEL},
    });
    let shell = json!({"command": "echo hi", "description": text});
    let search = json!({ "query": text });
    let (name, input, result) = match kind {
        Kind::BashEmpty => ("Bash", shell, json!("")),
        Kind::Read => ("Read", json!({"file_path": "notes.md"}), json!(text)),
        Kind::ReadImage => ("Read", json!({"file_path": "dot.png"}), json!([image])),
        Kind::ToolSearch => (
            "ToolSearch",
            json!({"query": "select:WebFetch"}),
            json!([{"type": "tool_reference", "tool_name": "WebFetch"}]),
        ),
        Kind::Mcp => (MCP_TOOL, search, json!([text_block])),
        Kind::McpError => (MCP_TOOL, search, json!(text)),
        Kind::McpImage => (MCP_TOOL, search, json!([text_block, image])),
        _ => ("Bash", shell, json!(text)),
    };
    json!({
        "type": "tool_use",
        "id": id,
        "name": name,
        "input": input,
        "result": result,
        "is_error": matches!(kind, Kind::BashError | Kind::McpError),
    })
}

/// The server of the built-in `tools/mcp`.
pub(super) const MCP_SERVER: &str = "cms";
pub(super) const MCP_TOOL: &str = "mcp__cms__search";

/// A search that the API ran by itself, and its result.
pub(super) fn server_tool(id: &str, text: &str) -> [Value; 2] {
    let id = format!("srv{id}");
    let found = json!({
        "type": "web_search_result",
        "url": "https://example.com/",
        "title": text,
        "encrypted_content": "abc",
    });
    [
        json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": text}}),
        json!({"type": "web_search_tool_result", "tool_use_id": id, "content": [found]}),
    ]
}

/// The headers of a subscription whose window is nearly used up.
pub(super) fn limit_warning(part: Part) -> Value {
    json!({
        "anthropic-ratelimit-unified-status": "allowed_warning",
        "anthropic-ratelimit-unified-reset": "2000000000",
        "anthropic-ratelimit-unified-5h-surpassed-threshold": "0.9",
        "anthropic-ratelimit-unified-5h-utilization": part.choose(&["0.92", "0.99", "1"]),
    })
}

/// An error reply that the CLI does not retry.
pub(super) fn final_error(status: u16, message: &str) -> Value {
    json!({"status": status, "error": message, "headers": {"x-should-retry": "false"}})
}

/// The reply with which the API ends a turn in this way, and the outcome that it calls for.
pub(super) fn ending(kind: Kind) -> (Value, Outcome) {
    match kind {
        Kind::ServerError => (final_error(500, "Internal error"), Outcome::ServerError),
        Kind::RateLimited => (final_error(429, "Slow down"), Outcome::RateLimited),
        Kind::BrokenStream => (
            json!({"text": "Half of", "error": "Internal error"}),
            Outcome::ServerError,
        ),
        Kind::UsageLimit => {
            let mut reply = final_error(429, "Slow down");
            let headers = &mut reply["headers"];
            headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour".into();
            headers["anthropic-ratelimit-unified-reset"] = "2000000000".into();
            (reply, Outcome::UsageLimit)
        }
        Kind::NoCredit => (
            final_error(400, "Your credit balance is too low"),
            Outcome::Billing,
        ),
        Kind::LoginLost => (final_error(401, "Invalid token"), Outcome::Auth),
        Kind::InvalidRequest => (final_error(400, "Bad field"), Outcome::InvalidRequest),
        Kind::PromptTooLong => (
            final_error(400, "prompt is too long"),
            Outcome::PromptTooLong,
        ),
        Kind::Refusal => (
            json!({"text": "I cannot", "stop_reason": "refusal"}),
            Outcome::Refused,
        ),
        _ => (final_error(529, "Overloaded"), Outcome::Overloaded),
    }
}
