//! Remembers on which stderr the fake has printed a failure, so that `replay` does not repeat it there.
//!
//! A host may swallow the fake's stderr, so only the same open file proves that the user has the message.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::replay::store::StateDir;
use crate::replay::store::index::hash;
use crate::sys;

const FILE: &str = "shown-failures";

/// For the fake, which is about to print `message`. If this fails, the message is only repeated.
pub(crate) fn note_shown(state: &StateDir, message: &str) {
    let _ = mark_of(message)
        .and_then(|mark| sys::append_privately(&state.file(FILE))?.write_all(mark.as_bytes()));
}

/// Whether the fake in `dir` has printed `message` on the stderr that this process has.
pub(crate) fn was_shown_here(dir: &Path, message: &str) -> bool {
    let marks = fs::read_to_string(StateDir::in_folder(dir).file(FILE)).unwrap_or_default();
    mark_of(message).is_ok_and(|mark| marks.contains(&mark))
}

fn mark_of(message: &str) -> io::Result<String> {
    let stderr = sys::identity_of(&io::stderr())?;
    Ok(format!("{:016x}\n", hash(&(stderr, message))))
}
