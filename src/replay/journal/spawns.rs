//! Reads the journal back, as one record for each spawn.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Entry, FILE, JournalEvent};
use crate::protocol::describe_line;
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
    /// The signals that it caught.
    pub signals: Vec<Caught>,
    /// The calls that it made under `--live-mcp`, as `SERVER/TOOL`.
    pub mcp_calls: Vec<String>,
    /// The process ids of the children that a fault started.
    pub children: Vec<u32>,
    /// How many other spawns were alive when it started. Counted only under `conform` and `fuzz`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peers: Option<usize>,
    /// Both directions in order: the time, an arrow, and a few words. Only where `peers` is counted.
    #[serde(skip)]
    pub timeline: Vec<(u64, String, String)>,
    /// Why it could not go on, if it could not.
    pub failure: Option<String>,
}

impl Call {
    /// Whether its trace shows the wait on a stdin that is open and silent.
    pub(crate) fn waited_on_stdin(&self) -> bool {
        self.timeline
            .iter()
            .any(|(_, arrow, words)| arrow == "!!" && words.contains("no stdin data"))
    }
}

/// A turn that was played.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Played {
    /// The prompt: its text, or its content blocks as JSON.
    pub prompt: String,
    /// The cassette and run.
    pub from: String,
    /// When it began, in Unix milliseconds.
    pub at_ms: u64,
}

/// A signal from the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
        if matches!(note, JournalEvent::Start(_)) {
            by_pid.insert(pid, spawns.len());
            spawns.push(Call::default());
        }
        let Some(spawn) = by_pid.get(&pid).map(|position| &mut spawns[*position]) else {
            continue;
        };
        let mut trace =
            |arrow: &str, words: String| spawn.timeline.push((at_ms, arrow.into(), words));
        match &note {
            _ if spawn.peers.is_none() => {}
            JournalEvent::Stdin(text) => text
                .lines()
                .take(20)
                .for_each(|line| trace(">>", describe_line(line.as_bytes()))),
            JournalEvent::Eof => trace(">>", "end of input".into()),
            JournalEvent::Signal(name) => trace(">>", (*name).into()),
            JournalEvent::Printed(arrow, words) => trace(arrow, words.clone()),
            JournalEvent::Failure(why) => trace("!!", why.clone()),
            JournalEvent::Exit(exit) => trace("--", exit.to_string()),
            _ => {}
        }
        match note {
            JournalEvent::Printed(..)
            | JournalEvent::Saved { .. }
            | JournalEvent::TurnEnded
            | JournalEvent::Interrupted
            | JournalEvent::ReplyOwed(_)
            | JournalEvent::ReplyCame
            | JournalEvent::Refusal(_)
            | JournalEvent::Used(_)
            | JournalEvent::McpCallNotMade(_) => {}
            JournalEvent::Start(start) => {
                *spawn = Call {
                    pid,
                    started_ms: at_ms,
                    ..*start
                }
            }
            JournalEvent::Stdin(text) => spawn.stdin.push_str(&text),
            JournalEvent::Eof => spawn.stdin_closed_ms = Some(at_ms),
            JournalEvent::Turn { prompt, from, .. } => spawn.turns.push(Played {
                prompt: prompt.into(),
                from,
                at_ms,
            }),
            JournalEvent::Signal(name) => spawn.signals.push(Caught {
                name: name.into(),
                at_ms,
            }),
            JournalEvent::McpCall(call) => spawn.mcp_calls.push(call),
            JournalEvent::Child(pid) => spawn.children.push(pid),
            JournalEvent::Failure(why) => spawn.failure = Some(why),
            JournalEvent::Exit(exit) => (spawn.exit, spawn.ended_ms) = (Some(exit), Some(at_ms)),
        }
    }
    Ok(spawns)
}
