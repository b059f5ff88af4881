//! How a folder's placeholder is played where the folder is a Windows one.

use std::ops::Range;

use super::json::depth_of_open_string;
use super::{Notation, Tail};
use crate::redact::placeholder::Placeholder;

/// What the text around a placeholder tells.
pub(in crate::redact) struct Playing {
    /// How to write the folder. It is never [`Notation::Native`].
    pub notation: Notation,
    /// The slashes after it that become backslashes.
    pub backslashes: Vec<Range<usize>>,
    /// In how many layers of JSON it seems to stand, if it was recorded on another system.
    pub depth: usize,
}

impl Playing {
    /// For a placeholder that was found in `text`.
    pub fn of(text: &str, found: &Placeholder<'_>) -> Self {
        let before = &text[..found.span.start];
        let mut playing = Playing {
            notation: found.notation,
            backslashes: Vec::new(),
            depth: 0,
        };
        let tail = Tail::after(text, &found.span, None);
        let count = match found.notation {
            Notation::Native if before.ends_with("file://") => {
                playing.notation = Notation::Url;
                return playing;
            }
            Notation::Native => {
                playing.depth = depth_of_open_string(before);
                tail.likely
            }
            Notation::Backslashes(count) => count,
            _ => return playing,
        };
        playing.notation = Notation::Backslashes(0);
        playing.backslashes = tail.separators;
        playing.backslashes.truncate(count);
        playing
    }
}
