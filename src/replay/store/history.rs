//! What a compaction needs to know of a session's conversation.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// How many messages of the model no summary has replaced.
    pub replies: u32,
    /// The id of the latest of them.
    latest_id: String,
    /// The `uuid` of each of its blocks.
    pub latest_uuids: Vec<String>,
    /// The tools that the model has called, each once.
    pub tools: Vec<String>,
}

impl History {
    /// That of a session which has had a turn, and of which no more is known.
    pub fn unknown() -> Self {
        History {
            replies: 1,
            ..History::default()
        }
    }

    /// Takes the ids of an `assistant` event of the main conversation.
    pub fn note_event(&mut self, message_id: Option<Cow<'_, str>>, uuid: Option<Cow<'_, str>>) {
        let id = message_id.unwrap_or_default();
        if id != self.latest_id {
            self.replies = self.replies.saturating_add(1);
            self.latest_id = id.into();
            self.latest_uuids.clear();
        }
        self.latest_uuids.extend(uuid.map(String::from));
    }

    pub fn note_tool(&mut self, name: &str) {
        if !self.tools.iter().any(|known| known == name) {
            self.tools.push(name.into());
        }
    }

    /// Replaces the messages with a summary, and returns the `uuid`s that stay beside it. The latest
    /// message stays, unless it is the only one.
    pub fn compact(&mut self) -> Vec<String> {
        if self.replies < 2 {
            self.replies = 0;
            return Vec::new();
        }
        self.replies = 1;
        self.latest_uuids.clone()
    }
}
