//! A regular expression for text that may differ between a recording and the live call.

use std::fmt;
use std::str::FromStr;

use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::util::text::excerpt;

// A search takes time in proportion to the compiled size, and a stranger may have written the mask.
const MOST_COMPILED_BYTES: usize = 64 << 10;
const MOST_GROUPS: usize = 20;

/// The value of `--mask`, or one of a header's `masks`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mask(Regex);

/// Why a text cannot be a mask.
#[derive(Debug, thiserror::Error)]
#[error("the mask `{}` {flaw}", excerpt(.pattern, 80))]
pub struct MaskError {
    pattern: String,
    flaw: Flaw,
}

#[derive(Debug, thiserror::Error)]
enum Flaw {
    #[error("cannot be used as a regular expression: {0}")]
    Syntax(regex_lite::Error),
    #[error("matches the empty string: it must need at least one character, as with `+` for `*`")]
    MatchesEmpty,
    #[error("has over {MOST_GROUPS} groups: write `(?:…)` for one that only groups")]
    TooManyGroups,
}

impl Mask {
    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(crate) fn regex(&self) -> &Regex {
        &self.0
    }
}

impl FromStr for Mask {
    type Err = MaskError;

    fn from_str(pattern: &str) -> Result<Self, MaskError> {
        let built = RegexBuilder::new(pattern)
            .size_limit(MOST_COMPILED_BYTES)
            .build();
        let flaw = match built {
            Err(error) => Flaw::Syntax(error),
            // The whole match counts as a group too.
            Ok(regex) if regex.captures_len() > MOST_GROUPS + 1 => Flaw::TooManyGroups,
            Ok(regex) if regex.is_match("") => Flaw::MatchesEmpty,
            Ok(regex) => return Ok(Mask(regex)),
        };
        let pattern = pattern.into();
        Err(MaskError { pattern, flaw })
    }
}

impl TryFrom<String> for Mask {
    type Error = MaskError;

    fn try_from(pattern: String) -> Result<Self, MaskError> {
        pattern.parse()
    }
}

impl From<Mask> for String {
    fn from(mask: Mask) -> String {
        mask.as_str().into()
    }
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&excerpt(self.as_str(), 120))
    }
}

#[cfg(test)]
mod tests {
    use super::Mask;

    #[test]
    fn a_mask_that_cannot_work_is_refused_with_the_reason() {
        for (pattern, reason) in [
            ("id-(", "cannot be used as a regular expression"),
            ("(?<=id-)[0-9]+", "look-around"),
            ("", "matches the empty string"),
            ("[0-9]*", "matches the empty string"),
            ("(?:a{1000}){1000}", "size limit"),
            (&"(a)".repeat(21), "has over 20 groups"),
        ] {
            let message = pattern.parse::<Mask>().unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
