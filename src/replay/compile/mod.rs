//! Turns a recorded run into a tape: each frame goes behind its cause.
//!
//! What the fake computes from the live call is left out: the answers to the host's requests, the
//! MCP handshake, and the wait on stdin.

mod build;
mod from_cli;
mod from_host;
mod in_memory;
mod input;
mod sessions;

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, Write};

pub(super) use build::compile;
pub(crate) use in_memory::{builtin, for_editing};
pub use input::CassetteInput;

use crate::cassette::{Frame, Start, Stream};
use crate::decode;
use crate::decode::{Decoder, Ending, Json, Outcome};
use crate::protocol::args::{Args, Flags, Options, Request};
use crate::protocol::{SILENT_STDIN_WARNING, args, environment};
use crate::redact::placeholder;
use crate::replay::store::index::{Row, chain};
use crate::replay::store::meta::{End, Handshake, RunMeta, TurnMeta};
use crate::replay::store::tape::{StepKind, TapeWriter};
use crate::sys::Exit;

/// A run whose steps and turns are on the tape.
pub(crate) struct Compiled {
    pub label: RunMeta,
    /// One for each turn, with only what depends on the prompts.
    pub rows: Vec<Row>,
    pub first_prompt_ms: u64,
    /// The last running totals.
    pub totals: Option<String>,
}

pub(crate) struct Compiler {
    label: RunMeta,
    rows: Vec<Row>,
    ignores_prompts: bool,
    call: Args,
    variables: Options,
    first_prompt_ms: u64,
    decoder: Decoder,
    session: from_cli::Session,
    stdin_text: Vec<u8>,
    stderr: String,
    /// The stdout of a text or json recording, with its time, if it is to be played as events.
    closing_text: Option<(u64, Vec<u8>)>,
    initialize: Option<String>,
    /// Prompts that no turn has taken yet.
    prompts: VecDeque<Prompt>,
    /// The host's requests that have no answer yet, by id.
    asked: HashMap<String, String>,
    /// The CLI's requests that the tape will wait for.
    awaited: HashSet<String>,
    turn: TurnMeta,
    /// Whether the turn has a prompt, and whether it has had a result.
    prompted: bool,
    answered: bool,
    block_start: Option<u64>,
    totals: Option<String>,
    spoke: bool,
    stdin_closed: bool,
    signalled: bool,
    exit: Option<Exit>,
}

struct Prompt {
    text: String,
    uuid: Option<String>,
    ms: u64,
    /// Whether it came while a turn ran. The CLI merges such prompts into one turn.
    queued: bool,
}

impl Compiler {
    /// `position` is where the tape stands.
    pub fn new(
        mut label: RunMeta,
        start: &Start,
        flags: &Flags<'_>,
        ignores_prompts: bool,
        position: u64,
    ) -> Self {
        let call = match args::parse(flags, &start.argv) {
            Ok(Request::Turns(call)) => call,
            _ => {
                label.aside = (!label.any_call).then(|| start.argv.clone());
                Args::default()
            }
        };
        label.format = call.format();
        label.resumes = call.resumes().map(str::to_owned);
        label.session_id = call
            .value("--session-id")
            .or(call.value("--resume"))
            .filter(|id| crate::util::uuid::is_uuid(id))
            .map(str::to_owned);
        Compiler {
            label,
            rows: Vec::new(),
            ignores_prompts,
            call,
            variables: environment::compared(&start.env).collect(),
            first_prompt_ms: 0,
            session: from_cli::Session::First,
            decoder: Decoder::new(decode::Options::default()),
            stdin_text: Vec::new(),
            stderr: String::new(),
            closing_text: None,
            initialize: None,
            prompts: VecDeque::new(),
            asked: HashMap::new(),
            awaited: HashSet::new(),
            turn: TurnMeta {
                steps: position..position,
                ..TurnMeta::default()
            },
            prompted: false,
            answered: false,
            block_start: None,
            totals: None,
            spoke: false,
            stdin_closed: false,
            signalled: false,
            exit: None,
        }
    }

    /// Puts the events behind a text or json recording on the tape in place of its bytes, so that
    /// faults and a new answer can change them.
    pub fn allow_edits(&mut self) {
        if !self.label.format.is_stream() && self.label.aside.is_none() {
            self.closing_text = Some((0, Vec::new()));
        }
    }

