//! Replaces masked values in text that is played in pieces, as a value may be split across them.

use std::collections::HashMap;
use std::ops::Range;

use super::Ambiguous;
use crate::decode::{Event, Kind};
use crate::redact::Live;
use crate::redact::deltas::{BlockId, Joined, delta_string};
use crate::redact::scrubber::Found;
use crate::util::splice::{Splice, quote, without_line_separators};

/// The deltas of one turn, or the lines of its answer in the text format.
///
/// Each piece is added before the first is played, and is known by its position on the tape.
#[derive(Default)]
pub(crate) struct Pieces {
    texts: Vec<Text>,
    /// The text that the next delta of a block belongs to.
    open: HashMap<BlockId, usize>,
    places: HashMap<u64, (usize, Range<usize>)>,
}

#[derive(Default)]
struct Text {
    joined: Joined,
    /// The search waits for the first piece, because a reply of the host's may bring more values.
    is_searched: bool,
}

impl Pieces {
    /// Adds a stream event.
    pub fn add_event(&mut self, position: u64, line: &str) {
        let Some(event) = Event::parse(line) else {
            return;
        };
        let Kind::Stream(stream) = &event.kind else {
            return;
        };
        let parent = event.parent_tool_use_id.as_deref().map(str::to_owned);
        let block = (parent, stream.index);
        if stream.kind == "content_block_start" {
            self.open.remove(&block);
        }
        if let Some(piece) = delta_string(&event).and_then(|string| string.text()) {
            self.add(block, position, &piece);
        }
    }

    /// Adds a line of the text format.
    pub fn add_line(&mut self, position: u64, line: &str) {
        self.add(BlockId::default(), position, line);
    }

    fn add(&mut self, block: BlockId, position: u64, piece: &str) {
        let index = *self.open.entry(block).or_insert(self.texts.len());
        if index == self.texts.len() {
            self.texts.push(Text::default());
        }
        let text = &mut self.texts[index].joined.text;
        let start = text.len();
        text.push_str(piece);
        self.places.insert(position, (index, start..text.len()));
    }

    /// The piece at `position` with the live values, if that differs.
    pub fn live_piece(&mut self, position: u64, call: &Live) -> Result<Option<String>, Ambiguous> {
        let Some((index, span)) = self.places.get(&position) else {
            return Ok(None);
        };
        let text = &mut self.texts[*index];
        if !text.is_searched {
            let values = call.masking.values.borrow();
            for (span, live) in values.changes_in_text(&text.joined.text)? {
                text.joined.found.push(Found::change(span, &live));
            }
            text.is_searched = true;
        }
        text.joined.position = span.start;
        Ok(text.joined.next_delta(span.len()))
    }

    /// The same for a stream event, whose line is returned.
    pub fn live_event(
        &mut self,
        position: u64,
        line: &str,
        call: &Live,
    ) -> Result<Option<String>, Ambiguous> {
        if !self.places.contains_key(&position) {
            return Ok(Some(call.event_with_masked_values(line)?.into_owned()));
        }
        let Some(piece) = self.live_piece(position, call)? else {
            return Ok(None);
        };
        let Some(old) = Event::parse(line).as_ref().and_then(delta_string) else {
            return Ok(None);
        };
        let new = without_line_separators(&quote(&piece));
        Ok(Some(Splice::new(line).put(old, new).finish()))
    }
}
