//! Faults: what bends a recording as it is played.
//!
//! One vocabulary, `NAME[=VALUE]`, serves `--fault`, derived cassettes, conformance cases and
//! the fuzzer. This module parses it, and `FaultInjector` applies it.

mod edit;
mod injector;
mod selector;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use edit::Edit;
pub(crate) use injector::{Action, FaultInjector};
pub use selector::Selector;
use serde::{Deserialize, Serialize};

use crate::sys::{Exit, is_signal_name};
use crate::util::text::suggestion;

/// Each fault's name, the form of its value, and what it does.
pub const CATALOGUE: &[(&str, &str, &str)] = &[
    (
        "set",
        "EVENT:PATH=TEXT",
        "Set a field. TEXT is written as it stands, so it can be NaN.",
    ),
    ("remove", "EVENT:PATH", "Remove a field."),
    (
        "retype",
        "EVENT:PATH=TYPE",
        "Make a field a string, number, boolean, null, array or object.",
    ),
    ("insert", "EVENT:LINE", "Put a line before an event."),
    ("append", "EVENT:LINE", "Put a line after an event."),
    ("drop", "EVENT", "Leave out an event."),
    (
        "repeat",
        "EVENT[:TIMES]",
        "Send an event twice, or that many times.",
    ),
    (
        "reorder",
        "EVENT",
        "Send an event after the one that follows it.",
    ),
    ("say", "TEXT", "Give this answer, as --say does."),
    (
        "scale",
        "FACTOR",
        "Multiply every token count and cost by a whole number.",
    ),
    (
        "split",
        "[BYTES]",
        "Write in pieces of that size. By default, break inside characters and mid-line.",
    ),
    (
        "huge-line",
        "[BYTES]",
        "Send a tool result of that size before the result. The default is 2M.",
    ),
    (
        "noise",
        "[TEXT]",
        "Print a line that is not JSON before the result.",
    ),
    (
        "cut",
        "[EVENT]",
        "Stop in the middle of an event, by default the result, and exit with 0.",
    ),
    (
        "no-final-newline",
        "",
        "Leave out the last LF, and exit after the result.",
    ),
    ("crlf", "", "End lines with CRLF."),
    (
        "u2028",
        "",
        "Put raw U+2028 and U+2029 in a string of the result.",
    ),
    (
        "lone-surrogate",
        "",
        "Put half a surrogate pair in a string of the result.",
    ),
    (
        "invalid-utf8",
        "",
        "Put bytes that are not UTF-8 in a string of the result.",
    ),
    (
        "stall",
        "[EVENT[:SECONDS]]",
        "Go silent before an event, by default the result, for 60 s.",
    ),
    (
        "hang-after-result",
        "[SECONDS]",
        "Do not exit when done, by default for 60 s.",
    ),
    (
        "ignore-sigterm",
        "",
        "Go on after SIGTERM, SIGHUP and SIGINT.",
    ),
    ("stderr", "TEXT", "Print a line on stderr first."),
    (
        "flood-stderr",
        "[BYTES]",
        "Fill stderr first. The default is 1M.",
    ),
    (
        "write-before-reading",
        "[BYTES]",
        "Fill stdout before reading stdin. The default is 256K.",
    ),
    (
        "child",
        "[SECONDS]",
        "Start a child that outlives the fake, by default for 60 s.",
    ),
    (
        "hold-stdout",
        "[SECONDS]",
        "The same, and the child keeps stdout and stderr open.",
    ),
    (
        "exit-early",
        "[EVENT]",
        "Exit with 0 before an event, by default the result.",
    ),
    (
        "exit-at-result",
        "",
        "Exit after the result, though stdin is still open.",
    ),
    (
        "verbose",
        "",
        "Print json as an array of events, as a user's `verbose` setting does.",
    ),
    (
        "exit",
        "CODE|SIGNAL",
        "End with this exit code, or die of this signal.",
    ),
];

/// Whatever a fault starts ends by itself, in case the harness is killed.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const MOST_BYTES: usize = 1 << 30;
const MOST_REPEATS: usize = 1_000_000;

/// One fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fault {
    written: String,
    effect: Effect,
}

#[derive(Debug, Clone, PartialEq)]
enum Effect {
    On(Selector, Change),
    /// Pieces of this size, or `None` for the worst places.
    Split(Option<usize>),
    Say(String),
    NoFinalNewline,
    Crlf,
    ExitAtResult,
    Verbose,
    HangAtEnd(Duration),
    IgnoreSignals,
    Stderr(String),
    FloodStderr(usize),
    WriteBeforeReading(usize),
    Child {
        lives: Duration,
        holds_output: bool,
    },
    Exit(Exit),
}

