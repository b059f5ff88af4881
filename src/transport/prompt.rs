//! A prompt, and its content in the form that the CLI takes.

use serde::Deserialize;
use serde_json::{Value, json};

/// Text, or content blocks in the Messages API's or the OpenAI APIs' form.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub enum Prompt {
    /// Plain text.
    Text(String),
    /// Content blocks. What a block is goes by its `type` alone.
    Blocks(Vec<Value>),
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        Prompt::Text(text.into())
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Prompt::Text(text)
    }
}

impl Prompt {
    pub(super) fn content(&self) -> Value {
        match self {
            Prompt::Text(text) => text.as_str().into(),
            Prompt::Blocks(blocks) => blocks.iter().map(for_the_cli).collect(),
        }
    }
}

fn for_the_cli(block: &Value) -> Value {
    let is_image = matches!(
        block["type"].as_str(),
        Some("image" | "input_image" | "output_image" | "image_url")
    );
    let url = block["image_url"].as_str().or(block["image_url"]["url"].as_str());
    match (is_image, url, block["text"].as_str()) {
        (true, Some(url), _) => {
            match url.strip_prefix("data:").and_then(|inline| inline.split_once(";base64,")) {
                Some((media_type, data)) => {
                    json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
                }
                None => json!({"type": "image", "source": {"type": "url", "url": url}}),
            }
        }
        (true, None, _) => json!({"type": "image", "source": block["source"]}),
        (false, _, Some(text)) => json!({"type": "text", "text": text}),
        (false, _, None) => block.clone(),
    }
}
