//! Why the fake cannot go on, and whose fault that is.

use std::fmt::Write;
use std::io;

use serde::{Deserialize, Serialize};

use crate::cassette::Mask;
use crate::protocol::tool::Unknown;
use crate::redact::Ambiguous;
use crate::util::text::{command_line, excerpt};

/// The fake cannot answer as the real CLI would. The call exits with 125, and verification fails.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Host(#[from] HostFailure),
    #[error(transparent)]
    Cassette(#[from] CassetteFailure),
    #[error("the fake cannot {doing}: {cause}")]
    Machine {
        doing: &'static str,
        cause: io::Error,
    },
}

/// The host did not do what the recorded host did.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HostFailure {
    #[error("no recording matches this call. The nearest is {nearest}:{}", side_by_side(.differences))]
    Unmatched {
        nearest: String,
        differences: Vec<Difference>,
    },
    #[error("every turn that matches this call (\"{prompt}\") has been played.")]
    AllPlayed { prompt: String },
    #[error("the host strayed from {run}:{}", side_by_side(std::slice::from_ref(.difference.as_ref())))]
    Strayed {
        run: String,
        difference: Box<Difference>,
    },
    #[error("the host closed stdin{}, and the fake was waiting for {awaited}", while_playing(.run))]
    ClosedStdin {
        awaited: String,
        run: Option<String>,
    },
    #[error("the fake gave up waiting for {awaited}{}.", while_playing(.run))]
    TimedOut {
        awaited: String,
        run: Option<String>,
    },
    /// The working folder is not the one that the effects were recorded in. `what` says how.
    #[error("the effects of {run} do not fit the working folder: {what}.")]
    OtherFolder { run: String, what: String },
    /// One of the host's own MCP servers could not be reached, or failed.
    #[error("{0}")]
    McpServer(String),
}

/// The cassettes lack what this call needs.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CassetteFailure {
    #[error("the recording of {run} was cut here.")]
    Cut { run: String },
    #[error("no recording holds `claude {command}`.")]
    NoSubcommand { command: String },
    #[error("this call has a JSON schema that {run} cannot satisfy.")]
    NoStructuredOutput { run: String },
    #[error("{script} has no reply left for \"{}\".", excerpt(.message, 160))]
    NoReply { script: String, message: String },
    /// The text completes "the fake cannot know".
    #[error("the fake cannot know {0}.")]
    Unknown(String),
    #[error("an effect of {run} is refused: {cause}.")]
    Effect { run: String, cause: String },
    #[error("{0}.")]
    Ambiguous(Ambiguous),
    #[error("the mask `{0}` takes too long to search this call.")]
    SlowMask(Mask),
}

impl From<Ambiguous> for Failure {
    fn from(ambiguous: Ambiguous) -> Self {
        CassetteFailure::Ambiguous(ambiguous).into()
    }
}

impl From<Unknown> for CassetteFailure {
    fn from(Unknown(why): Unknown) -> Self {
        CassetteFailure::Unknown(format!("what the real CLI would do here: {why}"))
    }
}

/// One thing in which the live call differs from a recorded one.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    /// What differs.
    pub what: String,
    /// The value of `--ignore` that would accept it, if there is one.
    pub ignore: Option<String>,
    /// The further masks that would accept the call with all its differences, if any are known.
    pub masks: Vec<Mask>,
    pub recorded: Option<String>,
    pub live: Option<String>,
}

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// The program under test.
    Host,
    /// The recordings or scripts that it was given.
    Cassette,
    /// The disk, or another resource.
    Machine,
}

impl Failure {
    /// For `map_err`. `doing` completes "the fake cannot".
    pub fn machine(doing: &'static str) -> impl FnOnce(io::Error) -> Failure {
        move |cause| Failure::Machine { doing, cause }
    }

    /// For `map_err`, after a read or write in the state folder.
    pub fn state_folder(cause: io::Error) -> Failure {
        Failure::machine("use its state folder")(cause)
    }

    pub fn blame(&self) -> Blame {
        match self {
            Failure::Host(_) => Blame::Host,
            Failure::Cassette(_) => Blame::Cassette,
            Failure::Machine { .. } => Blame::Machine,
        }
    }