/// What happens at a selected event.
#[derive(Debug, Clone, PartialEq)]
enum Change {
    Edit(Edit),
    Insert(String),
    Append(String),
    Repeat(usize),
    Reorder,
    HugeLine(usize),
    Noise(String),
    Cut,
    OddText(&'static [u8]),
    Stall(Duration),
    ExitEarly,
}

impl Fault {
    /// Whether it acts only on the way in which the process ends.
    pub(crate) fn acts_at_exit(&self) -> bool {
        matches!(
            self.effect,
            Effect::Exit(_) | Effect::HangAtEnd(_) | Effect::IgnoreSignals | Effect::ExitAtResult
        )
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (name, value) = written.split_once('=').unwrap_or((written, ""));
        let Some((_, form, _)) = CATALOGUE.iter().find(|(known, ..)| *known == name) else {
            if name.contains([',', ' ']) {
                return Err(format!("`{name}` is not one fault: give each by itself"));
            }
            let hint = suggestion(name, CATALOGUE.iter().map(|(known, ..)| known));
            return Err(format!("there is no fault `{name}`{hint}"));
        };
        let takes_value = !form.is_empty() || value.is_empty();
        let has_value = form.is_empty() || form.starts_with('[') || !value.is_empty();
        match effect(name, value).filter(|_| takes_value && has_value) {
            Some(effect) => Ok(Fault {
                written: written.into(),
                effect,
            }),
            None if form.is_empty() => Err(format!("`{name}` takes no value")),
            None => Err(format!(
                "`{written}` is not of the form {name}={form}{}",
                explained(form)
            )),
        }
    }
}

/// Says what the words in the form of a fault's value stand for.
fn explained(form: &str) -> String {
    let meanings = [
        (
            "EVENT",
            "a type such as `result`, `system/init` or `assistant#2`",
        ),
        ("TYPE", "string, number, boolean, null, array or object"),
        ("TIMES", "at most 1000000"),
        ("BYTES", "a size such as 100K, up to 1G"),
        ("SECONDS", "a number up to 3600"),
        ("FACTOR", "a whole number up to 65535"),
        ("SIGNAL", "a name such as SIGKILL"),
    ];
    let used = meanings.iter().filter(|(word, _)| form.contains(word));
    used.map(|(word, meaning)| format!(". {word} is {meaning}"))
        .collect()
}

fn effect(name: &str, value: &str) -> Option<Effect> {
    let (event, rest) = value.split_once(':').unwrap_or((value, ""));
    let on = |change| {
        Some(Effect::On(
            Selector::parse(if event.is_empty() { "result" } else { event })?,
            change,
        ))
    };
    let plainly_on = |change| on(change).filter(|_| rest.is_empty());
    let on_result = |change| Some(Effect::On(Selector::parse("result")?, change));
    let line = || (!rest.is_empty()).then(|| format!("{rest}\n"));
    match name {
        "set" | "remove" | "retype" => on(Change::Edit(Edit::parse(name, rest)?)),
        "insert" => on(Change::Insert(line()?)),
        "append" => on(Change::Append(line()?)),
        "drop" => plainly_on(Change::Repeat(0)),
        "repeat" => on(Change::Repeat(
            size(rest, 2).filter(|times| *times <= MOST_REPEATS)?,
        )),
        "reorder" => plainly_on(Change::Reorder),
        "say" => Some(Effect::Say(value.into())),
        "scale" => Some(Effect::On(
            Selector::parse("*")?,
            Change::Edit(Edit::scale(value.parse().ok()?)),
        )),
        "split" if value.is_empty() => Some(Effect::Split(None)),
        "split" => Some(Effect::Split(Some(
            size(value, 1).filter(|bytes| *bytes > 0)?,
        ))),
        "huge-line" => on_result(Change::HugeLine(size(value, 2 << 20)?)),
        "noise" => on_result(Change::Noise(
            if value.is_empty() {
                "[debug] this line is not JSON"
            } else {
                value
            }
            .into(),
        )),
        "cut" => plainly_on(Change::Cut),
        "no-final-newline" => Some(Effect::NoFinalNewline),
        "crlf" => Some(Effect::Crlf),
        "u2028" => on_result(Change::OddText("a\u{2028}b\u{2029}c".as_bytes())),
        "lone-surrogate" => on_result(Change::OddText(br"half \ud83d")),
        "invalid-utf8" => on_result(Change::OddText(b"bad \xff\xfe\xc3")),
        "stall" => on(Change::Stall(seconds(rest)?)),
        "hang-after-result" => seconds(value).map(Effect::HangAtEnd),
        "ignore-sigterm" => Some(Effect::IgnoreSignals),
        "stderr" => Some(Effect::Stderr(format!("{value}\n"))),
        "flood-stderr" => size(value, 1 << 20).map(Effect::FloodStderr),
        "write-before-reading" => size(value, 256 << 10).map(Effect::WriteBeforeReading),
        "child" | "hold-stdout" => Some(Effect::Child {
            lives: seconds(value)?,
            holds_output: name != "child",
        }),
        "exit-early" => plainly_on(Change::ExitEarly),
        "exit-at-result" => Some(Effect::ExitAtResult),
        "verbose" => Some(Effect::Verbose),
        "exit" => {
            let signal = || is_signal_name(value).then(|| Exit::Signal(value.into()));
            value
                .parse()
                .map(Exit::Code)
                .ok()
                .or_else(signal)
                .map(Effect::Exit)
        }
        _ => None,
    }
}

/// A number, which may end in K, M or G.
fn size(text: &str, usual: usize) -> Option<usize> {
    if text.is_empty() {
        return Some(usual);
    }
    let unit = [("K", 10), ("M", 20), ("G", 30), ("", 0)]
        .into_iter()
        .find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    unit.0
        .parse::<usize>()
        .ok()?
        .checked_mul(1 << unit.1)
        .filter(|bytes| *bytes <= MOST_BYTES)
}

fn seconds(text: &str) -> Option<Duration> {
    if text.is_empty() {
        return Some(USUAL_WAIT);
    }
    Duration::try_from_secs_f64(text.parse().ok()?)
        .ok()
        .filter(|wait| *wait <= LONGEST_WAIT)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> String {
        fault.written
    }
}

impl TryFrom<String> for Fault {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}
