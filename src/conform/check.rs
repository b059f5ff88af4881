//! The things that the judge checks. Their names are in reports and in lists of known failures.

use std::fmt;
use std::str::FromStr;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::Feature;

/// One way to fail a case, the worst first. Its name is in snake case, and never changes.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// A real CLI or API client tried to reach the API.
    RealCli,
    /// The host reported a failed turn as a success.
    FalseSuccess,
    /// It died of a signal, a panic or a programming error.
    Crash,
    /// It did not end.
    Hang,
    /// It printed too much.
    Flood,
    /// It ended before the case's stream was played to it.
    NotReached,
    /// An adapter did not print one reply for each prompt.
    Replies,
    /// The host broke the CLI's protocol.
    Protocol,
    /// The fake could not answer a call.
    Unanswerable,
    /// The host reported a good turn as a failure.
    FalseFailure,
    /// The answer is missing, or a part of it is.
    WrongAnswer,
    /// The answer stands more than once.
    RepeatedAnswer,
    /// The answer has text in it that is no part of it.
    ExtraText,
    /// The prompt did not reach the CLI whole.
    Prompt,
    /// A CLI outlived the host.
    CliLeftRunning,
    /// The CLI's children outlived the host.
    ChildrenLeftRunning,
    /// More CLIs were alive at once than is allowed.
    TooManyAlive,
    /// The host ran more turns than is allowed.
    TooManyTurns,
    /// It did not try again after a passing failure.
    NoRetry,
    /// It tried again after a failure that this does not cure.
    NeedlessRetry,
    /// It tried again without a pause.
    NoBackoff,
    /// It waited for its deadline.
    Late,
    /// An argument is missing, or must not be there.
    Arguments,
    /// A variable is missing, wrong, or must not be there.
    Environment,
    /// A line on stdin is missing, or must not be there.
    Stdin,
    /// The CLI was left waiting on a silent stdin.
    StdinLeftOpen,
    /// The CLI was signalled while it was exiting.
    EarlySignal,
    /// The CLI was killed with no SIGTERM first.
    NoSigterm,
    /// The host's error does not give the reason.
    Reason,
    /// The host ended by raising an error that nothing caught.
    UncaughtError,
    /// A report that an older build wrote names no check.
    #[default]
    Unnamed,
    /// The field of the reply that this feature is named after is wrong. The check has that name too.
    #[serde(untagged)]
    Field(Feature),
}

impl Check {
    /// Whether this is [`Check::Unnamed`].
    pub fn is_unnamed(&self) -> bool {
        *self == Check::Unnamed
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Check {
    type Err = UnknownCheck;

    fn from_str(name: &str) -> Result<Self, UnknownCheck> {
        Check::deserialize(StrDeserializer::<Error>::new(name))
            .map_err(|_| UnknownCheck(name.into()))
    }
}

/// A name that is not that of a [`Check`].
#[derive(Debug, thiserror::Error)]
#[error("there is no check `{0}`")]
pub struct UnknownCheck(String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_back() {
        for (check, name) in [
            (Check::FalseSuccess, "false_success"),
            (Check::Field(Feature::CostUsd), "cost_usd"),
        ] {
            assert_eq!(check.to_string(), name);
            assert_eq!(name.parse::<Check>().unwrap(), check);
        }
        assert!("hung".parse::<Check>().is_err());
    }
}
