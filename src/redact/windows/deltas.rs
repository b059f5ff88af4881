//! Respells the paths in streamed deltas for Windows, as a path may be split across them.

use crate::cassette::Frame;
use crate::redact::deltas::{Content, Held, Released};
use crate::redact::placeholder::{Meaning, Spelling, placeholders_in};
use crate::redact::scrubber::Found;

use super::Playing;

/// Takes the frames of one run while it is compiled.
///
/// A line is played by itself, so it must hold all that its own paths need. In what this returns,
/// deltas have their backslashes, and their placeholders say that nothing more is to be turned.
#[derive(Default)]
pub(crate) struct WindowsDeltas {
    held: Held,
}

impl WindowsDeltas {
    /// Returns the frames that are ready, in order.
    pub fn push(&mut self, ms: u64, frame: Frame) -> Vec<(u64, Frame)> {
        let is_last = matches!(frame, Frame::Exit(_));
        let mut frames = frames_of(self.held.push(ms, frame, &mut changes_in));
        if is_last {
            frames.extend(self.finish());
        }
        frames
    }

    /// Returns the rest of a run that has no exit.
    pub fn finish(&mut self) -> Vec<(u64, Frame)> {
        frames_of(self.held.release_all(&mut changes_in))
    }
}

fn frames_of(released: Vec<Released>) -> Vec<(u64, Frame)> {
    released.into_iter().map(|it| (it.ms, it.frame)).collect()
}

fn changes_in(text: &str, content: Content) -> Vec<Found> {
    let depth = match content {
        Content::Text => 0,
        Content::Json => 1,
    };
    let mut changes = Vec::new();
    for found in placeholders_in(text) {
        let Meaning::Path(folder) = found.meaning else {
            continue;
        };
        let playing = Playing::of(text, &found);
        let spelling = match found.spelling {
            Spelling::Plain => Spelling::of_depth(depth.max(playing.depth)),
            recorded => recorded,
        };
        let placeholder = spelling.mark(&playing.notation.mark(folder.path));
        changes.push(Found::change(found.span, &placeholder));
        let backslash = spelling.apply("\\");
        for separator in playing.backslashes {
            changes.push(Found::change(separator, &backslash));
        }
    }
    changes
}
