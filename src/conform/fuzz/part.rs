//! The parts that a generated stream is made of.

use std::fmt;
use std::str::FromStr;

use strum::VariantArray;

use crate::util::text::suggestion;

/// One part of a stream. It is written `KIND`, or `KIND:VARIANT`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    /// What it is.
    pub kind: Kind,
    /// Chooses its details, such as a size, a place or a value.
    pub variant: u8,
}

/// What a part is. Its name is in reports and in lists of known failures, and never changes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "docs/fuzz.md describes each")]
pub enum Kind {
    Subagent,
    BackgroundSubagent,
    SubagentEnds,
    SubagentFails,
    Text,
    Thinking,
    EmptyThinking,
    RedactedThinking,
    ServerTool,
    Parallel,
    Bash,
    BashError,
    BashEmpty,
    Read,
    ReadImage,
    ToolSearch,
    Mcp,
    McpError,
    McpImage,
    ApiRetry,
    OutputCap,
    LimitWarning,
    Compaction,
    SessionHook,
    TurnSummary,
    Unicode,
    Quotes,
    ErrorWords,
    JsonText,
    ControlCharacters,
    LongText,
    Overloaded,
    ServerError,
    RateLimited,
    BrokenStream,
    UsageLimit,
    NoCredit,
    LoginLost,
    InvalidRequest,
    PromptTooLong,
    Refusal,
    MaxTurns,
    Cut,
    CutMidway,
    Killed,
    Split,
    HugeLine,
    Stderr,
    Noise,
    Crlf,
    RawSeparators,
    LoneSurrogate,
    #[strum(serialize = "invalid-utf8")]
    InvalidUtf8,
    UnknownEvent,
    UnknownSubtype,
    UnknownField,
    JunkFigure,
    MissingFigure,
}

/// How a part acts on the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Something that the model or the CLI does in the course of the turn.
    Step,
    /// Odd text in the next piece of content.
    Words,
    /// The turn fails in this way. Of several, the last counts.
    Ending,
    /// A fault that takes the result away.
    FatalFault,
    /// A fault that changes no verdict.
    Fault,
}

/// What the fuzzer knows of a kind.
pub(super) struct About {
    pub role: Role,
    /// How often it is drawn, against the others.
    pub weight: u32,
    /// The case that shows it by itself. A host gets the part only if it gets that case, and a
    /// fault has that case's evidence.
    pub case: &'static str,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Kind] = Self::VARIANTS;

