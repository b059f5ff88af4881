//! The list of known results: what each case gave when the list was written.

mod line;
mod pin;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use line::{Entry, Key, Line};
use pin::Pin;

use super::Case;
use crate::conform::report::CaseResult;
use crate::util::FileError;
use crate::util::file_error::read_text;

/// The top of a new file.
const HEADER: [&str; 2] = [
    "# Each case's status and failed checks. `conform --write-known-failing` brings them up to date.",
    "",
];

/// The lines of the file of `--known-failing`.
#[derive(Debug, Default)]
pub struct KnownFailing {
    lines: Vec<Line>,
}

impl KnownFailing {
    /// Fails on an id that is none of `cases`, so that a misspelt line excuses nothing silently.
    pub fn load(path: &Path, cases: &[Case]) -> Result<Self, FileError> {
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let mut list = KnownFailing::default();
        for (number, text) in (1..).zip(text.lines()) {
            let mistake = |cause: String| FileError::new(path.display(), Some(number), cause);
            let line = Line::parse(text, cases).map_err(|cause| mistake(cause.to_string()))?;
            if let Some(entry) = &line.entry
                && list.pin(&entry.key).is_some_and(|pin| *pin != entry.pin)
            {
                let id = &entry.key.id;
                return Err(mistake(format!("`{id}` is listed twice, in two ways")));
            }
            list.lines.push(line);
        }
        Ok(list)
    }

    /// Pins `results` in the file. Comments stay, and so do the lines of cases that did not run.
    pub fn write(path: &Path, cases: &[Case], results: &[CaseResult]) -> Result<Self> {
        let cannot_write = || format!("cannot write {}", path.display());
        let mut options = File::options();
        options.create(true).write(true).truncate(false);
        let mut file = options.open(path).with_context(cannot_write)?;
        // Shards may write to one file at once, so it is read again under a lock.
        crate::sys::lock_file(&file).with_context(cannot_write)?;
        let mut list = KnownFailing::load(path, cases)?;
        if list.lines.is_empty() {
            for text in HEADER {
                list.lines.push(Line::parse(text, cases)?);
            }
        }
        for result in results {
            if let Some(pin) = Pin::of(result) {
                list.set(Key::of(result), pin);
            }
        }
        let text: String = list
            .lines
            .iter()
            .flat_map(|line| [&line.text, "\n"])
            .collect();
        file.write_all(text.as_bytes())
            .and_then(|()| file.set_len(text.len() as u64))
            .with_context(cannot_write)?;
        Ok(list)
    }

    /// Excuses a failure that is listed, and fails a result that differs from its line.
    pub fn apply(&self, result: &mut CaseResult) {
        let mut key = Key::of(result);
        if let Some(pin) = self.pin(&key) {
            return pin.apply(result);
        }
        // A bare id stands for every version.
        key.version = None;
        if self.pin(&key) == Some(&Pin::AnyFailure) {
            Pin::AnyFailure.apply(result);
        }
    }

    /// The ids that are listed as failing or warning, on any version.
    pub fn failing_ids(&self) -> BTreeSet<&str> {
        let failures = self.entries().filter(|entry| entry.pin.is_failure());
        failures.map(|entry| entry.key.id.as_str()).collect()
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines.iter().filter_map(|line| line.entry.as_ref())
    }

    fn pin(&self, key: &Key) -> Option<&Pin> {
        let entry = self.entries().find(|entry| entry.key == *key)?;
        Some(&entry.pin)
    }

    fn set(&mut self, key: Key, pin: Pin) {
        if self.pin(&key).is_none() {
            let place = self.place_for(&key);
            let comment = String::new();
            return self
                .lines
                .insert(place, Line::of(Entry { key, pin, comment }));
        }
        for line in &mut self.lines {
            let is_outdated = |entry: &mut Entry| entry.key == key && entry.pin != pin;
            if let Some(mut entry) = line.entry.take_if(is_outdated) {
                entry.pin = pin.clone();
                *line = Line::of(entry);
            }
        }
    }

    /// Where a new line keeps the file sorted, and parts no line from the comment above it.
    fn place_for(&self, key: &Key) -> usize {
        let comes_before = |line: &Line| line.entry.as_ref().is_some_and(|own| own.key < *key);
        if let Some(before) = self.lines.iter().rposition(comes_before) {
            return before + 1;
        }
        match self.lines.iter().position(|line| line.entry.is_some()) {
            // That comment may be about the whole file or about its first line, so both stay put.
            Some(first @ 1..) if self.lines[first - 1].is_comment() => first + 1,
            Some(first) => first,
            None => self.lines.len(),
        }
    }
}
