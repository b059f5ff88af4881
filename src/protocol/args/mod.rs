//! The CLI's command line. One parser serves the fake and the matcher.

mod claim;
mod flags;
mod mcp;
mod notice;
mod options;
mod output;
mod parse;
mod refusal;
mod server_command;
mod subcommand;
pub mod worktree;

pub use flags::{Arity, Flag, Flags};
pub use mcp::{McpServer, in_process_servers, servers_of_initialize, tool_name, tool_prefix};
pub use notice::is_own_notice;
pub use options::{MCP_COMMAND, Options, fields_of_initialize, hook_ids, prompt_of};
pub(crate) use output::Printed;
pub use parse::{Request, UsageError, flag_values, parse, turn_call};
pub use refusal::settings_refusal;
use serde::{Deserialize, Serialize};
pub use subcommand::{Found, Subcommand};

use crate::util::uuid::is_uuid;

/// The parsed arguments of a call that runs turns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Args {
    /// In order, by [`Flag::name`], with one entry per value.
    flags: Vec<(String, Option<String>)>,
    /// The last word that a list flag took after its first. It may have been meant as the prompt.
    last_listed: Option<ListedWord>,
    /// The prompt argument.
    pub prompt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct ListedWord {
    /// As it was typed.
    flag: String,
    word: String,
}

/// What a call prints.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "kebab-case")]
#[repr(u8)]
pub enum Format {
    /// The answer.
    #[default]
    Text,
    /// The last result.
    Json,
    /// One array of all events.
    JsonVerbose,
    /// One event per line.
    Stream,
    /// The same, with `--include-partial-messages`.
    StreamWithDeltas,
}

impl Format {
    /// Whether this is one event per line.
    pub fn is_stream(self) -> bool {
        matches!(self, Format::Stream | Format::StreamWithDeltas)
    }

    /// Whether it shows a message as it is streamed.
    pub fn has_deltas(self) -> bool {
        self == Format::StreamWithDeltas
    }

    /// Whether a recording in this format holds all that `wanted` prints.
    pub fn serves(self, wanted: Format) -> bool {
        self == wanted
            || self == Format::StreamWithDeltas
            || (self == Format::Stream && !wanted.is_stream())
    }

    /// The flags that ask for it.
    pub fn flags(self) -> &'static str {
        match self {
            Format::Text => "text",
            Format::Json => "json",
            Format::JsonVerbose => "json --verbose",
            Format::Stream => "stream-json",
            Format::StreamWithDeltas => "stream-json --include-partial-messages",
        }
    }
}

impl Args {
    /// The call's flags with each value passed through `change`, and no prompt.
    pub fn with_values(&self, change: impl Fn(&str) -> String) -> Args {
        let flags = self.flags.iter();
        let flags = flags.map(|(flag, value)| (flag.clone(), value.as_deref().map(&change)));
        Args {
            flags: flags.collect(),
            ..Args::default()
        }
    }

    /// Every flag and value, in order.
    pub fn given(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.flags
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    /// Whether the flag was given.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| name == flag)
    }

    /// The flag's last value.
    pub fn value(&self, flag: &str) -> Option<&str> {
        let (_, value) = self.flags.iter().rfind(|(name, _)| name == flag)?;
        value.as_deref()
    }

    /// All of a list flag's values.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(name, _)| name == flag)
            .filter_map(|(_, value)| value.as_deref())
    }

    /// The names in a list of tools, which commas or spaces separate outside parentheses.
    pub fn tools<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let split = |list: &'a str| {
            let mut depth = 0;
            list.split(move |c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0 && matches!(c, ',' | ' ')
            })
        };
        self.values(flag)
            .flat_map(split)
            .filter(|name| !name.is_empty())
    }

    /// What it prints.
    pub fn format(&self) -> Format {
        match self.value("--output-format") {
            Some("stream-json") if self.has("--include-partial-messages") => {
                Format::StreamWithDeltas
            }
            Some("stream-json") => Format::Stream,
            Some("json") if self.has("--verbose") => Format::JsonVerbose,
            Some("json") => Format::Json,
            _ => Format::Text,
        }
    }

    /// The session that it resumes. The empty id stands for the latest, which `--continue` takes.
    pub fn resumes(&self) -> Option<&str> {
        match self.value("--resume") {
            None if self.has("--continue") => Some(""),
            id => id,
        }
    }

    /// Whether stdin carries JSON messages.
    pub fn streams_input(&self) -> bool {
        self.value("--input-format") == Some("stream-json")
    }

    /// Whether the CLI prints the host's messages back.
    pub fn echoes(&self) -> bool {
        self.has("--replay-user-messages")
    }

    /// The prompt of a call with text input: the argument, then what came on stdin.
    pub fn text_prompt(&self, stdin: String) -> String {
        match self.prompt.as_deref() {
            None | Some("") => stdin,
            Some(argument) if stdin.is_empty() => argument.into(),
            Some(argument) => format!("{argument}\n{stdin}"),
        }
    }
}
