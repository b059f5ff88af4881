//! The fake `claude`: compiles cassettes into a state folder, plays them, and verifies the calls.
//!
//! [`front`], [`matcher`], [`player`], [`printer`] and [`agent`] do no I/O. [`io`] is the shell
//! around them.

mod agent;
pub mod compile;
pub(crate) mod context;
mod effects;
pub(crate) mod failure;
#[cfg(test)]
mod fixtures;
mod flow;
pub(crate) mod front;
pub mod install;
pub(crate) mod io;
pub mod journal;
mod matcher;
pub(crate) mod player;
pub(crate) mod printer;
pub mod store;
mod transcript;
pub mod verify;

pub(crate) use effects::tools::edited_text;

/// The name that makes this program the fake or the recorder.
pub const SHIM_NAME: &str = crate::sys::CLI_FILE_NAME;

/// For messages about a host that passed the fake by.
pub const HOW_TO_POINT_AN_SDK: &str =
    "The fake is `claude` on PATH, and its path is in CLAUDE_CASSETTE_BIN. \
The SDKs start their own bundled CLI unless they are given that path:
  Python:     ClaudeAgentOptions(cli_path=os.environ.get(\"CLAUDE_CASSETTE_BIN\"))
  TypeScript: { pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN }";
