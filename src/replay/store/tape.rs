//! The tape: the steps of all runs in the order of the cassettes, with each [`RunMeta`] and
//! [`TurnMeta`] between them.
//!
//! Concurrent runs interleave, so each step names its run.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StateDir;
use super::index::Row;
use super::meta::{RunMeta, TurnMeta};
use crate::cassette::Mask;

const HEAD_BYTES: usize = 21;

/// Runs are numbered from 1, so no player takes their meta for a step.
const NO_RUN: u32 = 0;

/// What the player does with a step's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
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
    /// A change to the working folder, as JSON.
    Effect,
    /// Holds the reply that the host gave.
    AwaitReply,
    AwaitInterrupt,
    /// Holds a further prompt that the same turn answers.
    AwaitPrompt,
    /// Holds the signal's name.
    AwaitSignal,
}

impl StepKind {
    /// Whether the step stands for something that the host did.
    pub fn is_wait(self) -> bool {
        use StepKind::{AwaitInterrupt, AwaitPrompt, AwaitReply, AwaitSignal};
        matches!(
            self,
            AwaitReply | AwaitInterrupt | AwaitPrompt | AwaitSignal
        )
    }
}

/// One step, as it is read from a tape.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub kind: StepKind,
    /// When it was recorded, in milliseconds since the start of its run.
    pub ms: u64,
    /// Where it is on the tape.
    pub position: u64,
    pub bytes: &'a [u8],
}

/// What the matcher looks up. A part that cannot be read matches nothing.
pub trait Recordings {
    fn run(&mut self, row: &Row) -> Option<RunMeta>;
    /// The first prompt of one of the run's turns.
    fn prompt(&mut self, run: &RunMeta, turn: u32) -> Option<String>;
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

/// A file, or bytes in memory.
pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

/// A tape that is ready to play.
pub struct Tape {
    source: BufReader<Box<dyn Source>>,
    position: u64,
}

/// The fields before a step's bytes.
struct Head {
    kind: StepKind,
    run: u32,
    ms: u64,
    length: u64,
}

impl StateDir {
    pub fn tape(&self) -> io::Result<Tape> {
        File::open(self.file("tape")).map(Tape::new)
    }
}

impl Tape {
    pub fn new(source: impl Source + 'static) -> Self {
        Tape {
            source: BufReader::with_capacity(1 << 16, Box::new(source)),
            position: 0,
        }
    }

    pub fn run_meta(&mut self, row: &Row) -> io::Result<RunMeta> {
        self.note(row.meta_position)
    }

    pub fn turn_meta(&mut self, run: &RunMeta, number: u32) -> io::Result<TurnMeta> {
        let position = run.turns.get(number as usize);
        self.note(*position.ok_or(io::ErrorKind::InvalidData)?)
    }

    /// The steps of one turn.
    pub fn steps(&mut self, run: &RunMeta, turn: &TurnMeta) -> io::Result<Steps<'_>> {
        self.seek(turn.steps.start)?;
        Ok(Steps {
            tape: self,
            run: run.number,
            end: turn.steps.end,
            bytes: Vec::new(),
        })
    }

    fn note<T: DeserializeOwned>(&mut self, position: u64) -> io::Result<T> {
        self.seek(position)?;
        let head = self.read_head()?;
        let mut bytes = Vec::new();
        self.read_bytes(&head, &mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    fn seek(&mut self, position: u64) -> io::Result<()> {
        self.source
            .seek_relative(position.wrapping_sub(self.position) as i64)?;
        self.position = position;
        Ok(())
    }

    fn read_head(&mut self) -> io::Result<Head> {
        let (mut kind, mut run, mut ms, mut length) = ([0], [0; 4], [0; 8], [0; 8]);
        for field in [&mut kind[..], &mut run, &mut ms, &mut length] {
            self.source.read_exact(field)?;
        }
        self.position += HEAD_BYTES as u64;
        Ok(Head {
            kind: StepKind::from_repr(kind[0]).ok_or(io::ErrorKind::InvalidData)?,
            run: u32::from_le_bytes(run),
            ms: u64::from_le_bytes(ms),
            length: u64::from_le_bytes(length),
        })
    }

    fn read_bytes(&mut self, head: &Head, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize(head.length as usize, 0);
        self.position += head.length;
        self.source.read_exact(bytes)
    }
}

impl Recordings for Tape {
    fn run(&mut self, row: &Row) -> Option<RunMeta> {
        self.run_meta(row).ok()
    }

    fn prompt(&mut self, run: &RunMeta, turn: u32) -> Option<String> {
        self.turn_meta(run, turn).ok()?.prompt
    }
}

/// Reads the steps of one turn into one buffer, so it is no `Iterator`.
pub struct Steps<'a> {
    tape: &'a mut Tape,
    run: u32,
    end: u64,
    bytes: Vec<u8>,
}

impl Steps<'_> {
    pub fn next(&mut self) -> io::Result<Option<Step<'_>>> {
        while self.tape.position < self.end {
            let position = self.tape.position;
            let head = self.tape.read_head()?;
            if head.run != self.run {
                self.tape.seek(self.tape.position + head.length)?;
                continue;
            }
            self.tape.read_bytes(&head, &mut self.bytes)?;
            return Ok(Some(Step {
                kind: head.kind,
                ms: head.ms,
                position,
                bytes: &self.bytes,
            }));
        }
        Ok(None)
    }
}

impl StateDir {
    /// The masks of all runs, which include those in their cassettes' headers.
    pub fn masks_of_runs(&self) -> io::Result<Vec<Mask>> {
        let mut masks = Vec::new();
        let mut tape = self.tape()?;
        for (_, row) in self.index()?.rows().filter(|(_, row)| row.turn == 0) {
            for mask in tape.run_meta(&row)?.masks {
                if !masks.contains(&mask) {
                    masks.push(mask);
                }
            }
        }
        Ok(masks)
    }
}