    /// What the user can do about it. `record` is the command that would make the cassette again.
    pub fn advice(&self, record: &str) -> Option<String> {
        Some(match self {
            Failure::Host(HostFailure::Unmatched { differences, .. }) => {
                ignore_or_record(differences, record)
            }
            Failure::Host(HostFailure::Strayed { difference, .. }) => {
                ignore_or_record(std::slice::from_ref(difference.as_ref()), record)
            }
            Failure::Host(HostFailure::OtherFolder { .. }) => format!(
                "Start the test from the files that the recording started from, or record again with {record}. If the host itself writes a file in that folder during a turn, list it in .gitignore first."
            ),
            Failure::Host(HostFailure::AllPlayed { .. }) => {
                "Name one more cassette, or add --repeat.".into()
            }
            Failure::Host(HostFailure::TimedOut { .. }) => {
                "If the host is only slow, raise --patience.".into()
            }
            Failure::Cassette(CassetteFailure::Cut { .. }) => {
                format!("Record it again with {record}.")
            }
            Failure::Cassette(CassetteFailure::NoSubcommand { .. }) => {
                format!("{record} can make one.")
            }
            Failure::Cassette(CassetteFailure::NoStructuredOutput { .. }) => {
                "Give the answer with --structured JSON.".into()
            }
            Failure::Cassette(CassetteFailure::NoReply { .. }) => {
                "Add a reply: one that calls a tool is never repeated.".into()
            }
            Failure::Cassette(CassetteFailure::Unknown(_)) => {
                "If that is about a tool, give its call a `result`, or a rule that allows it. \
                 Otherwise run the test with --real."
                    .into()
            }
            Failure::Cassette(CassetteFailure::Ambiguous(_)) => {
                format!("Record again with {record}, with values that differ from each other.")
            }
            Failure::Cassette(CassetteFailure::SlowMask(_)) => {
                "Make it match less, for example by starting it with fixed text.".into()
            }
            Failure::Host(HostFailure::ClosedStdin { .. } | HostFailure::McpServer(_))
            | Failure::Cassette(CassetteFailure::Effect { .. })
            | Failure::Machine { .. } => return None,
        })
    }
}

fn ignore_or_record(differences: &[Difference], record: &str) -> String {
    let masks = differences.iter().flat_map(|difference| &difference.masks);
    let mask_options = command_line(masks.flat_map(|mask| ["--mask", mask.as_str()]));
    if !mask_options.is_empty() {
        return format!(
            "If that text changes with every run, add `{mask_options}`. Otherwise record again with {record}."
        );
    }
    let mut options = Vec::new();
    for difference in differences {
        let Some(field) = &difference.ignore else {
            return format!(
                "The recording lacks what this format prints, so record again with {record}."
            );
        };
        let option = format!("--ignore {field}");
        if !options.contains(&option) {
            options.push(option);
        }
    }
    let options = options.join(" ");
    format!("If the change is meant, add `{options}`, or record again with {record}.")
}

fn while_playing(run: &Option<String>) -> String {
    match run {
        Some(run) => format!(" while playing {run}"),
        None => String::new(),
    }
}

/// Both values of each difference, from a little before the place where they part.
fn side_by_side(differences: &[Difference]) -> String {
    let mut text = String::new();
    for difference in differences {
        let start = difference.common_start().saturating_sub(60);
        let show = |value: &Option<String>| {
            let Some(value) = value else {
                return "(none)".into();
            };
            let lead = if start > 0 { "…" } else { "" };
            let rest = &value[value.floor_char_boundary(start)..];
            format!("{lead}\"{}\"", excerpt(rest, 160))
        };
        let _ = write!(
            text,
            "\n  {}\n    recorded: {}\n    live:     {}",
            difference.what,
            show(&difference.recorded),
            show(&difference.live)
        );
    }
    text
}

impl Difference {
    /// A difference in `field`, which is also what `--ignore` calls it.
    pub fn in_field(field: &str, recorded: Option<&str>, live: Option<&str>) -> Self {
        Difference {
            what: field.into(),
            ignore: Some(field.into()),
            masks: Vec::new(),
            recorded: recorded.map(Into::into),
            live: live.map(Into::into),
        }
    }

    /// How many bytes the two values start with in common.
    pub fn common_start(&self) -> usize {
        let (Some(recorded), Some(live)) = (&self.recorded, &self.live) else {
            return 0;
        };
        let pairs = recorded.bytes().zip(live.bytes());
        pairs.take_while(|(a, b)| a == b).count()
    }
}
