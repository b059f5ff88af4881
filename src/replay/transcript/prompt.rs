//! A prompt whose row is not written yet.

use std::rc::Rc;

use serde_json::value::RawValue;

use crate::decode::Json;
use crate::protocol::messages::to_raw;
use crate::replay::front::inbox::Prompt;

/// The length of a prompt in a list of sessions.
const PREVIEW_CHARACTERS: usize = 200;

pub(super) struct PendingPrompt {
    /// A string, or a list of blocks.
    pub content: Rc<Box<RawValue>>,
    pub uuid: Option<String>,
    /// Its start, on one line.
    pub preview: String,
    /// Whether `init` has come, so that the hooks have seen it.
    pub has_begun: bool,
}

impl PendingPrompt {
    pub fn new(prompt: &Prompt) -> Self {
        let [before, after] = &prompt.padding;
        let as_typed = || to_raw(&format_args!("{before}{}{after}", prompt.text)).into();
        let content = prompt.content.clone().unwrap_or_else(as_typed);
        let preview = if content.get().starts_with('[') {
            let mut blocks = Json::parse(content.get()).into_iter().flat_map(Json::items);
            let first_text = blocks.find_map(|block| block.text_at("text"));
            preview(&first_text.unwrap_or_default())
        } else {
            preview(&prompt.text)
        };
        PendingPrompt {
            content,
            uuid: prompt.uuid.clone(),
            preview,
            has_begun: false,
        }
    }

    /// The content, unless it is a list of blocks.
    pub fn plain_text(&self) -> Option<&RawValue> {
        self.content.get().starts_with('"').then_some(&self.content)
    }

    /// Whether it is sure to go to the model.
    pub fn is_accepted(&self) -> bool {
        self.has_begun && !self.preview.starts_with('/')
    }

    /// The text that stands for a local command. `name` is its own name, if that is known.
    pub fn as_command(&self, name: Option<&str>) -> String {
        let typed = Json::parse(self.content.get()).and_then(Json::text);
        let typed = typed.as_deref().unwrap_or(&self.preview).trim();
        let (word, args) = typed.split_once(' ').unwrap_or((typed, ""));
        let name = name.unwrap_or(word.trim_start_matches('/'));
        let lines = [
            format!("<command-name>/{name}</command-name>"),
            format!("<command-message>{name}</command-message>"),
            format!("<command-args>{args}</command-args>"),
        ];
        lines.join("\n            ")
    }
}

pub(super) fn preview(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => text[..end].trim_end().replace('\n', " ") + "…",
        None => text.replace('\n', " "),
    }
}
