//! Reads one cassette file entry by entry, and checks their order on the way.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::BufRead;

use super::batches::{Batches, finish_line};
use super::syntax::FileLine;
use super::{Entry, Frame, Header};
use crate::util::FileError;

/// Yields the entries of one file. It does not follow `base`: [`Opened`](super::Opened) does.
pub struct Reader {
    /// The first line.
    pub header: Header,
    name: String,
    batches: Batches,
    line: u64,
    ends_mid_line: bool,
    runs: BTreeMap<u32, bool>,
}

impl Reader {
    /// Reads the header. `name` is for messages.
    pub fn new(name: &str, mut input: impl BufRead + 'static) -> Result<Self, FileError> {
        let (mut bytes, mut line) = (Vec::new(), 0);
        let header = loop {
            bytes.clear();
            line += 1;
            match finish_line(&mut input, &mut bytes).map(|length| (length, FileLine::new(&bytes)))
            {
                Err(cause) => return Err(FileError::new(name, None, cause)),
                Ok((0, _)) => return Err(FileError::new(name, None, "the file is empty")),
                Ok((_, Some(first))) => break first.header(),
                Ok((_, None)) => {}
            }
        };
        let (header, unknown_keys) =
            header.map_err(|cause| FileError::new(name, Some(line), cause))?;
        Ok(Reader {
            header,
            name: name.into(),
            batches: Batches::new(input, line, unknown_keys),
            line,
            ends_mid_line: false,
            runs: BTreeMap::new(),
        })
    }

    /// The number of the line that was read last.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// An error at that line.
    pub fn error(&self, cause: impl Display) -> FileError {
        FileError::new(&self.name, Some(self.line), cause)
    }

    /// The runs so far, and whether each has exited.
    pub(crate) fn runs(&self) -> &BTreeMap<u32, bool> {
        &self.runs
    }

    /// Whether a half-written last line was left out.
    pub fn ends_mid_line(&self) -> bool {
        self.ends_mid_line
    }

    fn entry(&mut self) -> Result<Option<Entry>, FileError> {
        let next = self
            .batches
            .next()
            .map_err(|cause| FileError::new(&self.name, None, cause))?;
        let Some((line, entry)) = next else {
            return Ok(None);
        };
        self.line = line;
        match entry {
            Ok(entry) => match self.check_place(&entry) {
                Ok(()) => Ok(Some(entry)),
                Err(cause) => Err(self.error(cause)),
            },
            // A derived cassette is typed, not recorded: an unfinished line in it is a mistake.
            Err(flaw) if flaw.is_cut && self.header.base.is_none() => {
                self.ends_mid_line = true;
                Ok(None)
            }
            Err(flaw) => Err(self.error(flaw.cause)),
        }
    }

    fn check_place(&mut self, entry: &Entry) -> Result<(), String> {
        match (entry, self.header.base.is_some()) {
            (Entry::Fault(_), true) | (Entry::Cli(_) | Entry::Command(_), false) => Ok(()),
            (_, true) => Err("a derived cassette holds only `fault` lines".into()),
            (Entry::Fault(_), false) => {
                Err("a `fault` belongs in a derived cassette, with this one as its `base`".into())
            }
            (Entry::Frame { run, frame, .. }, false) => {
                match (
                    self.runs.insert(*run, matches!(frame, Frame::Exit(_))),
                    frame,
                ) {
                    (Some(_), Frame::Start(_)) => Err(format!("run {run} starts twice")),
                    (Some(true), _) => Err(format!("run {run} has already exited")),
                    (None, Frame::Start(_)) | (Some(false), _) => Ok(()),
                    (None, _) => Err(format!("run {run} has no `start` line before this one")),
                }
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.entry().transpose()
    }
}
