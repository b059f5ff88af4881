//! A scripted host: plays a list of moves to a CLI, real or fake, and keeps all that happens.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, Command};
use std::str::FromStr;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::cassette::{Frame, Run, Start, Stream};
use crate::decode::Json;
use crate::fault::Selector;
use crate::sys::{ProcessTree, Signal};
use crate::util::splice::{Splice, quote};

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
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (verb, rest) = written.split_once(' ').unwrap_or((written, ""));
        let parsed = match verb {
            "write" => Some(HostStep::Write(rest.into())),
            "send" => Some(HostStep::Write(format!("{rest}\n"))),
            "prompt" => Some(HostStep::Write(format!("{{\"type\":\"user\",\"message\":{{\"role\":\"user\",\"content\":{}}}}}\n", quote(rest)))),
            "request" => Json::parse(rest).and_then(|request| request.text_at("subtype")).map(|subtype| {
                HostStep::Write(format!("{{\"type\":\"control_request\",\"request_id\":\"req_{subtype}\",\"request\":{rest}}}\n"))
            }),
            "await" => Selector::parse(rest).map(HostStep::Await),
            "reply" => Some(HostStep::Reply(rest.into())),
            "signal" => Signal::from_name(rest).map(HostStep::Signal),
            "close" => Some(HostStep::Close),
            "hold" => Some(HostStep::Hold),
            _ => None,
        };
        parsed.ok_or_else(|| format!("`{written}` is not a move"))
    }
}

impl TryFrom<String> for HostStep {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

/// Runs `command` under `moves`. Past `limit` its process group is killed, and the error is [`Overran`].
pub fn drive(command: &mut Command, moves: &[HostStep], limit: Duration) -> Result<Run> {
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
    let mut host = Host {
        run,
        lines,
        started: Instant::now(),
        limit,
        last_request: String::new(),
    };
    let played = host.play(&tree, stdin, moves);
    if played.is_err() {
        tree.signal(Signal::KILL);
    }
    host.keep(Frame::Exit(tree.wait()?));
    if played.is_ok() {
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
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while matches!(pipe.read_until(b'\n', &mut line), Ok(1..))
            && sender
                .send(Frame::Data(stream, std::mem::take(&mut line)))
                .is_ok()
        {}
    });
}

struct Host {
    run: Run,
    lines: Receiver<Frame>,
    started: Instant,
    limit: Duration,
    last_request: String,
}

impl Host {
    fn play(
        &mut self,
        tree: &ProcessTree,
        stdin: ChildStdin,
        moves: &[HostStep],
    ) -> Result<(), mpsc::RecvTimeoutError> {
        let mut stdin = Some(stdin);
        for step in moves {
            let text = match step {
                HostStep::Write(text) => text.clone(),
                HostStep::Reply(json) => {
                    let response = format!(
                        r#"{{"subtype":"success","request_id":{},"response":{json}}}"#,
                        self.last_request
                    );
                    format!("{{\"type\":\"control_response\",\"response\":{response}}}\n")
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
                    self.keep(Frame::Signal(signal.name()));
                    tree.signal(*signal);
                    continue;
                }
                HostStep::Hold => return self.listen(None),
            };
            // A CLI that has exited has said why on its own streams.
            stdin.take_if(|stdin| stdin.write_all(text.as_bytes()).is_err());
            self.keep(Frame::Data(Stream::Stdin, text.into()));
        }
        self.close(&mut stdin);
        self.listen(None)
    }

    fn close(&mut self, stdin: &mut Option<ChildStdin>) {
        if stdin.take().is_some() {
            self.keep(Frame::Eof);
        }
    }

    /// Keeps the output up to the awaited event, or to its end.
    fn listen(&mut self, awaited: Option<&Selector>) -> Result<(), mpsc::RecvTimeoutError> {
        let (mut seen, mut position) = (
            0,
            if awaited.is_some_and(Selector::is_numbered) {
                0
            } else {
                self.run.frames.len()
            },
        );
        loop {
            for (_, frame) in &self.run.frames[position..] {
                let Frame::Data(Stream::Stdout, line) = frame else {
                    continue;
                };
                let event = awaited.and_then(|awaited| {
                    Json::parse(str::from_utf8(line).ok()?)
                        .filter(|event| awaited.picks(*event, &mut seen))
                });
                if let Some(event) = event {
                    self.last_request = event.get("request_id").map_or("null", Json::raw).into();
                    return Ok(());
                }
            }
            position = self.run.frames.len();
            match self
                .lines
                .recv_timeout(self.limit.saturating_sub(self.started.elapsed()))
            {
                Ok(frame) => self.keep(frame),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                Err(timeout) => return Err(timeout),
            }
        }
    }

    fn keep(&mut self, frame: Frame) {
        self.run
            .frames
            .push((self.started.elapsed().as_millis() as u64, frame));
    }
}
