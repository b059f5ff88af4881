//! What each spawn of the fake was given and did. Secrets are taken out before it is written.
//!
//! Every entry is one appended write, so concurrent and killed spawns need no lock.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Deck;
use crate::cassette::{Exit, describe_line};
use crate::process;
use crate::redact::{Scrubber, redact, redact_arguments};

/// One spawn of the fake.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spawn {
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

impl Spawn {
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

#[derive(Serialize, Deserialize)]
pub(crate) enum Note<'a> {
    Start(Box<Spawn>),
    Stdin(String),
    Eof,
    Turn { prompt: String, from: String },
    Signal(&'a str),
    McpCall(String),
    Child(u32),
    Printed(&'a str, String),
    Failure(String),
    Exit(Exit),
}

/// The process id, the time, and the note.
type Entry<'a> = (u32, u64, Note<'a>);

/// The current time in Unix milliseconds.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

pub(crate) struct Journal {
    file: File,
    scrubber: Scrubber,
}

impl Journal {
    pub fn begin(
        deck: &Deck,
        argv: &[String],
        env: &BTreeMap<String, String>,
        cwd: &Path,
        counts_peers: bool,
    ) -> io::Result<Self> {
        let file = open(deck)?;
        let peers = counts_peers.then(|| process::lock_holders(&file, 0..CHILDREN).len());
        process::hold_lock(&file, std::process::id().into());
        let mut scrubber = Scrubber::default();
        scrubber.learn_environment(env);
        let shaping = env.iter().filter(|(name, _)| crate::environment::shapes_behaviour(name));
        let spawn = Spawn {
            argv: redact_arguments(argv, &mut scrubber),
            env: env.keys().cloned().collect(),
            settings: shaping.map(|(name, value)| (name.clone(), value.clone())).collect(),
            cwd: cwd.to_string_lossy().into(),
            peers,
            ..Spawn::default()
        };
        let journal = Journal { file, scrubber };
        journal.note(Note::Start(Box::new(spawn)));
        Ok(journal)
    }

    /// Makes a fault's child show among the [`survivors`] while the file stays open.
    pub fn attend_as_child(deck: &Deck) -> io::Result<File> {
        open(deck)
            .inspect(|file| process::hold_lock(file, CHILDREN + i64::from(std::process::id())))
    }

    /// A failure to write is dropped: the host's run matters more, and `verify` sees the claims.
    pub fn note(&self, note: Note<'_>) {
        // The leading LF keeps an entry apart from one that a killed writer left unfinished.
        let mut line = b"\n".to_vec();
        if serde_json::to_writer(&mut line, &(std::process::id(), now_ms(), note)).is_ok() {
            let _ = (&self.file).write_all(&line);
        }
    }

    pub fn without_secrets(&mut self, text: &str) -> String {
        redact(text, &mut self.scrubber).into_owned()
    }

    /// A handle for [`note_signal`].
    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

fn open(deck: &Deck) -> io::Result<File> {
    File::options().create(true).read(true).append(true).open(deck.file("journal"))
}

/// Each live spawn locks the byte of the journal at its process id, and each child one past this.
/// The kernel drops a lock with its holder, so a lock never names a process that is not ours.
const CHILDREN: i64 = 1 << 32;

/// The process ids of the spawns of the shim in `dir` that are alive, and those of their children.
pub fn survivors(dir: &Path) -> io::Result<(Vec<u32>, Vec<u32>)> {
    let file = open(&Deck::in_folder(dir))?;
    Ok((
        process::lock_holders(&file, 0..CHILDREN),
        process::lock_holders(&file, CHILDREN..2 * CHILDREN),
    ))
}

/// Notes a signal, and the exit that it causes. Safe in a signal handler: nothing is allocated.
pub(crate) fn note_signal(mut journal: &File, name: &'static str, exit_code: Option<u8>) {
    for note in
        [Note::Signal(name)].into_iter().chain(exit_code.map(|code| Note::Exit(Exit::Code(code))))
    {
        let mut line = io::Cursor::new([b'\n'; 128]);
        line.set_position(1);
        if serde_json::to_writer(&mut line, &(std::process::id(), now_ms(), note)).is_ok() {
            let _ = journal.write(&line.get_ref()[..line.position() as usize]);
        }
    }
}

/// The spawns of the shim in `dir` so far, in the order in which they started.
pub fn spawns(dir: &Path) -> io::Result<Vec<Spawn>> {
    let file = match File::open(Deck::in_folder(dir).file("journal")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        file => file?,
    };
    let mut spawns: Vec<Spawn> = Vec::new();
    let mut by_pid = HashMap::new();
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        let Ok((pid, at_ms, note)) = serde_json::from_slice::<Entry<'_>>(&line) else { continue };
        if matches!(note, Note::Start(_)) {
            by_pid.insert(pid, spawns.len());
            spawns.push(Spawn::default());
        }
        let Some(spawn) = by_pid.get(&pid).map(|position| &mut spawns[*position]) else { continue };
        let mut trace =
            |arrow: &str, words: String| spawn.timeline.push((at_ms, arrow.into(), words));
        match &note {
            _ if spawn.peers.is_none() => {}
            Note::Stdin(text) => {
                text.lines().take(20).for_each(|line| trace(">>", describe_line(line.as_bytes())))
            }
            Note::Eof => trace(">>", "end of input".into()),
            Note::Signal(name) => trace(">>", (*name).into()),
            Note::Printed(arrow, words) => trace(arrow, words.clone()),
            Note::Failure(why) => trace("!!", why.clone()),
            Note::Exit(exit) => trace("--", exit.to_string()),
            _ => {}
        }
        match note {
            Note::Printed(..) => {}
            Note::Start(start) => *spawn = Spawn { pid, started_ms: at_ms, ..*start },
            Note::Stdin(text) => spawn.stdin.push_str(&text),
            Note::Eof => spawn.stdin_closed_ms = Some(at_ms),
            Note::Turn { prompt, from } => spawn.turns.push(Played { prompt, from, at_ms }),
            Note::Signal(name) => spawn.signals.push(Caught { name: name.into(), at_ms }),
            Note::McpCall(call) => spawn.mcp_calls.push(call),
            Note::Child(pid) => spawn.children.push(pid),
            Note::Failure(why) => spawn.failure = Some(why),
            Note::Exit(exit) => (spawn.exit, spawn.ended_ms) = (Some(exit), Some(at_ms)),
        }
    }
    Ok(spawns)
}
