//! Reads the rows of a transcript that the fake, the real CLI or an SDK has written.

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
