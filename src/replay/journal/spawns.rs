//! Reads the journal back, as one record for each spawn.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Entry, FILE, Given, JournalEvent, ToolRecord};
use crate::protocol::describe_line;
use crate::replay::failure::Blame;
use crate::replay::store::StateDir;
use crate::sys::Exit;

/// One spawn of the fake.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Call {
    /// Its process id.
    pub pid: u32,
    /// The arguments after the program's name.
    pub argv: Vec<String>,
    /// The names of its environment variables.
    pub env: Vec<String>,
    /// The values of those that shape the CLI's behaviour.
    pub settings: BTreeMap<String, String>,
    /// Its working folder.
    pub cwd: String,
    /// When it started, in Unix milliseconds.
    pub started_ms: u64,
    /// When it ended. `None` if it still runs, or was killed by SIGKILL.
    pub ended_ms: Option<u64>,
    /// How it ended.
    pub exit: Option<Exit>,
    /// All that it read from stdin.
    pub stdin: String,
    /// When it saw the end of stdin.
    pub stdin_closed_ms: Option<u64>,
    /// The turns that it played.
    pub turns: Vec<Played>,
    /// The tool calls of those turns, in the order in which they ended.
    pub tools: Vec<ToolRecord>,
    /// The signals that it caught.
    pub signals: Vec<Caught>,
    /// The calls that it made under `--live-mcp`, as `SERVER/TOOL`.
    pub mcp_calls: Vec<String>,
    /// The process ids of the children that a fault started.
    pub children: Vec<u32>,
    /// How many other spawns were alive when it started. Counted only under `conform` and `fuzz`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peers: Option<usize>,
    /// Both directions in order. Only where `peers` is counted.
    #[serde(skip)]
    pub(crate) timeline: Vec<Traced>,
    /// Why it could not go on, if it could not.
    pub failure: Option<String>,
    /// The same in its parts.
    #[serde(skip)]
    pub(crate) failed: Option<Failed>,
    /// Whether it gave up waiting on a stdin that was open and silent.
    #[serde(skip)]
    pub(crate) waited_on_stdin: bool,
    /// Its other variables, and the files that its arguments name.
    #[serde(skip)]
    pub(crate) given: Given,
    /// The lines of the control requests that it sent to the host.
    #[serde(skip)]
    pub(crate) requests: Vec<String>,
    /// The first session that it ran in, if a later call can resume that.
    #[serde(skip)]
    pub(crate) session: Option<String>,
}

/// One line of a call's timeline.
#[derive(Debug, Clone)]
pub struct Traced {
    /// When, in Unix milliseconds.
    pub at_ms: u64,
    /// Who did it.
    pub direction: Direction,
    /// What, in a few words.
    pub text: String,
}

/// Where a line of a timeline comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    /// The host's input and signals.
    FromHost,
    /// The fake's stdout.
    Stdout,
    /// The fake's stderr.
    Stderr,
    /// What the fake's process did besides printing.
    Process,
}

impl Direction {
    /// How reports show it.
    pub fn arrow(self) -> &'static str {
        match self {
            Direction::FromHost => ">>",
            Direction::Stdout => "<<",
            Direction::Stderr => "!!",
            Direction::Process => "--",
        }
    }
}

/// Why a call could not go on, with its secrets taken out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failed {
    pub(crate) blame: Blame,
    pub(crate) cause: String,
    /// What the user can do about it.
    pub(crate) advice: Option<String>,
}

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.advice {
            Some(advice) => write!(f, "{}\n{advice}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// A turn that was played.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Played {
    /// The prompt: its text, or its content blocks as JSON.
    pub prompt: String,
    /// The cassette and run.
    pub from: String,
    /// The cassette alone.
    #[serde(skip)]
    pub(crate) cassette: String,
    /// Whether it was played to its end. Known only under faults.
    #[serde(skip)]
    pub(crate) has_ended: bool,
    /// When it began, in Unix milliseconds.
    pub at_ms: u64,
}

/// A signal from the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caught {
    /// Such as `SIGTERM`.
    pub name: String,
    /// When, in Unix milliseconds.
    pub at_ms: u64,
}

