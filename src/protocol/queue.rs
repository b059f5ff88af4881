//! What the CLI does with prompts that come while a turn runs.
//!
//! After a round of tool calls it takes them into that turn. Those that are left at the turn's end
//! are merged into one prompt.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::messages::to_raw;
use super::slash_command::slash_text;
use crate::decode::Json;

/// Whether the prompt in this `user` line may share a turn with others.
pub fn can_share_turn(line: Json<'_>) -> bool {
    let is_note = line.get("shouldQuery").and_then(Json::boolean) == Some(false);
    let has_usual_priority = line.text_at("priority").is_none_or(|it| it == "next");
    !is_note && has_usual_priority && slash_text(line).is_none()
}

/// The content of one prompt that stands for several. Each content is a string or a list of blocks.
pub fn merged(contents: &[&RawValue]) -> Box<RawValue> {
    let contents = contents
        .iter()
        .map(|raw| raw.get().parse().unwrap_or_default());
    let contents: Vec<Value> = contents.collect();
    let texts: Option<Vec<&str>> = contents.iter().map(Value::as_str).collect();
    if let Some(texts) = texts {
        return to_raw(&texts.join("\n"));
    }
    let mut blocks: Vec<Value> = Vec::new();
    for content in contents {
        if let Some(Value::String(text)) = blocks.last_mut().and_then(|it| it.get_mut("text")) {
            text.push('\n');
        }
        match content {
            Value::Array(own) => blocks.extend(own),
            text => blocks.push(json!({"type": "text", "text": text})),
        }
    }
    to_raw(&blocks)
}
