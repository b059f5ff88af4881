//! How a process ended.

use std::fmt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::{Signal, platform};

/// How a process ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "testing", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this code. Windows has codes of 32 bits, which may be written with a sign.
    Code(i64),
    /// This signal killed it, such as `SIGKILL`.
    Signal(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Code(code) => write!(f, "exit {code}"),
            Exit::Signal(name) => write!(f, "killed by {name}"),
        }
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        platform::signals::exit_of(status)
    }
}

impl Exit {
    /// The number that a shell would report.
    pub fn shell_code(&self) -> u8 {
        match self {
            // Only the low byte of a larger code fits, and a failure must stay one.
            Exit::Code(code) if *code != 0 => (*code as u8).max(1),
            Exit::Code(_) => 0,
            Exit::Signal(name) => local_signal(name).shell_code(),
        }
    }

    /// Ends this process in the same way.
    pub(crate) fn imitate(&self) -> ! {
        platform::signals::end_as(self)
    }
}

/// A cassette from another platform may name a signal that this one lacks.
pub(super) fn local_signal(name: &str) -> Signal {
    Signal::from_name(name).unwrap_or(Signal::KILL)
}