pub(super) fn entries(dir: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    Ok(BufReader::new(File::open(StateDir::in_folder(dir).file(FILE))?).split(b'\n'))
}

/// The spawns of the shim in `dir` so far, in the order in which they started.
pub fn spawns(dir: &Path) -> io::Result<Vec<Call>> {
    let mut spawns: Vec<Call> = Vec::new();
    let mut by_pid = HashMap::new();
    for line in entries(dir)? {
        let line = line?;
        let Ok((pid, at_ms, note)) = serde_json::from_slice::<Entry<'_>>(&line) else {
            continue;
        };
        if matches!(note, JournalEvent::Start(..)) {
            by_pid.insert(pid, spawns.len());
            spawns.push(Call::default());
        }
        let Some(spawn) = by_pid.get(&pid).map(|position| &mut spawns[*position]) else {
            continue;
        };
        if spawn.peers.is_some() {
            let lines = timeline_of(&note).into_iter();
            spawn.timeline.extend(lines.map(|(direction, text)| Traced {
                at_ms,
                direction,
                text,
            }));
        }
        match note {
            JournalEvent::Start(start, given) => {
                *spawn = Call {
                    pid,
                    started_ms: at_ms,
                    given: *given,
                    ..*start
                }
            }
            JournalEvent::Stdin(text) => spawn.stdin.push_str(&text),
            JournalEvent::Eof => spawn.stdin_closed_ms = Some(at_ms),
            JournalEvent::Request(line) => spawn.requests.push(line.into()),
            JournalEvent::Saved { session, .. } => {
                spawn.session.get_or_insert(session);
            }
            JournalEvent::SilentStdin => spawn.waited_on_stdin = true,
            JournalEvent::Turn {
                prompt,
                from,
                cassette,
                ..
            } => spawn.turns.push(Played {
                prompt: prompt.into(),
                from,
                cassette,
                has_ended: false,
                at_ms,
            }),
            JournalEvent::TurnEnded => {
                if let Some(turn) = spawn.turns.last_mut() {
                    turn.has_ended = true;
                }
            }
            JournalEvent::Signal(name) => spawn.signals.push(Caught {
                name: name.into(),
                at_ms,
            }),
            JournalEvent::Tool(json) => spawn.tools.push(serde_json::from_str(&json)?),
            JournalEvent::McpCall(call) => spawn.mcp_calls.push(call),
            JournalEvent::Child(pid) => spawn.children.push(pid),
            JournalEvent::Failure(failed) => {
                spawn.failure = Some(failed.to_string());
                spawn.failed = Some(failed);
            }
            JournalEvent::Exit(exit) => {
                spawn.exit = Some(exit);
                spawn.ended_ms = Some(at_ms);
            }
            _ => {}
        }
    }
    Ok(spawns)
}

fn timeline_of(event: &JournalEvent<'_>) -> Vec<(Direction, String)> {
    const MOST_LINES_OF_ONE_READ: usize = 20;
    match event {
        JournalEvent::Stdin(text) => {
            let lines = text.lines().take(MOST_LINES_OF_ONE_READ);
            lines
                .map(|line| (Direction::FromHost, describe_line(line.as_bytes())))
                .collect()
        }
        JournalEvent::Eof => vec![(Direction::FromHost, "end of input".into())],
        JournalEvent::Signal(name) => vec![(Direction::FromHost, (*name).into())],
        JournalEvent::Printed(direction, text) => vec![(*direction, text.clone())],
        JournalEvent::Failure(failed) => vec![(Direction::Stderr, failed.to_string())],
        JournalEvent::Exit(exit) => vec![(Direction::Process, exit.to_string())],
        _ => Vec::new(),
    }
}
