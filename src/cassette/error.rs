//! Why a line of a cassette cannot be read. The reader adds the file's name and the line's number.

use super::effect::RuleError;
use super::{FORMAT_VERSION, MOST_MASKS};
use crate::decode::MAX_LINE_BYTES;
use crate::fault::FaultError;

#[derive(Debug, thiserror::Error)]
pub(super) enum LineError {
    #[error("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    #[error("the file is compressed: unpack it first")]
    Compressed,
    #[error("the line is not UTF-8: save the file as UTF-8")]
    NotUtf8,
    /// The parser's message, or the usual cause of such a line.
    #[error("{0}")]
    Syntax(String),

    #[error(
        "this is the CLI's own output, not a cassette: `claude-cassette import FILE -o CASSETTE` makes one of it"
    )]
    CliOutput,
    #[error("not a cassette: the first line has no `claude_cassette` version")]
    NoVersion,
    #[error("{0} is not a format version, such as {FORMAT_VERSION}")]
    BadVersion(String),
    #[error(
        "the format version is {0}, and this release reads up to {FORMAT_VERSION}: upgrade claude-cassette"
    )]
    NewerVersion(u32),
    #[error("`{0}` is part of format version 2, and the header says 1")]
    NeedsVersion2(&'static str),
    #[error(r#"`base` and `"source":"derived"` go together"#)]
    BaseAndSourceDisagree,
    #[error("a header has at most {MOST_MASKS} masks")]
    TooManyMasks,

    #[error(
        "a line needs exactly one of start, stdin, stdout, stderr, base64, eof, signal, effect, exit, cli, command and fault"
    )]
    NotOneKey,
    #[error("the line does not say which `run` it belongs to")]
    MissingRun,
    #[error("this line applies to the whole cassette, and takes no `run`")]
    UnwantedRun,
    #[error("a stream's data must be an object, an array or a string")]
    BadData,
    #[error("bad Base64: {0}")]
    BadBase64(#[from] base64::DecodeError),
    #[error("`{0}` is not a signal's name, such as SIGTERM")]
    BadSignal(String),
    #[error(transparent)]
    BadFault(#[from] FaultError),
    #[error(transparent)]
    BadEffect(#[from] RuleError),
    #[error(r#"an `effect` needs format version 2, and `"effects":true` in the header"#)]
    UnannouncedEffect,

    #[error("a derived cassette holds only `fault` lines")]
    NotAFault,
    #[error("a `fault` belongs in a derived cassette, with this one as its `base`")]
    FaultInRecording,
    #[error("run {0} starts twice")]
    StartsTwice(u32),
    #[error("run {0} has already exited")]
    AfterExit(u32),
    #[error("run {0} has no `start` line before this one")]
    BeforeStart(u32),
}
