//! Sessions that last from one spawn to the next. Each is a file of appended notes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::new_uuid;
use crate::protocol::args::Args;
use crate::replay::journal;
use crate::replay::journal::Journal;
use crate::replay::store::StateDir;
use crate::replay::store::tail::find_last;
use crate::util::uuid::is_uuid;

#[derive(Default)]
pub(super) struct Session {
    id: Option<String>,
    file: Option<File>,
    /// What the recording calls it, where a run of the user's was played in it.
    pub recorded_name: Option<String>,
    /// The latest running totals.
    pub totals: Option<String>,
    /// The turns so far, in earlier processes too.
    pub turns: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct SessionRecord {
    cwd: PathBuf,
    recorded_name: Option<String>,
    totals: Option<String>,
    turns: u32,
}

/// Why a call cannot have the session that it asks for.
pub(super) enum Mismatch {
    InUse(String),
    NotFound(String),
    NoSuchTitle(Option<String>),
}

fn path(deck: &StateDir, id: &str) -> Option<PathBuf> {
    is_uuid(id).then(|| deck.file(format!("session-{id}")))
}

/// The session's last note, or the last that was made in `folder`.
fn last_note(deck: &StateDir, id: &str, folder: Option<&Path>) -> Option<SessionRecord> {
    find_last(&path(deck, id)?, |line| {
        serde_json::from_slice(line)
            .ok()
            .filter(|note: &SessionRecord| folder.is_none_or(|cwd| note.cwd == cwd))
    })
}

/// The session that `--continue` takes.
fn latest(deck: &StateDir, cwd: &Path) -> Option<(String, SessionRecord)> {
    journal::find_saved(deck, cwd, |id| {
        last_note(deck, &id, Some(cwd)).map(|note| (id, note))
    })
}

/// What the recording calls the session that the host knows as `id`. One that began before the
/// replay has no other name.
pub(super) fn recorded_name(deck: &StateDir, id: &str) -> String {
    last_note(deck, id, None)
        .and_then(|note| note.recorded_name)
        .unwrap_or_else(|| id.into())
}

impl Session {
    /// With `trusting`, a resumed session need not be known: it began before the recording did.
    pub fn open(
        deck: &StateDir,
        call: &Args,
        cwd: &Path,
        trusting: bool,
    ) -> Result<Self, Mismatch> {
        let chosen = call.value("--session-id").filter(|id| !id.is_empty());
        if let Some(id) = chosen.filter(|id| last_note(deck, id, Some(cwd)).is_some()) {
            return Err(Mismatch::InUse(id.into()));
        }
        let earlier = match call.value("--resume").filter(|id| !id.is_empty()) {
            _ if call.has("--continue") => latest(deck, cwd).map(|(id, note)| (id, Some(note))),
            Some(id) => match last_note(deck, id, None) {
                None if !trusting && is_uuid(id) => return Err(Mismatch::NotFound(id.into())),
                None if !trusting => return Err(Mismatch::NoSuchTitle(Some(id.into()))),
                note => Some((id.into(), note)),
            },
            None if call.has("--resume") => return Err(Mismatch::NoSuchTitle(None)),
            None => None,
        };
        let (resumed, note) = earlier.unzip();
        let SessionRecord {
            recorded_name,
            totals,
            turns,
            ..
        } = note.flatten().unwrap_or_default();
        let resumed = resumed.filter(|id| !call.has("--fork-session") && is_uuid(id));
        Ok(Session {
            id: chosen.map(Into::into).or(resumed),
            file: None,
            recorded_name,
            totals,
            turns,
        })
    }

    /// A session that only has a name, for a run that fails before it has one.
    pub fn named(id: Option<&str>) -> Self {
        Session {
            id: id.map(Into::into),
            ..Session::default()
        }
    }

    /// Goes on as a new session with this id. The old one can still be resumed.
    pub fn restart(&mut self, id: &str) {
        *self = Session {
            turns: self.turns,
            ..Session::named(Some(id))
        };
    }

    /// The id. A new session takes `recorded` if it is given, so that replays repeat.
    pub fn id(&mut self, recorded: Option<&str>) -> &str {
        self.id
            .get_or_insert_with(|| recorded.map_or_else(new_uuid, Into::into))
    }

    /// Whether a new session could take this id. If so, it is reserved.
    pub fn reserve(&mut self, deck: &StateDir, id: &str) -> bool {
        if self.id.is_none() {
            self.file = path(deck, id).and_then(|path| {
                File::options()
                    .append(true)
                    .create_new(true)
                    .open(path)
                    .ok()
            });
        }
        self.id.is_none() && self.file.is_some()
    }

    pub fn save(&mut self, deck: &StateDir, cwd: &Path, journal: &Journal) -> io::Result<()> {
        let Some(path) = path(deck, self.id(None)) else {
            return Ok(());
        };
        let note = SessionRecord {
            cwd: cwd.into(),
            recorded_name: self.recorded_name.clone(),
            totals: self.totals.clone(),
            turns: self.turns,
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::options().append(true).create(true).open(path)?),
        };
        file.write_all(&[b"\n", &*serde_json::to_vec(&note)?].concat())?;
        journal.note(journal::JournalEvent::Saved {
            session: self.id(None).into(),
            cwd: note.cwd,
        });
        Ok(())
    }

    pub fn forget(&mut self, deck: &StateDir) {
        let _ = path(deck, self.id(None)).map(fs::remove_file);
    }
}
