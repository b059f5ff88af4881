//! A session's record in the state folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::History;
use crate::protocol::script::ToolUse;

/// What a session keeps from one call to the next.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    /// The working folder of the call that wrote this.
    pub cwd: PathBuf,
    /// What the recording calls the session, where a run of the user's was played in it.
    pub recorded_name: Option<String>,
    /// The title that the host gave it.
    pub title: Option<String>,
    /// Marks its masked values in the state folder, if it has any.
    pub masks_key: Option<String>,
    /// The git worktree that it was in, to which a resume goes back.
    pub worktree: Option<PathBuf>,
    pub history: History,
    /// The call of a script that a hook has put off, until the session goes on.
    pub deferred: Option<DeferredCall>,
    /// The latest running totals.
    pub totals: Option<String>,
    /// The `usage` of the model's latest message, which shows how full the context is. It stays
    /// text, as each message replaces it and few calls read it.
    pub last_usage: Option<Box<RawValue>>,
    /// The turns so far, in earlier calls too.
    pub turns: u32,
    /// Whether the fake wrote a transcript, without which the session is then deleted.
    pub has_transcript: bool,
    /// Whether a played error has said that there is no such session.
    pub is_lost: bool,
    /// Whether this call is the first that the fake has had in a session that began elsewhere.
    #[serde(skip)]
    pub is_foreign: bool,
}

impl SessionRecord {
    pub fn parsed_last_usage(&self) -> Option<Value> {
        self.last_usage.as_ref()?.get().parse().ok()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DeferredCall {
    pub id: String,
    pub call: ToolUse,
    /// Whether this process has resumed the call, and a hook has put it off once more.
    #[serde(skip)]
    pub was_resumed: bool,
}
