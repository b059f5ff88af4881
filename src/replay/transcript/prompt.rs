//! A prompt whose row is not written yet.

use std::rc::Rc;

use serde_json::value::RawValue;

use crate::decode::Json;
use crate::protocol::queue;
use crate::protocol::slash_command::{markup, name_and_args};
use crate::replay::front::inbox::{Prompt, PromptKind};

/// The length of a prompt in a list of sessions.
const PREVIEW_CHARACTERS: usize = 200;

pub(super) struct PendingPrompt {
    /// A string, or a list of blocks.
    pub content: Rc<Box<RawValue>>,
    pub uuid: Option<String>,
    /// Its id, if no event names it by another.
    pub own_id: String,
    pub kind: PromptKind,
    /// Those of the earlier prompts that were merged into this one.
    pub merged_uuids: Vec<String>,
    /// Its start, on one line.
    pub preview: String,
    /// Whether `init` has come, so that the hooks have seen it.
    pub has_begun: bool,
}

impl PendingPrompt {
    pub fn new(prompt: &Prompt) -> Self {
        let content = prompt.sent_content();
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
            own_id: prompt.id().into(),
            kind: prompt.kind.clone(),
            merged_uuids: prompt
                .merged
                .iter()
                .filter_map(|it| it.uuid.clone())
                .collect(),
            preview,
            has_begun: false,
        }
    }

    /// Makes one prompt of this and a later one.
    pub fn merge(&mut self, later: &Prompt) {
        self.content = queue::merged(&[&self.content, &later.sent_content()]).into();
        if let Some(uuid) = &later.uuid {
            self.merged_uuids.extend(self.uuid.replace(uuid.clone()));
        }
    }

    /// The content, unless it is a list of blocks.
    pub fn plain_text(&self) -> Option<&RawValue> {
        self.content.get().starts_with('"').then_some(&self.content)
    }

    pub fn is_command(&self) -> bool {
        matches!(self.kind, PromptKind::Command(_))
    }

    /// Whether it is sure to go to the model.
    pub fn is_accepted(&self) -> bool {
        self.has_begun && !self.may_be_command()
    }

    /// A recording may also hold commands that the fake does not know.
    pub fn may_be_command(&self) -> bool {
        self.is_command() || self.preview.starts_with('/')
    }

    /// The text that stands for a local command. `name` is its own name, if that is known.
    pub fn as_command(&self, name: Option<&str>) -> String {
        if let PromptKind::Command(command) = &self.kind {
            return markup(name.unwrap_or(command.kind.name()), &command.args);
        }
        let typed = Json::parse(self.content.get()).and_then(Json::text);
        let typed = typed.as_deref().unwrap_or(&self.preview).trim();
        let (word, args) = name_and_args(typed.trim_start_matches('/'));
        markup(name.unwrap_or(word), args)
    }
}

pub(super) fn preview(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => text[..end].trim_end().replace('\n', " ") + "…",
        None => text.replace('\n', " "),
    }
}
