//! What can go wrong with a fake.

use std::fmt::Display;

use super::{FileError, Problem};
use crate::cassette::Mask;
use crate::util::text::printable;

/// Why a fake could not start, or did not end well.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The test crate lacks [`enable_fake!`](crate::enable_fake).
    #[error("put `claude_cassette::enable_fake!();` at the top of this test crate")]
    NotEnabled,
    /// A builder's method got a value that cannot be used.
    #[error("{option}: {reason}")]
    #[non_exhaustive]
    InvalidOption {
        /// The name of the method.
        option: &'static str,
        /// What is wrong with the value.
        reason: String,
    },
    /// A cassette or script is missing, or has a mistake.
    #[error(transparent)]
    File(#[from] FileError),
    /// The calls did not match the cassettes.
    #[error("verification failed: {}", one_per_line(.0))]
    Verification(Vec<Problem>),
    /// A recording did not take the cassette's place.
    #[error("{reason}")]
    #[non_exhaustive]
    NotRecorded {
        /// Why not, and where the new recording is instead.
        reason: String,
    },
    /// Calls or problems were asked of a recorder, which keeps no journal.
    #[error("calls and problems are listed only in a replay, not while recording")]
    NotReplaying,
    /// Anything else, such as a full disk or a release that cannot be fetched.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(super) fn invalid(option: &'static str, reason: impl Display) -> Self {
        Error::InvalidOption {
            option,
            reason: reason.to_string(),
        }
    }

    /// Sorts an error of the lower layers.
    pub(super) fn internal(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(file_error) => Error::File(file_error),
            Err(error) => Error::Other(error.into()),
        }
    }

    /// The message with all its causes, safe for a terminal.
    pub(super) fn into_message(self) -> String {
        let message = format!("{:#}", anyhow::Error::new(self));
        format!("claude-cassette: {}", printable(&message))
    }
}

/// For the methods that panic, at the line of the test that called them.
#[track_caller]
pub(super) fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{}", error.into_message()),
    }
}

pub(super) fn parse_version(option: &'static str, text: &str) -> Result<semver::Version, Error> {
    text.parse()
        .map_err(|error| Error::invalid(option, format!("`{text}` is not a version: {error}")))
}

fn one_per_line(problems: &[Problem]) -> String {
    let lines: Vec<_> = problems.iter().map(Problem::to_string).collect();
    lines.join("\n")
}

pub(super) fn parse_masks(patterns: &[String]) -> Result<Vec<Mask>, Error> {
    let masks: Result<_, _> = patterns.iter().map(|pattern| pattern.parse()).collect();
    masks.map_err(|reason| Error::invalid("masking", reason))
}
