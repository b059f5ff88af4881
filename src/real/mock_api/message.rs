//! A scripted reply in the API's wire formats.

use serde_json::{Map, Value, json};

use crate::protocol::delta_pieces;
use crate::protocol::script::Reply;

/// The number in the id of a message that the mock API served.
pub(super) fn message_number(id: &str) -> Option<usize> {
    let number = id.strip_prefix("msg_")?.parse().ok()?;
    (id == message_id(number)).then_some(number)
}

fn message_id(number: usize) -> String {
    format!("msg_{number:03}")
}

impl Reply {
    /// The counts that the reply is served with.
    pub fn served_usage(&self) -> Map<String, Value> {
        let defaults = [
            ("input_tokens", 10),
            ("cache_creation_input_tokens", 0),
            ("cache_read_input_tokens", 0),
            ("output_tokens", 5),
        ];
        defaults
            .map(|(name, count)| (name.to_owned(), count.into()))
            .into_iter()
            .chain(self.usage.clone())
            .collect()
    }

    /// The unstreamed form. `number` makes the ids unique and the same in every recording.
    pub(super) fn message(&self, number: usize, model: &str) -> Value {
        let thinking = self
            .thinking
            .iter()
            .map(|text| json!({"type": "thinking", "thinking": text, "signature": "c2ln"}));
        let text = self
            .text
            .iter()
            .map(|text| json!({"type": "text", "text": text}));
        let tools = self.tools.iter().enumerate().map(|(index, tool)| {
            json!({"type": "tool_use", "id": format!("toolu_{number:03}_{index}"), "name": tool.name, "input": tool.input})
        });
        let usual_stop = if self.tools.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        json!({
            "id": message_id(number), "type": "message", "role": "assistant", "model": model,
            "content": thinking.chain(text).chain(tools).collect::<Vec<_>>(),
            "stop_reason": self.stop_reason.as_deref().unwrap_or(usual_stop), "stop_sequence": null,
            "usage": self.served_usage(),
        })
    }

    /// The streamed form, uncut.
    pub(super) fn events(&self, number: usize, model: &str) -> Vec<Value> {
        let mut message = self.message(number, model);
        let content = std::mem::replace(&mut message["content"], json!([]));
        let delta = json!({"stop_reason": message["stop_reason"].take(), "stop_sequence": null});
        let usage = message["usage"].clone();
        // The API knows the output count only at the end.
        message["usage"]["output_tokens"] =
            usage["output_tokens"].as_u64().unwrap_or(1).min(1).into();
        message["usage"]
            .as_object_mut()
            .map(|usage| usage.remove("output_tokens_details"));

        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, block) in content.as_array().into_iter().flatten().enumerate() {
            let (start, deltas) = split_block(block.clone());
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.extend(deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        if self.error.is_some() {
            events.push(self.error_body());
        } else {
            events.extend([
                json!({"type": "message_delta", "delta": delta, "usage": usage}),
                json!({"type": "message_stop"}),
            ]);
        }
        events
    }

    pub(super) fn error_body(&self) -> Value {
        let (usual_type, usual_message) = match self.status.unwrap_or(200) {
            401 => ("authentication_error", "invalid x-api-key"),
            402 => ("billing_error", "Payment required"),
            403 => ("permission_error", "Forbidden"),
            404 => ("not_found_error", "Not found"),
            413 => ("request_too_large", "Too large"),
            429 => ("rate_limit_error", "Too many requests"),
            529 => ("overloaded_error", "Overloaded"),
            400..500 => ("invalid_request_error", "Invalid request"),
            _ => ("api_error", "Internal server error"),
        };
        let kind = self.error_type.as_deref().unwrap_or(usual_type);
        json!({"type": "error", "error": {"type": kind, "message": self.error.as_deref().unwrap_or(usual_message)}})
    }
}

/// A block as it starts, and the deltas that fill it.
fn split_block(mut block: Value) -> (Value, Vec<Value>) {
    let (field, empty, kind, key) = match block["type"].as_str() {
        Some("tool_use") => ("input", json!({}), "input_json_delta", "partial_json"),
        Some("thinking") => ("thinking", json!(""), "thinking_delta", "thinking"),
        _ => ("text", json!(""), "text_delta", "text"),
    };
    let content = std::mem::replace(&mut block[field], empty);
    let pieces = delta_pieces(
        &content
            .as_str()
            .map_or_else(|| content.to_string(), str::to_owned),
    );
    let mut deltas: Vec<Value> = pieces
        .iter()
        .map(|piece| json!({"type": kind, key: piece}))
        .collect();
    if let Some(signature) = block.get_mut("signature") {
        deltas.push(json!({"type": "signature_delta", "signature": std::mem::replace(signature, json!(""))}));
    }
    (block, deltas)
}
