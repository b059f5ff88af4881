//! Faults: changes that are injected into a recording as it is replayed.
//!
//! One syntax, `NAME[=VALUE]`, serves `--fault`, derived cassettes, conformance cases and the
//! fuzzer. `kind` lists the names, `parse` turns the text into an effect, and `injector` applies it.

mod edit;
mod injector;
mod kind;
mod parse;
mod selector;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use edit::Edit;
pub(crate) use injector::{Action, FaultInjector};
pub use kind::{FaultKind, Usage};
pub use parse::FaultError;
pub use selector::Selector;
use serde::{Deserialize, Serialize};

use crate::sys::Exit;

/// One fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fault {
    written: String,
    effect: Effect,
}

/// What a fault does. Several kinds may share an effect.
#[derive(Debug, Clone, PartialEq)]
enum Effect {
    On(Selector, Change),
    Split(Pieces),
    Say(String),
    NoFinalNewline,
    Crlf,
    ExitAtResult,
    Verbose,
    HangAtEnd(Duration),
    IgnoreSignals,
    IgnoreInterrupt,
    Stderr(String),
    FloodStderr(usize),
    WriteBeforeReading(usize),
    Child { lives: Duration, holds_output: bool },
    Exit(Exit),
}

/// Where `split` breaks the output.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Pieces {
    OfSize(usize),
    /// Inside characters, and in the middle of the line.
    AtWorstPlaces,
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
    type Error = FaultError;

    fn try_from(written: String) -> Result<Self, FaultError> {
        written.parse()
    }
}
