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

/// A block that stalls must not keep all that follows it in memory.
const MOST_HELD_BYTES: usize = 8 << 20;

/// How many stalled blocks are remembered once their frames had to go.
const MOST_STALLED: usize = 64;

/// The subagent, if any, and the position of the content block.
type BlockId = (Option<String>, Option<u64>);

#[derive(Default)]
pub(super) struct Held {
    frames: VecDeque<HeldFrame>,
    bytes: usize,
    /// How much of each unfinished block's text is held.
    open: BTreeMap<BlockId, usize>,
}

struct HeldFrame {
    ms: u64,
    bytes: usize,
    /// `None` for text that had to go, and is kept to find the rest of a secret.
    frame: Option<Frame>,
    delta: Option<(BlockId, String)>,
}

impl Held {
    pub fn push(&mut self, ms: u64, frame: Frame, scrubber: &Scrubber) -> Vec<(u64, Frame)> {
        let delta = self.follow(&frame);
        let bytes =
            size_of::<HeldFrame>() + if let Frame::Data(_, data) = &frame { data.len() } else { 0 };
        self.frames.push_back(HeldFrame { ms, bytes, frame: Some(frame), delta });
        self.bytes += bytes;
        if self.open.is_empty() {
            return self.release_all(scrubber);
        }
        if self.bytes > MOST_HELD_BYTES {
            return self.release_older_half(scrubber);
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

    fn release_older_half(&mut self, scrubber: &Scrubber) -> Vec<(u64, Frame)> {
        let mut left = self.bytes;
        let older = self.frames.iter().take_while(|held| {
            let goes = left > MOST_HELD_BYTES / 2;
            left -= held.bytes;
            goes
        });
        let count = older.count();
        let mut stalled = BTreeMap::<BlockId, String>::new();
        for (block, text) in self.frames.range(..count).filter_map(|held| held.delta.as_ref()) {
            if self.open.contains_key(block) {
                stalled.entry(block.clone()).or_default().push_str(text);
            }
        }
        let released = self.release(count, scrubber);
        for (block, text) in stalled.into_iter().take(MOST_STALLED) {
            let end = &text[text.ceil_char_boundary(text.len().saturating_sub(WINDOW))..];
            *self.open.entry(block.clone()).or_default() += end.len();
            let delta = Some((block, end.into()));
            self.frames.push_front(HeldFrame { ms: 0, bytes: 0, frame: None, delta });
        }
        self.open.retain(|_, held| *held > 0);
        released
    }

    /// Keeps track of the open blocks, and returns the frame's delta if it is one.
    fn follow(&mut self, frame: &Frame) -> Option<(BlockId, String)> {
        let Frame::Data(Stream::Stdout, bytes) = frame else { return None };
        let line = simdutf8::basic::from_utf8(bytes).ok();
        let event = Event::parse(
            line.filter(|line| !self.open.is_empty() || line.contains("stream_event"))?,
        )?;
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
        let mut blocks = BTreeMap::<BlockId, Vec<(usize, &mut String, &mut Option<Frame>)>>::new();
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
        self.bytes -= self.frames.range(..count).map(|held| held.bytes).sum::<usize>();
        self.frames.drain(..count).filter_map(|held| Some((held.ms, held.frame?))).collect()
    }
}

fn piece<'a>(event: &Event<'a>) -> Option<Json<'a>> {
    let Kind::Stream(stream) = &event.kind else { return None };
    let (Delta::Text(piece) | Delta::Thinking(piece) | Delta::ToolInput(piece)) = stream.delta?;
    Some(piece)
}

fn rewrite(frame: &mut Option<Frame>, text: &str) {
    if let Some(Frame::Data(_, bytes)) = frame
        && let Ok(line) = str::from_utf8(bytes)
        && let Some(old) = Event::parse(line).as_ref().and_then(piece)
    {
        *bytes = Splice::new(line).put(old, quote(text)).finish().into_bytes();
    }
}
