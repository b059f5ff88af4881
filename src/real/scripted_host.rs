//! A scripted host: takes a list of steps with a CLI, real or fake, and records all that happens.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, Command};
use std::str::FromStr;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cassette::{Frame, Run, Start, Stream};
use crate::decode::Json;
use crate::fault::Selector;
use crate::protocol::messages;
use crate::sys::{ProcessTree, Signal};
use crate::util::splice::{self, Splice};

/// One thing that the host does. Stdin is closed after the last, unless that is [`HostStep::Hold`].
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum HostStep {
    /// `write TEXT`, `send LINE`, `prompt TEXT`, or `request JSON`.
    Write(String),
    /// `await EVENT`, as a fault selects it: the next one, or with `#N` the Nth of the whole run.
    /// An exit ends the wait too.
    Await(Selector),
    /// `reply JSON`: answers the request that was awaited last.
    Reply(String),
    /// Waits for the CLI's Nth request, and sends this line with that request's id.
    Answer(usize, String),
    /// `close`: closes stdin.
    Close,
    /// `signal NAME`.
    Signal(Signal),
    /// `hold`: leaves stdin open until the process ends.
    Hold,
}

impl FromStr for HostStep {
    type Err = NotAStep;

    fn from_str(written: &str) -> Result<Self, NotAStep> {
        let (verb, rest) = written.split_once(' ').unwrap_or((written, ""));
        let parsed = match verb {
            "write" => Some(HostStep::Write(rest.into())),
            "send" => Some(HostStep::Write(format!("{rest}\n"))),
            "prompt" => Some(HostStep::Write(prompt_line(rest))),
            "request" => request_line(rest).map(HostStep::Write),
            "await" => Selector::parse(rest).map(HostStep::Await),
            "reply" if Json::parse(rest).is_some() => Some(HostStep::Reply(rest.into())),
            "signal" => Signal::from_name(rest).map(HostStep::Signal),
            "close" => Some(HostStep::Close),
            "hold" => Some(HostStep::Hold),
            _ => None,
        };
        parsed.ok_or_else(|| NotAStep(written.into()))
    }
}

/// Text that is not a [`HostStep`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a step of a host")]
pub struct NotAStep(String);

fn prompt_line(text: &str) -> String {
    // The built-ins are recorded with the shortest prompt that the CLI takes.
    splice::remove(&messages::prompt(&text), "parent_tool_use_id")
}

/// The id that the step `request` gives to a request of this subtype.
pub fn request_id(subtype: &str) -> String {
    format!("req_{subtype}")
}

fn request_line(json: &str) -> Option<String> {
    let subtype = Json::parse(json)?.text_at("subtype")?;
    Some(messages::request(&request_id(&subtype), &raw(json)))
}

/// `json` as it stands, or null if it is not JSON.
fn raw(json: &str) -> &RawValue {
    serde_json::from_str(json).unwrap_or(RawValue::NULL)
}

impl TryFrom<String> for HostStep {
    type Error = NotAStep;

    fn try_from(written: String) -> Result<Self, NotAStep> {
        written.parse()
    }
}

/// Runs `command` with a host that takes `steps`. Past `limit` its process group is killed, and the error is [`Overran`].
pub fn run_with_host(command: &mut Command, steps: &[HostStep], limit: Duration) -> Result<Run> {
    let (mut tree, (stdin, stdout, stderr)) = ProcessTree::spawn(command)
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (sender, lines) = mpsc::channel();
    read_lines(stdout, Stream::Stdout, sender.clone());
    read_lines(stderr, Stream::Stderr, sender);
    let argv = command
        .get_args()
        .map(|arg| arg.to_string_lossy().into())
        .collect();
    let run = Run {
        start: Start {
            argv,
            ..Start::default()
        },
        frames: Vec::new(),
    };
    let mut host = ScriptedHost {
        run,
        lines,
        started: Instant::now(),
        limit,
        last_request: String::new(),
    };
    let finished = host.take_steps(&tree, stdin, steps);
    if finished.is_err() {
        tree.signal(Signal::KILL);
    }
    host.record(Frame::Exit(tree.wait()?));
    if finished.is_ok() {
        Ok(host.run)
    } else {
        Err(Overran(host.run).into())
    }
}

