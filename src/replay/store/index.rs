//! The table of turns, and which of them have been played.
//!
//! A turn is claimed by one write of one byte under a file lock. The kernel drops the lock with
//! its holder, so a killed fake leaves neither a stuck lock nor half a claim.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};

use super::{RunKind, StateDir, StrategyKind};
use crate::protocol::args::Format;
use crate::sys;

const ROW_BYTES: usize = 48;

/// Where [`Row::played`] is in a row's bytes.
const PLAYED_AT: usize = 0;

/// One turn of one run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Row {
    /// The [`hash`] of the options, or of a subcommand's arguments.
    pub options: u64,
    /// The [`hash`] of the run's prompts up to this one.
    pub prompts: u64,
    /// The [`hash`] of the session that the run resumes.
    pub resumes: u64,
    /// Where the run's [`RunMeta`](super::RunMeta) is on the tape.
    pub meta_position: u64,
    pub run: u32,
    pub turn: u32,
    pub played: bool,
    pub format: Format,
    pub strategy: StrategyKind,
    pub kind: RunKind,
    /// It need not be played.
    pub optional: bool,
    /// It resumes a session that began before the recording did.
    pub resumes_outside: bool,
    /// Its call holds placeholders, masks or lenient fields, so that a live call may match without
    /// the same hashes.
    pub redacted: bool,

    /// Its release goes on from the totals of a session that it resumes.
    pub carries_totals: bool,
}

/// A hash that is the same in every process of one build. No other build reads the index.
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
    /// The fields are in the order in which `from_bytes` reads them.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(ROW_BYTES);
        bytes.push(self.played.into());
        bytes.extend(self.options.to_le_bytes());
        bytes.extend(self.prompts.to_le_bytes());
        bytes.extend(self.resumes.to_le_bytes());
        bytes.extend(self.meta_position.to_le_bytes());
        bytes.extend(self.run.to_le_bytes());
        bytes.extend(self.turn.to_le_bytes());
        bytes.push(self.format as u8);
        bytes.push(self.strategy as u8);
        bytes.push(self.kind as u8);
        bytes.push(self.optional.into());
        bytes.push(self.resumes_outside.into());
        bytes.push(self.redacted.into());
        bytes.push(self.carries_totals.into());
        debug_assert_eq!(bytes.len(), ROW_BYTES);
        bytes
    }

    fn from_bytes(bytes: &[u8; ROW_BYTES]) -> Self {
        let mut fields = Fields(bytes);
        Row {
            played: fields.flag(),
            options: u64::from_le_bytes(fields.take()),
            prompts: u64::from_le_bytes(fields.take()),
            resumes: u64::from_le_bytes(fields.take()),
            meta_position: u64::from_le_bytes(fields.take()),
            run: u32::from_le_bytes(fields.take()),
            turn: u32::from_le_bytes(fields.take()),
            format: Format::from_repr(fields.byte()).unwrap_or_default(),
            strategy: StrategyKind::from_repr(fields.byte()).unwrap_or_default(),
            kind: RunKind::from_repr(fields.byte()).unwrap_or_default(),
            optional: fields.flag(),
            resumes_outside: fields.flag(),
            redacted: fields.flag(),
            carries_totals: fields.flag(),
        }
    }
}

/// The bytes of a row that have not been read yet.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (field, rest) = self
            .0
            .split_first_chunk()
            .expect("ROW_BYTES covers every field");
        self.0 = rest;
        *field
    }

    fn byte(&mut self) -> u8 {
        u8::from_le_bytes(self.take())
    }

    fn flag(&mut self) -> bool {
        self.byte() != 0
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
