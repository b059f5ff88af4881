//! How a process ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};

use super::{signal_name, signal_number};

/// How a process ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
        match status.signal() {
            Some(signal) => Exit::Signal(signal_name(signal)),
            None => Exit::Code(status.code().unwrap_or_default().into()),
        }
    }
}

impl Exit {
    /// The number that a shell would report.
    pub fn shell_code(&self) -> u8 {
        match self {
            // Only the low byte of a larger code fits, and a failure must stay one.
            Exit::Code(code) if *code != 0 => (*code as u8).max(1),
            Exit::Code(_) => 0,
            Exit::Signal(name) => 128 + signal_number(name).unwrap_or(SIGKILL) as u8,
        }
    }

    /// Ends this process in the same way.
    pub fn imitate(&self) -> ! {
        if let Exit::Signal(name) = self {
            // A played crash must not leave a core file in the host's folder.
            let none = rustix::process::Rlimit {
                current: Some(0),
                maximum: Some(0),
            };
            let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
            let signal = signal_number(name).unwrap_or(SIGKILL);
            if !matches!(signal, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
        std::process::exit(self.shell_code().into())
    }
}