    pub fn push(
        &mut self,
        ms: u64,
        frame: Frame,
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        match frame {
            Frame::Data(Stream::Stdin, bytes) if self.call.streams_input() => {
                return self.host_line(ms, &bytes, tape);
            }
            Frame::Data(Stream::Stdin, bytes) => self.stdin_text.extend(bytes),
            Frame::Data(Stream::Stdout, bytes) => match &mut self.closing_text {
                Some((printed_ms, text)) => {
                    *printed_ms = ms;
                    text.extend(bytes);
                }
                None => return self.cli_line(ms, &bytes, tape),
            },
            Frame::Data(Stream::Stderr, bytes) if !self.is_front_warning(&bytes) => {
                if self.stderr.len() < 1 << 16 {
                    self.stderr.push_str(&String::from_utf8_lossy(&bytes));
                }
                return tape.step(self.label.number, StepKind::Stderr, ms, &bytes);
            }
            Frame::Eof => self.stdin_closed = true,
            Frame::Signal(name) => {
                self.write_closing_text(tape)?;
                // After the result, a signal is only the host cleaning up.
                if !std::mem::replace(&mut self.signalled, true) && !self.answered {
                    return tape.step(
                        self.label.number,
                        StepKind::AwaitSignal,
                        ms,
                        name.as_bytes(),
                    );
                }
            }
            Frame::Exit(exit) => self.exit = Some(exit),
            Frame::Start(_) | Frame::Data(..) => {}
        }
        Ok(())
    }

    fn is_front_warning(&self, line: &[u8]) -> bool {
        line == SILENT_STDIN_WARNING.as_bytes()
            || self
                .call
                .warning()
                .is_some_and(|warning| line == warning.as_bytes())
    }

    /// Starts a new turn if the last one is over and a prompt is waiting.
    fn open_turn(&mut self, tape: &mut TapeWriter<impl Write>) -> io::Result<()> {
        if self.prompted && !self.answered {
            return Ok(());
        }
        let Some(prompt) = self.prompts.pop_front() else {
            return Ok(());
        };
        if self.prompted {
            self.turn.next_prompt_ms = Some(prompt.ms);
            self.close_turn(tape)?;
        } else {
            self.first_prompt_ms = prompt.ms;
        }
        (self.turn.prompt, self.turn.prompt_uuid, self.turn.prompt_ms) =
            (Some(prompt.text), prompt.uuid, prompt.ms);
        (self.prompted, self.answered) = (true, false);
        while let Some(merged) = self.prompts.pop_front_if(|_| prompt.queued) {
            tape.step(
                self.label.number,
                StepKind::AwaitPrompt,
                merged.ms,
                merged.text.as_bytes(),
            )?;
        }
        Ok(())
    }

    fn close_turn(&mut self, tape: &mut TapeWriter<impl Write>) -> io::Result<()> {
        let mut row = self.rows.last().map_or_else(Row::default, |last| Row {
            turn: last.turn + 1,
            ..*last
        });
        if let Some(prompt) = &mut self.turn.prompt {
            if self.ignores_prompts {
                prompt.clear();
            }
            row.prompts = chain(row.prompts, prompt);
            row.redacted |= prompt.contains(placeholder::PREFIX);
        }
        self.rows.push(Row {
            optional: self.turn.prompt.is_none(),
            ..row
        });
        self.turn.steps.end = tape.position;
        self.label.turns.push(tape.note(&self.turn)?);
        self.turn = TurnMeta {
            totals_before: self.totals.clone(),
            ..TurnMeta::default()
        };
        self.turn.steps.start = tape.position;
        Ok(())
    }

    pub fn finish(mut self, tape: &mut TapeWriter<impl Write>) -> io::Result<Compiled> {
        self.write_closing_text(tape)?;
        if !self.call.streams_input() {
            self.turn.prompt = Some(
                self.call
                    .text_prompt(String::from_utf8_lossy(&self.stdin_text).into())
                    .trim()
                    .into(),
            );
        } else if self.spoke && !self.prompted {
            self.open_turn(tape)?;
        }
        self.turn.absorbs = self.prompts.drain(..).map(|prompt| prompt.text).collect();
        if self.turn.outcome.is_none() && !self.spoke {
            let ending = Ending {
                exit_code: None,
                stderr: &self.stderr,
            };
            self.turn.outcome = decode::verdicts(b"", decode::Options::default(), &ending)
                .first()
                .map(|verdict| verdict.outcome);
        }
        let failed = self
            .exit
            .as_ref()
            .is_some_and(|exit| *exit != Exit::Code(0));
        self.label.was_signalled = self.signalled;
        self.label.fails_at_start = !self.spoke && !self.signalled && failed;
        let left_by_itself = self.call.streams_input() && !self.stdin_closed && !self.signalled;
        self.turn.end = match self.exit.take() {
            None if !self.answered => None,
            Some(exit) if !self.answered || left_by_itself || self.label.fails_at_start => {
                Some(End::Exit(exit))
            }
            Some(exit) if !self.signalled || self.turn.outcome == Some(Outcome::Interrupted) => {
                Some(End::Idle(exit))
            }
            _ => self.turn.end,
        };
        self.close_turn(tape)?;
        self.label.options = self
            .call
            .options(self.initialize.as_deref().and_then(Json::parse));
        self.label.options.extend(self.variables);
        self.label.handshake = match self.initialize {
            Some(_) => Handshake::Recorded,
            None if self.call.streams_input() => Handshake::Missing,
            None => Handshake::Impossible,
        };
        Ok(Compiled {
            first_prompt_ms: self.first_prompt_ms,
            label: self.label,
            rows: self.rows,
            totals: self.totals,
        })
    }
}
