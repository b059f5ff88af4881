//! A compiled run: its steps in order, and a label that says what is known about them.

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Deck;
use super::compile::Compiler;
use crate::cassette::{Cassette, Exit, Opened};
use crate::decode::Outcome;
use crate::fault::Fault;
use crate::invocation::{Flags, Format, Options};

/// What the player does with a step's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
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

impl Step {
    #[rustfmt::skip]
    const ALL: [Step; 17] = {
        use Step::*;
        [Raw, Stderr, Event, Init, Partial, Assistant, User, Echo, State, Lifecycle, Result, Request, Interrupted,
         AwaitReply, AwaitInterrupt, AwaitPrompt, AwaitSignal]
    };

    /// Writes the step, and returns its size on the tape.
    pub fn write(self, ms: u64, bytes: &[u8], out: &mut impl Write) -> io::Result<u64> {
        out.write_all(&[self as u8])?;
        out.write_all(&ms.to_le_bytes())?;
        out.write_all(&(bytes.len() as u64).to_le_bytes())?;
        out.write_all(bytes)?;
        Ok((HEAD + bytes.len()) as u64)
    }
}

const HEAD: usize = 17;

/// What is known about a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Label {
    /// The cassette's name and the run's number, for messages.
    pub name: String,
    pub any_call: bool,
    /// A question such as `auth status`, which is matched by these arguments and never used up.
    pub aside: Option<Vec<String>>,
    pub options: Options,
    pub format: Format,
    pub faults: Vec<Fault>,
    pub session_id: Option<String>,
    /// The session that it resumes, if it does.
    pub resumes: Option<String>,
    /// Whether that session began before the recording did.
    pub resumes_outside: bool,
    pub model: Option<String>,
    pub hook_ids: Options,
    pub has_states: bool,
    /// Whether the release reports on prompts that have a uuid.
    pub has_lifecycle: bool,
    /// Whether the CLI ended before it took any message.
    pub fails_at_start: bool,
    pub turns: Vec<Turn>,
    pub answers: Vec<Answer>,
}

/// From a prompt to the next one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Turn {
    pub steps: Range<u64>,
    /// The first prompt. `None` if the run had none.
    pub prompt: Option<String>,
    pub prompt_ms: u64,
    pub prompt_uuid: Option<String>,
    /// Prompts that came while the turn ran, and got no result of their own.
    pub absorbs: Vec<String>,
    /// The steps of the content block that holds the answer.
    pub answer: Option<Range<u64>>,
    pub outcome: Option<Outcome>,
    pub structured: Option<String>,
    pub has_echo: bool,
    pub interrupts: u32,
    /// The running totals that this turn's went on from.
    pub totals_before: Option<String>,
    pub end: End,
}

/// What follows a turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum End {
    /// The CLI takes more input, and ends this way when there is none.
    Idle(Exit),
    /// The CLI ends by itself.
    Exit(Exit),
    /// The recording stops here.
    Cut,
}

impl Default for End {
    fn default() -> Self {
        End::Idle(Exit::Code(0))
    }
}

/// What the CLI sent in answer to a request of the host's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub request: String,
    pub lines: Vec<String>,
}

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

/// A run that is ready to play.
pub struct Tape {
    source: Box<dyn Source>,
    pub position: u64,
}

impl Deck {
    pub fn label(&self, run: u32) -> io::Result<Label> {
        Ok(serde_json::from_slice(&fs::read(self.file(format!("{run}.label")))?)?)
    }

    pub fn tape(&self, run: u32) -> io::Result<Tape> {
        let file = File::open(self.file(format!("{run}.tape")))?;
        Ok(Tape { source: Box::new(BufReader::with_capacity(1 << 16, file)), position: 0 })
    }
}

impl Tape {
    /// Compiles a built-in on the spot, for what the fake does of its own accord.
    pub fn builtin(name: &str) -> anyhow::Result<(Label, Tape)> {
        let run = Cassette::read(Opened::builtin(name)?)?.runs.swap_remove(0);
        let label = Label { name: name.into(), any_call: true, ..Label::default() };
        let mut compiler = Compiler::new(label, &run.start, &Flags::pinned(), Vec::new());
        for (ms, frame) in run.frames {
            compiler.push(ms, frame)?;
        }
        let (label, steps, _) = compiler.finish()?;
        Ok((label, Tape { source: Box::new(Cursor::new(steps)), position: 0 }))
    }

    pub fn seek(&mut self, position: u64) -> io::Result<()> {
        if position != self.position {
            self.position = self.source.seek(SeekFrom::Start(position))?;
        }
        Ok(())
    }

    /// Reads the next step's bytes into `bytes`, and returns its kind and time.
    pub fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<(Step, u64)> {
        let (mut kind, mut ms, mut length) = ([0], [0; 8], [0; 8]);
        for field in [&mut kind[..], &mut ms, &mut length] {
            self.source.read_exact(field)?;
        }
        bytes.resize(u64::from_le_bytes(length) as usize, 0);
        self.source.read_exact(bytes)?;
        self.position += (HEAD + bytes.len()) as u64;
        let step = Step::ALL.get(usize::from(kind[0])).ok_or(io::ErrorKind::InvalidData)?;
        Ok((*step, u64::from_le_bytes(ms)))
    }
}
