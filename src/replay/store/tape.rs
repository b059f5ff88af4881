//! The tape: the steps of all runs in the order of the cassettes, with their labels between them.
//!
//! Concurrent runs interleave, so each step names its run.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StateDir;
use super::index::Row;
use super::meta::{RunMeta, TurnMeta};
use crate::cassette::{Cassette, Opened};
use crate::protocol::args::Flags;
use crate::replay::compile::Compiler;

const HEAD_BYTES: usize = 21;

/// Runs are numbered from 1, so no player takes a label for a step.
const NO_RUN: u32 = 0;

/// What the player does with a step's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    /// Stdout that is not a line of JSON.
    Raw,
    Stderr,
    /// An event that needs no special care.
    Event,
    Init,
    /// An event that only `--include-partial-messages` shows.
    Partial,
    Assistant,
    User,
    /// The prompt, as `--replay-user-messages` shows it.
    Echo,
    State,
    Lifecycle,
    Result,
    /// The CLI's question to the host.
    Request,
    /// The CLI's answer to an interrupt.
    Interrupted,
    /// Holds the reply that the host gave.
    AwaitReply,
    AwaitInterrupt,
    /// Holds a further prompt that the same turn answers.
    AwaitPrompt,
    /// Holds the signal's name.
    AwaitSignal,
}

impl StepKind {
    #[rustfmt::skip]
    const ALL: [StepKind; 17] = {
        use StepKind::*;
        [Raw, Stderr, Event, Init, Partial, Assistant, User, Echo, State, Lifecycle, Result, Request, Interrupted,
         AwaitReply, AwaitInterrupt, AwaitPrompt, AwaitSignal]
    };
}

pub(crate) struct TapeWriter<W> {
    pub out: W,
    pub position: u64,
}

impl<W: Write> TapeWriter<W> {
    pub fn step(&mut self, run: u32, step: StepKind, ms: u64, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(&[step as u8])?;
        self.out.write_all(&run.to_le_bytes())?;
        self.out.write_all(&ms.to_le_bytes())?;
        self.out.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.position += (HEAD_BYTES + bytes.len()) as u64;
        self.out.write_all(bytes)
    }

    /// Writes a [`RunMeta`] or a [`TurnMeta`], and returns where.
    pub fn note(&mut self, note: &impl Serialize) -> io::Result<u64> {
        let position = self.position;
        self.step(NO_RUN, StepKind::Raw, 0, &serde_json::to_vec(note)?)
            .map(|()| position)
    }
}

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

/// A tape that is ready to play.
pub struct Tape {
    source: BufReader<Box<dyn Source>>,
    pub position: u64,
}

impl StateDir {
    pub fn tape(&self) -> io::Result<Tape> {
        File::open(self.file("tape")).map(Tape::new)
    }

    pub fn label(&self, row: &Row) -> io::Result<RunMeta> {
        self.tape()?.label(row)
    }
}

impl Tape {
    fn new(source: impl Source + 'static) -> Self {
        Tape {
            source: BufReader::with_capacity(1 << 16, Box::new(source)),
            position: 0,
        }
    }

    /// Compiles a built-in on the spot, for what the fake does of its own accord.
    pub fn builtin(name: &str) -> anyhow::Result<(RunMeta, Tape)> {
        let run = Cassette::read(Opened::builtin(name)?)?.runs.swap_remove(0);
        let label = RunMeta {
            name: name.into(),
            run: 1,
            any_call: true,
            ..RunMeta::default()
        };
        let mut compiler = Compiler::new(label, &run.start, &Flags::pinned(), false, 0);
        let mut tape = TapeWriter {
            out: Vec::new(),
            position: 0,
        };
        for (ms, frame) in run.frames {
            compiler.push(ms, frame, &mut tape)?;
        }
        Ok((
            compiler.finish(&mut tape)?.label,
            Tape::new(Cursor::new(tape.out)),
        ))
    }

    pub fn label(&mut self, row: &Row) -> io::Result<RunMeta> {
        self.note(row.label)
    }

    pub fn turn(&mut self, label: &RunMeta, number: u32) -> io::Result<TurnMeta> {
        self.note(
            *label
                .turns
                .get(number as usize)
                .ok_or(io::ErrorKind::InvalidData)?,
        )
    }

    fn note<T: DeserializeOwned>(&mut self, position: u64) -> io::Result<T> {
        let mut bytes = Vec::new();
        self.seek(position)?;
        self.read(NO_RUN, &mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub fn seek(&mut self, position: u64) -> io::Result<()> {
        self.source
            .seek_relative(position.wrapping_sub(self.position) as i64)?;
        self.position = position;
        Ok(())
    }

    /// Reads the next step into `bytes`, and returns its kind and time. Skips one of another run.
    pub fn read(&mut self, run: u32, bytes: &mut Vec<u8>) -> io::Result<Option<(StepKind, u64)>> {
        let (mut kind, mut owner, mut ms, mut length) = ([0], [0; 4], [0; 8], [0; 8]);
        for field in [&mut kind[..], &mut owner, &mut ms, &mut length] {
            self.source.read_exact(field)?;
        }
        let length = u64::from_le_bytes(length);
        self.position += HEAD_BYTES as u64;
        if u32::from_le_bytes(owner) != run {
            return self.seek(self.position + length).map(|()| None);
        }
        bytes.resize(length as usize, 0);
        self.source.read_exact(bytes)?;
        self.position += length;
        let step = StepKind::ALL
            .get(usize::from(kind[0]))
            .ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some((*step, u64::from_le_bytes(ms))))
    }
}
