//! What a compaction needs to know of a session's conversation.

use serde::{Deserialize, Serialize};

use crate::decode::{Json, items};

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

    /// Takes an `assistant` event of the main conversation.
    pub fn note_block(&mut self, event: Json<'_>, message: Json<'_>) {
        let id = message.text_at("id").unwrap_or_default();
        if id != self.latest_id {
            self.replies = self.replies.saturating_add(1);
            self.latest_id = id.into();
            self.latest_uuids.clear();
        }
        self.latest_uuids
            .extend(event.text_at("uuid").map(String::from));
        for tool in items(message.get("content")).filter_map(|block| block.text_at("name")) {
            if !self.tools.iter().any(|known| *known == tool) {
                self.tools.push(tool.into());
            }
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
