//! A prompt, and its content in the form that the CLI takes.

use serde::Deserialize;
use serde_json::{Value, json};

/// Text, or content blocks in the Messages API's or the OpenAI APIs' form.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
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

/// The block in the Messages API's form, without the members that the API would refuse.
fn for_the_cli(block: &Value) -> Value {
    let is_image = matches!(
        block["type"].as_str(),
        Some("image" | "input_image" | "output_image" | "image_url")
    );
    let mut converted = if is_image {
        json!({"type": "image", "source": image_source(block)})
    } else if let Some(text) = block["text"].as_str() {
        json!({"type": "text", "text": text})
    } else {
        return block.clone();
    };
    for key in ["cache_control", "citations"] {
        if let Some(value) = block.get(key) {
            converted[key] = value.clone();
        }
    }
    converted
}

fn image_source(block: &Value) -> Value {
    let image_url = &block["image_url"];
    let Some(url) = image_url.as_str().or(image_url["url"].as_str()) else {
        return block["source"].clone();
    };
    match url
        .strip_prefix("data:")
        .and_then(|inline| inline.split_once(";base64,"))
    {
        Some((media_type, data)) => {
            json!({"type": "base64", "media_type": media_type, "data": data})
        }
        None => json!({"type": "url", "url": url}),
    }
}
