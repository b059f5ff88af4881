//! The files of a session's transcript, and their mirror on stdout.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::protocol::messages::{to_json, to_line, to_raw};
use crate::replay::transcript::rows::{AgentMeta, Mirror};
use crate::replay::transcript::{Sink, location};
use crate::sys;

/// The rows are written whenever the fake waits, and at least once in this many bytes of events.
/// Smaller writes cost the kernel twice the time.
pub(super) const FLUSH_AFTER_BYTES: usize = 256 << 10;

/// The rows of those events fit, and so take one write.
const BUFFER_BYTES: usize = 2 * FLUSH_AFTER_BYTES;

/// Like the real CLI, the fake goes on when it cannot write a transcript.
#[derive(Default)]
pub(super) struct TranscriptFiles {
    /// The session's own file.
    path: PathBuf,
    is_on_disk: bool,
    /// The open files, by the id of their subagent.
    open: BTreeMap<Option<String>, BufWriter<File>>,
    /// The rows that the host has not been sent, if it asks for them.
    mirror: Option<Vec<(PathBuf, Vec<Box<RawValue>>)>>,
}

impl TranscriptFiles {
    pub fn new(is_on_disk: bool, is_mirrored: bool) -> Self {
        TranscriptFiles {
            is_on_disk,
            mirror: is_mirrored.then(Vec::new),
            ..TranscriptFiles::default()
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn are_wanted(&self) -> bool {
        self.is_on_disk || self.mirror.is_some()
    }

    /// Goes on in the session whose file is `path`.
    pub fn move_to(&mut self, path: PathBuf) {
        self.open.clear();
        self.path = path;
    }

    /// Ends a line that a killed writer has left unfinished.
    pub fn end_line(&mut self) {
        if let Some(file) = self.file(None) {
            let _ = file.write_all(b"\n");
        }
    }

    /// Writes the rows so far, and returns their `transcript_mirror` events.
    pub fn flush(&mut self) -> String {
        // A session may have more subagents than a process may have files.
        self.open.retain(|agent_id, _| agent_id.is_none());
        for file in self.open.values_mut() {
            let _ = file.flush();
        }
        let mut events = String::new();
        for (path, entries) in self.mirror.iter_mut().flat_map(std::mem::take) {
            events += &to_line(&Mirror {
                file_path: &path.to_string_lossy(),
                entries: &entries,
            });
        }
        events
    }

    fn path_of(&self, agent_id: Option<&str>) -> PathBuf {
        match agent_id {
            Some(id) => location::subagent_file(&self.path, id),
            None => self.path.clone(),
        }
    }

    fn file(&mut self, agent_id: Option<&str>) -> Option<&mut BufWriter<File>> {
        let key = agent_id.map(String::from);
        if self.is_on_disk && !self.open.contains_key(&key) {
            let file = in_its_folder(&self.path_of(agent_id), sys::append_privately).ok()?;
            let file = BufWriter::with_capacity(BUFFER_BYTES, file);
            self.open.insert(key.clone(), file);
        }
        self.open.get_mut(&key)
    }

    fn add_to_mirror(&mut self, agent_id: Option<&str>, entry: &impl Serialize) {
        if self.mirror.is_none() {
            return;
        }
        let path = self.path_of(agent_id);
        let batches = self.mirror.get_or_insert_default();
        match batches.last_mut() {
            Some((last, entries)) if *last == path => entries.push(to_raw(entry)),
            _ => batches.push((path, vec![to_raw(entry)])),
        }
    }
}

impl Sink for TranscriptFiles {
    fn row(&mut self, agent_id: Option<&str>, row: &impl Serialize) {
        if let Some(file) = self.file(agent_id) {
            let _ = serde_json::to_writer(&mut *file, row);
            let _ = file.write_all(b"\n");
        }
        self.add_to_mirror(agent_id, row);
    }

    fn agent_meta(&mut self, agent_id: &str, meta: &AgentMeta) {
        if self.is_on_disk {
            let path = self.path_of(Some(agent_id)).with_extension("meta.json");
            let _ = in_its_folder(&path, |path| fs::write(path, to_json(meta)));
        }
        self.add_to_mirror(Some(agent_id), &meta.as_entry());
    }
}

/// Runs `create`, and makes the file's folder only if that turns out to be missing.
fn in_its_folder<T>(path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    create(path).or_else(|_| {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        create(path)
    })
}