    /// The name that a user sees.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The id of the case that shows it by itself.
    pub fn case(self) -> &'static str {
        self.about().case
    }

    pub(super) fn role(self) -> Role {
        self.about().role
    }

    pub(super) fn about(self) -> About {
        use Role::{Ending, FatalFault, Fault, Step, Words};
        let (role, weight, case) = match self {
            Self::Subagent => (Step, 30, "answer/subagent-apart"),
            Self::BackgroundSubagent => (Step, 12, "result/background-work"),
            Self::SubagentEnds => (Step, 20, "answer/subagent-apart"),
            Self::SubagentFails => (Step, 10, "answer/subagent-apart"),
            Self::Text => (Step, 24, "answer/not-doubled"),
            Self::Thinking => (Step, 20, "answer/thinking-apart"),
            Self::EmptyThinking => (Step, 8, "live/empty-thinking"),
            Self::RedactedThinking => (Step, 8, "live/redacted-thinking"),
            Self::ServerTool => (Step, 8, "live/server-tool"),
            Self::Parallel => (Step, 24, "answer/after-a-tool"),
            Self::Bash => (Step, 24, "answer/after-a-tool"),
            Self::BashError => (Step, 20, "answer/after-a-tool"),
            Self::BashEmpty => (Step, 8, "answer/after-a-tool"),
            Self::Read => (Step, 10, "answer/after-a-tool"),
            Self::ReadImage => (Step, 10, "live/image-result"),
            Self::ToolSearch => (Step, 6, "live/tool-reference"),
            Self::Mcp => (Step, 12, "vocabulary/tool-result-as-list"),
            Self::McpError => (Step, 10, "vocabulary/tool-result-as-list"),
            Self::McpImage => (Step, 6, "live/image-result"),
            Self::ApiRetry => (Step, 24, "api/cli-retried"),
            Self::OutputCap => (Step, 12, "answer/continued"),
            Self::LimitWarning => (Step, 12, "limit/warning-is-no-failure"),
            Self::Compaction => (Step, 24, "live/compaction"),
            Self::SessionHook => (Step, 6, "live/session-start-hook"),
            Self::TurnSummary => (Step, 6, "live/turn-summary"),
            Self::Unicode => (Words, 8, "answer/unicode"),
            Self::Quotes => (Words, 6, "answer/several-lines"),
            Self::ErrorWords => (Words, 10, "answer/mentions-errors"),
            Self::JsonText => (Words, 8, "answer/is-json"),
            Self::ControlCharacters => (Words, 6, "answer/not-doubled"),
            Self::LongText => (Words, 6, "framing/line-over-64k"),
            Self::Overloaded => (Ending, 3, "api/overloaded"),
            Self::ServerError => (Ending, 1, "api/server-error"),
            Self::RateLimited => (Ending, 1, "api/rate-limited"),
            Self::BrokenStream => (Ending, 1, "api/connection-lost"),
            Self::UsageLimit => (Ending, 2, "limit/reached"),
            Self::NoCredit => (Ending, 1, "api/no-credit"),
            Self::LoginLost => (Ending, 1, "api/login-lost"),
            Self::InvalidRequest => (Ending, 1, "api/invalid-request"),
            Self::PromptTooLong => (Ending, 1, "api/prompt-too-long"),
            Self::Refusal => (Ending, 1, "api/refusal"),
            Self::MaxTurns => (Ending, 1, "result/max-turns"),
            Self::Cut => (FatalFault, 2, "result/cut"),
            Self::CutMidway => (FatalFault, 2, "result/cut-mid-answer"),
            Self::Killed => (FatalFault, 2, "result/killed"),
            Self::Split => (Fault, 6, "framing/split-characters"),
            Self::HugeLine => (Fault, 2, "framing/line-over-1m"),
            Self::Stderr => (Fault, 4, "process/stderr-is-no-failure"),
            Self::Noise => (Fault, 4, "framing/noise"),
            Self::Crlf => (Fault, 2, "framing/crlf"),
            Self::RawSeparators => (Fault, 2, "framing/line-separators"),
            Self::LoneSurrogate => (Fault, 3, "framing/lone-surrogate"),
            Self::InvalidUtf8 => (Fault, 2, "framing/invalid-utf8"),
            Self::UnknownEvent => (Fault, 4, "vocabulary/unknown-type"),
            Self::UnknownSubtype => (Fault, 4, "vocabulary/unknown-system-subtype"),
            Self::UnknownField => (Fault, 4, "vocabulary/unknown-field"),
            Self::JunkFigure => (Fault, 6, "usage/count-is-an-object"),
            Self::MissingFigure => (Fault, 3, "vocabulary/no-usage"),
        };
        About { role, weight, case }
    }

    /// Kinds that are like this one, but plainer. They bring one bug's streams to the same cause.
    pub(super) fn plainer(self) -> &'static [Kind] {
        match self {
            Self::Subagent | Self::BashError | Self::BashEmpty | Self::Read | Self::Mcp => {
                &[Self::Bash]
            }
            Self::BackgroundSubagent => &[Self::Subagent],
            Self::SubagentFails => &[Self::SubagentEnds, Self::BashError],
            Self::MaxTurns => &[Self::Bash, Self::Overloaded],
            Self::EmptyThinking | Self::RedactedThinking => &[Self::Thinking],
            Self::Thinking | Self::ServerTool | Self::OutputCap => &[Self::Text],
            Self::ReadImage => &[Self::Bash, Self::Read],
            Self::ToolSearch => &[Self::Bash, Self::Mcp],
            Self::McpError => &[Self::BashError, Self::Mcp],
            Self::McpImage => &[Self::ReadImage, Self::Mcp],
            Self::CutMidway | Self::Killed => &[Self::Cut],
            Self::Overloaded => &[],
            _ if self.role() == Role::Ending => &[Self::Overloaded],
            _ => &[],
        }
    }
}

impl Part {
    /// The one of `choices` that this part's variant stands for.
    pub(super) fn choose<T: Copy>(self, choices: &[T]) -> T {
        choices[usize::from(self.variant) % choices.len()]
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.variant {
            0 => f.write_str(self.kind.name()),
            variant => write!(f, "{}:{variant}", self.kind.name()),
        }
    }
}

/// Text that is not the name of a part.
#[derive(Debug, thiserror::Error)]
pub enum PartError {
    /// No kind has this name.
    #[error("a stream has no part `{0}`{hint}", hint = suggestion(.0, Kind::ALL.iter().map(|kind| kind.name())))]
    UnknownKind(String),
    /// What follows the colon.
    #[error("the variant `{0}` is not a number from 0 to 255")]
    BadVariant(String),
}

impl FromStr for Kind {
    type Err = PartError;

    fn from_str(name: &str) -> Result<Self, PartError> {
        let found = Kind::ALL.iter().find(|kind| kind.name() == name);
        found
            .copied()
            .ok_or_else(|| PartError::UnknownKind(name.into()))
    }
}

impl FromStr for Part {
    type Err = PartError;

    fn from_str(text: &str) -> Result<Self, PartError> {
        let (name, variant) = text.split_once(':').unwrap_or((text, "0"));
        Ok(Part {
            kind: name.parse()?,
            variant: variant
                .parse()
                .map_err(|_| PartError::BadVariant(variant.into()))?,
        })
    }
}