/// The CLI was still running at its limit. This holds the run so far.
#[derive(Debug, thiserror::Error)]
#[error("the CLI did not end in time")]
pub struct Overran(pub Run);

fn read_lines(pipe: impl Read + Send + 'static, stream: Stream, sender: Sender<Frame>) {
    thread::spawn(move || {
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while let Ok(1..) = pipe.read_until(b'\n', &mut line) {
            let frame = Frame::Data(stream, std::mem::take(&mut line));
            if sender.send(frame).is_err() {
                break;
            }
        }
    });
}

struct ScriptedHost {
    run: Run,
    lines: Receiver<Frame>,
    started: Instant,
    limit: Duration,
    /// The id of the request that was awaited last, as JSON.
    last_request: String,
}

impl ScriptedHost {
    fn take_steps(
        &mut self,
        tree: &ProcessTree,
        stdin: ChildStdin,
        steps: &[HostStep],
    ) -> Result<(), mpsc::RecvTimeoutError> {
        let mut stdin = Some(stdin);
        for step in steps {
            let text = match step {
                HostStep::Write(text) => text.clone(),
                HostStep::Reply(json) => {
                    messages::success(raw(&self.last_request), Some(raw(json)))
                }
                HostStep::Answer(nth, line) => {
                    self.listen(Selector::parse(&format!("control_request#{nth}")).as_ref())?;
                    Splice::new(line)
                        .replace("response.request_id", &self.last_request)
                        .finish()
                }
                HostStep::Close => {
                    self.close(&mut stdin);
                    continue;
                }
                HostStep::Await(event) => {
                    self.listen(Some(event))?;
                    continue;
                }
                HostStep::Signal(signal) => {
                    self.record(Frame::Signal(signal.name()));
                    tree.signal(*signal);
                    continue;
                }
                HostStep::Hold => return self.listen(None),
            };
            // A CLI that has exited has said why on its own streams.
            if let Some(pipe) = &mut stdin
                && pipe.write_all(text.as_bytes()).is_err()
            {
                stdin = None;
            }
            self.record(Frame::Data(Stream::Stdin, text.into()));
        }
        self.close(&mut stdin);
        self.listen(None)
    }

    fn close(&mut self, stdin: &mut Option<ChildStdin>) {
        if stdin.take().is_some() {
            self.record(Frame::Eof);
        }
    }

    /// Records the output up to the awaited event, or to its end.
    fn listen(&mut self, awaited: Option<&Selector>) -> Result<(), mpsc::RecvTimeoutError> {
        let mut seen = 0;
        let mut position = self.run.frames.len();
        // `#N` counts from the start of the run.
        if awaited.is_some_and(Selector::is_numbered) {
            position = 0;
        }
        loop {
            for (_, frame) in &self.run.frames[position..] {
                let Frame::Data(Stream::Stdout, line) = frame else {
                    continue;
                };
                if let Some(awaited) = awaited
                    && let Some(event) = str::from_utf8(line).ok().and_then(Json::parse)
                    && awaited.picks(event, &mut seen)
                {
                    self.last_request = event.get("request_id").map_or("null", Json::raw).into();
                    return Ok(());
                }
            }
            position = self.run.frames.len();
            match self
                .lines
                .recv_timeout(self.limit.saturating_sub(self.started.elapsed()))
            {
                Ok(frame) => self.record(frame),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                Err(timeout) => return Err(timeout),
            }
        }
    }

    fn record(&mut self, frame: Frame) {
        self.run
            .frames
            .push((self.started.elapsed().as_millis() as u64, frame));
    }
}
