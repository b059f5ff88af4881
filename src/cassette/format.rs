//! What a cassette holds.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mask;
use super::effect::Effect;
use crate::fault::Fault;
use crate::sys::Exit;

/// The newest version that this release reads. A file is written in the oldest that can hold it.
pub const FORMAT_VERSION: u32 = 2;

/// Each mask adds to the time that a call takes, and a stranger may have written the cassette.
pub const MOST_MASKS: usize = 64;

/// The first line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Header {
    /// The format's version.
    #[schemars(range(min = 1, max = 2))]
    pub claude_cassette: u32,
    /// The oldest version whose reader can play this file by skipping the keys that it does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readable_as: Option<u32>,
    /// Where the content came from.
    pub source: Source,
    /// The release that was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cli: Option<String>,
    /// The day of the recording, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// One line on what it shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// Serve any prompt and options, as the built-ins do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub any_call: bool,
    /// For a derived cassette: a built-in's name, or a path from this file's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// For a scripted recording: the variables that the script set, and not the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script_env: Option<Vec<String>>,
    /// Whether the runs' changes to their working folders were recorded. Since version 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub effects: bool,
    /// Regular expressions for text that may differ in the live call. Since version 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", length(max = MOST_MASKS))]
    pub masks: Vec<Mask>,
}

impl Header {
    /// The value for `date`.
    pub fn today() -> String {
        jiff::Timestamp::now().strftime("%F").to_string()
    }

    /// A header with nothing optional in it. The writer raises its version if a key needs that.
    pub fn new(source: Source) -> Self {
        Header {
            claude_cassette: 1,
            readable_as: None,
            source,
            cli: None,
            date: None,
            about: None,
            any_call: false,
            base: None,
            script_env: None,
            effects: false,
            masks: Vec::new(),
        }
    }

    /// Names a part of this header that version 1 lacks, if it has one.
    pub(super) fn part_of_version_2(&self) -> Option<&'static str> {
        if self.effects {
            return Some("effects");
        }
        if self.source == Source::Imported {
            return Some("imported");
        }
        if !self.masks.is_empty() {
            return Some("masks");
        }
        None
    }
}

/// Where a cassette's content came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A real CLI on the caller's own login.
    Live,
    /// A real CLI against the mock API.
    Scripted,
    /// Another cassette plus faults.
    Derived,
    /// Output that was saved without the recorder. Since version 2.
    Imported,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a process was started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The arguments, without the program's name.
    pub argv: Vec<String>,
    /// The variables that shape the CLI's behaviour, and placeholders for credentials.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

/// One of the process's three streams.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// From the host.
    Stdin,
    /// From the CLI.
    Stdout,
    /// From the CLI.
    Stderr,
}

/// Something that happened in a run.
#[derive(Debug, Clone, PartialEq)]
pub enum Frame {
    /// The process started.
    Start(Start),
    /// A line with its LF, or the unterminated end of a stream.
    Data(Stream, Vec<u8>),
    /// The host closed stdin.
    Eof,
    /// The host sent this signal.
    Signal(String),
    /// The run changed its working folder.
    Effect(Box<Effect>),
    /// The process ended.
    Exit(Exit),
}

/// Any line after the header.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    /// Part of a run. The frames of concurrent runs interleave.
    Frame {
        /// The run's number.
        run: u32,
        /// Milliseconds since the run started.
        ms: u64,
        /// What happened.
        frame: Frame,
    },
    /// The release, where the recorder learnt it after it wrote the header.
    Cli(String),
    /// How the recorded command ended.
    Command(Exit),
    /// An edit to make when the cassette is played.
    Fault(Fault),
}
