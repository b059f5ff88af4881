//! What verification can find.

use std::fmt;

use crate::cassette::Mask;

/// One thing that was wrong with a host's calls.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What kind of problem it is.
    pub kind: ProblemKind,
    /// The details, for a person. The wording may change.
    pub message: String,
    /// The position of the `--mask` that did nothing. A snapshot may still have a use for it.
    pub(crate) unused_mask: Option<usize>,
}

/// The kinds of [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProblemKind {
    /// The fake could not serve a call to its end, as when it matched no recording.
    FailedCall,
    /// The fake refused every call before a turn, as the real CLI would.
    OnlyRefused,
    /// The host never called the fake.
    NeverCalled,
    /// A recorded turn was not played, or a reply of a script was not used.
    Unplayed,
    /// An option or a fault had no effect.
    UnusedOption,
    /// The spending guard blocked a request to the API.
    BlockedRequest,
    /// The fake could not write down all its calls.
    IncompleteJournal,
}

impl ProblemKind {
    pub(crate) fn with(self, message: impl Into<String>) -> Problem {
        Problem {
            kind: self,
            message: message.into(),
            unused_mask: None,
        }
    }
}

impl Problem {
    /// `why` completes "did nothing".
    pub(crate) fn of_unused_mask(position: usize, mask: &Mask, why: &str) -> Self {
        Problem {
            unused_mask: Some(position),
            ..ProblemKind::UnusedOption.with(format!("--mask `{mask}` did nothing: {why}"))
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
