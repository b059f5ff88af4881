//! Sessions that last from one call to the next. Each is a file of appended records.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::replay::context::Context;
use crate::replay::front::Session;
use crate::replay::journal::{self, Journal, JournalEvent};
use crate::replay::store::tail::find_last;
use crate::replay::store::{SessionRecord, StateDir};
use crate::util::uuid::is_uuid;

/// Why a call cannot have the session that it asks for.
pub(super) enum Unavailable {
    InUse(String),
    NotFound(String),
    NoSuchTitle(Option<String>),
}

/// The session that the call's arguments ask for.
///
/// If it `began_before_recording`, a resumed session need not be known.
pub(super) fn open(
    context: &Context<'_>,
    state: &StateDir,
    began_before_recording: bool,
) -> Result<Session, Unavailable> {
    let args = &context.args;
    let chosen = args.value("--session-id").filter(|id| !id.is_empty());
    if let Some(id) = chosen
        && last_record(state, id, Some(&context.cwd)).is_some()
    {
        return Err(Unavailable::InUse(id.into()));
    }
    let Some((id, record)) = resumed(context, state, began_before_recording)? else {
        return Ok(Session::named(chosen));
    };
    let keeps_id = is_uuid(&id) && !args.has("--fork-session");
    Ok(Session::new(chosen.or(keeps_id.then_some(&id)), record))
}

fn resumed(
    context: &Context<'_>,
    state: &StateDir,
    began_before_recording: bool,
) -> Result<Option<(String, SessionRecord)>, Unavailable> {
    let (args, cwd) = (&context.args, &context.cwd);
    if args.has("--continue") {
        let with_record =
            |id: String| last_record(state, &id, Some(cwd)).map(|record| (id, record));
        return Ok(journal::find_saved(state, cwd, with_record));
    }
    if !args.has("--resume") {
        return Ok(None);
    }
    let Some(id) = args.value("--resume").filter(|id| !id.is_empty()) else {
        return Err(Unavailable::NoSuchTitle(None));
    };
    match last_record(state, id, None) {
        Some(record) => Ok(Some((id.into(), record))),
        None if began_before_recording => Ok(Some((id.into(), SessionRecord::default()))),
        None if is_uuid(id) => Err(Unavailable::NotFound(id.into())),
        None => Err(Unavailable::NoSuchTitle(Some(id.into()))),
    }
}

/// What the recording calls the session that the host knows as `id`. One that began before the
/// replay has no other name.
pub(super) fn recorded_name(state: &StateDir, id: &str) -> String {
    let name = last_record(state, id, None).and_then(|record| record.recorded_name);
    name.unwrap_or_else(|| id.into())
}

/// Only a UUID has a file, so that no id can lead out of the state folder.
fn path(state: &StateDir, id: &str) -> Option<PathBuf> {
    is_uuid(id).then(|| state.file(format!("session-{id}")))
}

/// The session's last record, or the last that was made in `folder`.
fn last_record(state: &StateDir, id: &str, folder: Option<&Path>) -> Option<SessionRecord> {
    find_last(&path(state, id)?, |line| {
        let record: SessionRecord = serde_json::from_slice(line).ok()?;
        folder
            .is_none_or(|folder| record.cwd == folder)
            .then_some(record)
    })
}

/// Writes the records of one call's session.
pub(super) struct SessionWriter<'a> {
    state: &'a StateDir,
    journal: &'a Journal,
    /// The session's id, and its file.
    open: Option<(String, File)>,
}

impl<'a> SessionWriter<'a> {
    pub fn new(state: &'a StateDir, journal: &'a Journal) -> Self {
        SessionWriter {
            state,
            journal,
            open: None,
        }
    }

    /// Whether no other session has this id. If so, it is now this call's.
    pub fn reserve(&mut self, id: &str) -> bool {
        let Some(path) = path(self.state, id) else {
            return false;
        };
        let created = File::options().append(true).create_new(true).open(path);
        self.open = created.ok().map(|file| (id.into(), file));
        self.open.is_some()
    }

    pub fn save(&mut self, session: &mut Session, cwd: &Path) -> io::Result<()> {
        let id = session.id().to_owned();
        let Some(path) = path(self.state, &id) else {
            return Ok(());
        };
        let mut file = match self.open.take() {
            Some((open_id, file)) if open_id == id => file,
            _ => File::options().append(true).create(true).open(path)?,
        };
        session.record.cwd = cwd.into();
        // The leading LF keeps a record apart from one that a killed writer left unfinished.
        file.write_all(&[b"\n", &*serde_json::to_vec(&session.record)?].concat())?;
        self.journal.note(JournalEvent::Saved {
            session: id.clone(),
            cwd: cwd.into(),
        });
        self.open = Some((id, file));
        Ok(())
    }

    pub fn forget(&mut self, session: &mut Session) {
        if let Some(path) = path(self.state, session.id()) {
            let _ = fs::remove_file(path);
        }
    }
}
