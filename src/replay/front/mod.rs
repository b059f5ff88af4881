//! The front: all that the fake works out from the live call, as the real CLI does, and takes from
//! no recording. It does no I/O. Each part takes what the host sent, and returns what to print.

mod activity;
pub mod auth;
pub mod control;
mod conversation;
pub mod endings;
pub mod extensions;
pub mod inbox;
pub mod init;
pub mod installation;
pub mod mcp;
pub mod mcp_command;
pub mod queue;
pub mod recorded_answers;
pub mod route;
mod session;
pub mod settings;
#[cfg(test)]
mod tests;
pub mod tools;
pub mod usage;

pub use conversation::Conversation;
pub use session::Session;

/// All that a call without turns prints, and how it exits.
#[derive(Debug, PartialEq, Eq)]
pub enum Printed {
    /// The exit code is 0 or 1.
    Output {
        stdout: String,
        stderr: String,
        success: bool,
    },
    /// The command line is wrong. This line goes to stderr, and the exit code is 1.
    Refusal(String),
}

impl Printed {
    pub fn success(text: impl Into<String>) -> Self {
        Printed::Output {
            stdout: text.into(),
            stderr: String::new(),
            success: true,
        }
    }

    /// A subcommand was understood, and has failed with this message.
    pub fn failure(message: &str) -> Self {
        Printed::Output {
            stdout: String::new(),
            stderr: format!("{message}\n"),
            success: false,
        }
    }
}
