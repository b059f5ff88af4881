//! Reads one cassette file entry by entry, and checks their order on the way.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{BufRead, Read};

use super::batches::{Batches, finish_line};
use super::effect::Budget;
use super::error::LineError;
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
    runs: BTreeMap<u32, RunState>,
    effects: Budget,
}

#[derive(Clone, Copy, PartialEq)]
enum RunState {
    Started,
    Exited,
}

impl Reader {
    /// Reads the header. `name` is for messages.
    pub fn new(name: &str, mut input: impl BufRead + 'static) -> Result<Self, FileError> {
        let mut bytes = Vec::new();
        let mut line = 0;
        let header = loop {
            bytes.clear();
            line += 1;
            let length = finish_line(&mut input, &mut bytes)
                .map_err(|cause| FileError::new(name, None, cause))?;
            if length == 0 {
                return Err(FileError::new(name, None, "the file is empty"));
            }
            if let Some(first) = FileLine::new(&bytes) {
                break first.header();
            }
        };
        let (header, unknown_keys) = header.map_err(|cause| {
            if is_capture(bytes.chain(&mut input)) {
                return FileError::new(name, Some(line), LineError::CliOutput);
            }
            FileError::new(name, Some(line), cause)
        })?;
        Ok(Reader {
            header,
            name: name.into(),
            batches: Batches::new(input, line, unknown_keys),
            line,
            ends_mid_line: false,
            runs: BTreeMap::new(),
            effects: Budget::default(),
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

    /// How many runs have started so far.
    pub(crate) fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// The numbers of the runs that have started and not exited.
    pub(crate) fn open_runs(&self) -> impl Iterator<Item = u32> {
        let open = self
            .runs
            .iter()
            .filter(|(_, state)| **state == RunState::Started);
        open.map(|(number, _)| *number)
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

    fn check_place(&mut self, entry: &Entry) -> Result<(), LineError> {
        let is_derived = self.header.base.is_some();
        match entry {
            Entry::Fault(_) if is_derived => Ok(()),
            _ if is_derived => Err(LineError::NotAFault),
            Entry::Fault(_) => Err(LineError::FaultInRecording),
            Entry::Cli(_) | Entry::Command(_) => Ok(()),
            Entry::Frame { run, frame, .. } => self.advance_run(*run, frame),
        }
    }

    fn advance_run(&mut self, run: u32, frame: &Frame) -> Result<(), LineError> {
        if let Frame::Effect(effect) = frame {
            if !self.header.effects {
                return Err(LineError::UnannouncedEffect);
            }
            self.effects.admit(effect)?;
        }
        let next = match frame {
            Frame::Exit(_) => RunState::Exited,
            _ => RunState::Started,
        };
        match (self.runs.insert(run, next), frame) {
            (None, Frame::Start(_)) => Ok(()),
            (Some(_), Frame::Start(_)) => Err(LineError::StartsTwice(run)),
            (None, _) => Err(LineError::BeforeStart(run)),
            (Some(RunState::Started), _) => Ok(()),
            (Some(RunState::Exited), _) => Err(LineError::AfterExit(run)),
        }
    }
}

/// Whether a file that has no header holds the CLI's events, however they were saved.
fn is_capture(file: impl Read) -> bool {
    let mut start = Vec::new();
    let _ = file.take(1 << 20).read_to_end(&mut start);
    // Without its zero bytes, UTF-16 reads as ASCII.
    start.retain(|byte| *byte != 0);
    let has = |key: &str| memchr::memmem::find(&start, key.as_bytes()).is_some();
    has(r#""session_id""#) && has(r#""subtype""#) && !has(r#""run":"#) && !has("claude_cassette")
}

impl Iterator for Reader {
    type Item = Result<Entry, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.entry().transpose()
    }
}
