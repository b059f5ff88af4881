//! Reads the rows of a transcript that the fake, the real CLI or an SDK has written.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

/// What a later call needs to know of a row.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedRow {
    #[serde(rename = "type")]
    kind: Kind,
    uuid: Option<String>,
    #[serde(default)]
    is_sidechain: bool,
    parent_uuid: Option<String>,
    logical_parent_uuid: Option<String>,
    #[serde(rename = "sourceToolAssistantUUID")]
    call_row: Option<String>,
    leaf_uuid: Option<String>,
    pub custom_title: Option<String>,
    pub forked_from: Option<IgnoredAny>,
}

#[derive(Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    User,
    Assistant,
    System,
    Attachment,
    LastPrompt,
    #[serde(other)]
    Other,
}

impl SavedRow {
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    /// Its `uuid`, if it is a part of the session's own conversation.
    pub fn id_in_chain(&self) -> Option<&str> {
        if self.is_sidechain || matches!(self.kind, Kind::LastPrompt | Kind::Other) {
            return None;
        }
        self.uuid.as_deref()
    }

    /// The row that the next one follows, if this is the last row that names any.
    pub fn leaf(self) -> Option<String> {
        match self.kind {
            Kind::LastPrompt => self.leaf_uuid,
            _ => self.id_in_chain().map(String::from),
        }
    }

    pub fn is_users(&self) -> bool {
        self.kind == Kind::User
    }
}

/// Whether the row `id` is a part of the conversation that ends with the last of `rows`. One on a
/// branch that an earlier `--resume-session-at` has left is not.
pub fn leads_to_the_end(rows: impl Iterator<Item = SavedRow>, id: &str) -> bool {
    let mut parents = HashMap::new();
    let mut wanted = id.to_owned();
    let mut leaf = None;
    for row in rows {
        if let Some(own) = row.id_in_chain() {
            let parent = row
                .parent_uuid
                .as_ref()
                .or(row.logical_parent_uuid.as_ref());
            parents.insert(own.to_owned(), parent.cloned());
            // The results of parallel calls are branches, each of which counts with its call.
            if let Some(call_row) = &row.call_row
                && own == id
            {
                wanted.clone_from(call_row);
            }
        }
        leaf = row.leaf().or(leaf);
    }
    let mut chain = HashSet::new();
    while let Some(row) = leaf {
        leaf = parents.remove(&row).flatten();
        chain.insert(row);
    }
    chain.contains(&wanted)
}
