//! Pairs the host's replies with the CLI's requests, and names each after what was asked.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::call::{json_document, take};
use super::stable::{Cleaner, without_ids};

/// The first of these that a tool's input has says what the call is about.
const SUBJECTS: [&str; 5] = ["command", "file_path", "url", "pattern", "query"];

/// Each reply with its label. They are sorted by label, because the CLI asks several things at once.
///
/// `requests` are the CLI's lines, and `responses` the `response` objects of the host's.
pub(super) fn replies(
    requests: &[String],
    responses: Vec<Value>,
    cleaner: &mut Cleaner<'_>,
) -> Vec<(String, Value)> {
    let mut by_id: HashMap<String, VecDeque<Value>> = HashMap::new();
    for response in responses {
        let id = response["request_id"].to_string();
        by_id.entry(id).or_default().push_back(response);
    }
    let mut replies = Vec::new();
    for line in requests.iter().filter_map(|line| json_document(line)) {
        let waiting = by_id.get_mut(&line["request_id"].to_string());
        let Some(response) = waiting.and_then(VecDeque::pop_front) else {
            continue;
        };
        let request = &line["request"];
        if let Some(reply) = content(request, response) {
            let label = format!("reply to {}", label(request));
            replies.push((cleaner.text(&label), reply));
        }
    }
    replies.sort_by_cached_key(|(label, _)| without_ids(label));
    // How often a server is asked for its tools is up to the CLI.
    replies.dedup_by(|a, b| a == b && a.1.get("tools").is_some());
    replies
}

fn label(request: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let words = match request["subtype"].as_str() {
        Some("can_use_tool") => vec![
            "permission".into(),
            tool_call(&request["tool_name"], &request["input"]),
        ],
        Some("hook_callback") => {
            let input = &request["input"];
            vec![
                "hook".into(),
                text(&input["hook_event_name"]),
                tool_call(&input["tool_name"], &input["tool_input"]),
                text(&request["callback_id"]),
            ]
        }
        Some("mcp_message") => {
            let message = &request["message"];
            vec![
                "MCP".into(),
                text(&request["server_name"]),
                text(&message["method"]),
                tool_call(&message["params"]["name"], &message["params"]["arguments"]),
            ]
        }
        _ => vec![text(&request["subtype"])],
    };
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    words.join(" ")
}

/// Such as `Bash(ls)`. It is empty where there is no tool.
fn tool_call(name: &Value, input: &Value) -> String {
    let Some(name) = name.as_str() else {
        return String::new();
    };
    if let Some(subject) = SUBJECTS.iter().find_map(|key| input[key].as_str()) {
        return format!("{name}({subject})");
    }
    let mut input = input.clone();
    input.sort_all_objects();
    format!("{name}({input})")
}

/// What the host decided, without the envelope. `None` for a reply that holds no decision.
fn content(request: &Value, mut response: Value) -> Option<Value> {
    if response["subtype"] == "error" {
        return Some(json!({"error": response["error"]}));
    }
    let mut reply = take(&mut response, "response");
    if request["subtype"] == "mcp_message" {
        return mcp_content(&request["message"], take(&mut reply, "mcp_response"));
    }
    if request["subtype"] == "can_use_tool" {
        // The SDKs repeat these two from the request.
        if reply["updatedInput"] == request["input"] {
            take(&mut reply, "updatedInput");
        }
        if reply["toolUseID"] == request["tool_use_id"] {
            take(&mut reply, "toolUseID");
        }
    }
    Some(reply)
}

/// An SDK answers notifications and `server/discover` by itself, so they are left out.
fn mcp_content(message: &Value, mut reply: Value) -> Option<Value> {
    let is_notification = message.get("id").is_none();
    if is_notification || message["method"] == "server/discover" {
        return None;
    }
    if let Some(error) = reply.get("error") {
        return Some(json!({ "error": error }));
    }
    let mut result = take(&mut reply, "result");
    if message["method"] == "initialize" {
        remove_handshake(&mut result);
    }
    Some(result)
}

/// Removes from a server's `initialize` result what follows from the versions of the CLI and the SDK.
pub(super) fn remove_handshake(result: &mut Value) {
    take(result, "protocolVersion");
    take(result, "capabilities");
}
