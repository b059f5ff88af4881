//! Finds a secret that is split across streamed deltas.
//!
//! Frames are held back until their content block ends, or until enough text follows them.

use std::collections::{BTreeMap, VecDeque};

use super::Scrubber;
use crate::cassette::{Frame, Stream};
use crate::decode::{Delta, Event, Json, Kind};
use crate::splice::{Splice, quote};

/// How much text must follow a delta before it is released. No secret is longer.
const WINDOW: usize = 8 << 10;

/// The subagent, if any, and the position of the content block.
type BlockId = (Option<String>, Option<u64>);

#[derive(Default)]
pub(super) struct Held {
    frames: VecDeque<HeldFrame>,
    /// How much of each unfinished block's text is held.
    open: BTreeMap<BlockId, usize>,
}

struct HeldFrame {
    ms: u64,
    frame: Frame,
    delta: Option<(BlockId, String)>,
}

impl Held {
    pub fn push(&mut self, ms: u64, frame: Frame, scrubber: &Scrubber) -> Vec<(u64, Frame)> {
        let delta = self.follow(&frame);
        self.frames.push_back(HeldFrame { ms, frame, delta });
        if self.open.is_empty() {
            return self.release_all(scrubber);
        }
        if self.open.values().any(|held| *held < 2 * WINDOW) {
            return Vec::new();
        }
        // Release up to the first delta that has less than a window of its block after it.
        let mut following = self.open.clone();
        let safe = self.frames.iter().take_while(|held| {
            let Some((block, text)) = &held.delta else { return true };
            following.get_mut(block).is_none_or(|left| {
                *left = left.saturating_sub(text.len());
                *left >= WINDOW
            })
        });
        self.release(safe.count(), scrubber)
    }

    pub fn release_all(&mut self, scrubber: &Scrubber) -> Vec<(u64, Frame)> {
        self.open.clear();
        self.release(self.frames.len(), scrubber)
    }

    /// Keeps track of the open blocks, and returns the frame's delta if it is one.
    fn follow(&mut self, frame: &Frame) -> Option<(BlockId, String)> {
        let Frame::Data(Stream::Stdout, bytes) = frame else { return None };
        let event = Event::parse(str::from_utf8(bytes).ok()?)?;
        let parent = event.parent_tool_use_id.as_deref().map(str::to_owned);
        let Kind::Stream(stream) = &event.kind else {
            if matches!(event.kind, Kind::Result(_)) {
                self.open.retain(|(subagent, _), _| subagent.is_some());
            }
            return None;
        };
        let block = (parent, stream.index);
        if stream.kind == "content_block_stop" {
            self.open.remove(&block);
        }
        let text = piece(&event)?.text()?.into_owned();
        *self.open.entry(block.clone()).or_default() += text.len();
        Some((block, text))
    }

    fn release(&mut self, count: usize, scrubber: &Scrubber) -> Vec<(u64, Frame)> {
        let mut blocks = BTreeMap::<BlockId, Vec<(usize, &mut String, &mut Frame)>>::new();
        for (position, held) in self.frames.iter_mut().enumerate() {
            if let Some((block, text)) = &mut held.delta {
                blocks.entry(block.clone()).or_default().push((position, text, &mut held.frame));
            }
        }
        for (block, mut deltas) in blocks {
            let joined: String = deltas.iter().map(|(_, text, _)| text.as_str()).collect();
            let released: usize = deltas
                .iter()
                .filter(|(position, ..)| *position < count)
                .map(|(_, text, _)| text.len())
                .sum();
            // A match that starts later may not be whole yet.
            let found: Vec<_> = scrubber
                .find(&joined)
                .into_iter()
                .filter(|(span, _)| span.start < released)
                .collect();
            let mut start = 0;
            for (_, text, frame) in &mut deltas {
                let own = start..start + text.len();
                start = own.end;
                let mut clean = String::new();
                let mut done = own.start;
                for (span, placeholder) in
                    found.iter().filter(|(span, _)| span.start < own.end && own.start < span.end)
                {
                    if span.start >= own.start {
                        clean.extend([&joined[done..span.start], placeholder]);
                    }
                    done = span.end.min(own.end);
                }
                if done > own.start {
                    **text = clean + &joined[done..own.end];
                    rewrite(frame, text);
                }
            }
            if let Some(held) = self.open.get_mut(&block) {
                *held = deltas
                    .iter()
                    .filter(|(position, ..)| *position >= count)
                    .map(|(_, text, _)| text.len())
                    .sum();
            }
        }
        self.frames.drain(..count).map(|held| (held.ms, held.frame)).collect()
    }
}

fn piece<'a>(event: &Event<'a>) -> Option<Json<'a>> {
    let Kind::Stream(stream) = &event.kind else { return None };
    let (Delta::Text(piece) | Delta::Thinking(piece) | Delta::ToolInput(piece)) = stream.delta?;
    Some(piece)
}

fn rewrite(frame: &mut Frame, text: &str) {
    if let Frame::Data(_, bytes) = frame
        && let Ok(line) = str::from_utf8(bytes)
        && let Some(old) = Event::parse(line).as_ref().and_then(piece)
    {
        *bytes = Splice::new(line).put(old, quote(text)).finish().into_bytes();
    }
}
