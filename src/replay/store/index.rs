//! The table of turns, and which of them have been played.
//!
//! A turn is claimed by one write of one byte under a file lock. The kernel drops the lock with
//! its holder, so a killed fake leaves neither a stuck lock nor half a claim.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};

use super::StateDir;
use crate::protocol::args::Format;
use crate::sys;

const ROW_BYTES: usize = 49;
const PLAYED_AT: usize = 40;
const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::JsonVerbose,
    Format::Stream,
    Format::StreamWithDeltas,
];

/// One turn of one run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Row {
    /// The [`hash`] of the options, or of an aside's arguments.
    pub options: u64,
    /// The [`hash`] of the run's prompts up to this one.
    pub prompts: u64,
    /// The [`hash`] of the session that the run resumes.
    pub resumes: u64,
    /// Where the run's label is on the tape.
    pub label: u64,
    pub run: u32,
    pub turn: u32,
    pub played: bool,
    pub format: Format,
    pub any_call: bool,
    /// It need not be played.
    pub optional: bool,
    pub fails_at_start: bool,
    pub resumes_outside: bool,
    /// Its call holds placeholders or lenient fields, so that a live call may match without the same hashes.
    pub redacted: bool,
    pub aside: bool,
    /// Its release goes on from the totals of a session that it resumes.
    pub carries_totals: bool,
}

/// The same in every process of one build, which is all that a deck needs.
pub fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The [`hash`] of a run's prompts, from that of the earlier ones.
pub fn chain(earlier: u64, prompt: &str) -> u64 {
    hash(&(earlier, prompt))
}

impl Row {
    pub fn to_bytes(self) -> Vec<u8> {
        let words = [
            self.options,
            self.prompts,
            self.resumes,
            self.label,
            u64::from(self.run) << 32 | u64::from(self.turn),
        ];
        let marks = [
            self.any_call,
            self.optional,
            self.fails_at_start,
            self.resumes_outside,
            self.redacted,
            self.aside,
            self.carries_totals,
        ];
        let tail = [self.played.into(), self.format as u8]
            .into_iter()
            .chain(marks.map(u8::from));
        words
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .chain(tail)
            .collect()
    }

    fn from_bytes(bytes: &[u8; ROW_BYTES]) -> Self {
        let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let mark = |at: usize| bytes[PLAYED_AT + at] != 0;
        Row {
            options: word(0),
            prompts: word(1),
            resumes: word(2),
            label: word(3),
            run: (word(4) >> 32) as u32,
            turn: word(4) as u32,
            played: mark(0),
            format: FORMATS
                .get(usize::from(bytes[PLAYED_AT + 1]))
                .copied()
                .unwrap_or_default(),
            any_call: mark(2),
            optional: mark(3),
            fails_at_start: mark(4),
            resumes_outside: mark(5),
            redacted: mark(6),
            aside: mark(7),
            carries_totals: mark(8),
        }
    }
}

/// The table or a part of it, locked until this is dropped.
pub struct Index {
    file: File,
    first: usize,
    bytes: Vec<u8>,
}

impl StateDir {
    pub fn index(&self) -> io::Result<Index> {
        let mut index = self.locked_index(0)?;
        index.file.read_to_end(&mut index.bytes)?;
        Ok(index)
    }

    /// The one row at `position`.
    pub fn index_at(&self, position: usize) -> io::Result<Index> {
        let mut index = Index {
            bytes: vec![0; ROW_BYTES],
            ..self.locked_index(position)?
        };
        sys::read_at(&index.file, &mut index.bytes, (position * ROW_BYTES) as u64)?;
        Ok(index)
    }

    fn locked_index(&self, first: usize) -> io::Result<Index> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(self.file("index"))?;
        file.lock()?;
        Ok(Index {
            file,
            first,
            bytes: Vec::new(),
        })
    }
}

impl Index {
    /// The rows in the order of play, with their positions.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = (usize, Row)> + Clone {
        let rows = self.bytes.as_chunks().0.iter().enumerate();
        rows.map(|(offset, bytes)| (self.first + offset, Row::from_bytes(bytes)))
    }

    pub fn claim(self, position: usize) -> io::Result<()> {
        sys::write_at(&self.file, &[1], (position * ROW_BYTES + PLAYED_AT) as u64)
    }
}
