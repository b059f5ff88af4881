//! Puts the answer together from the main thread's messages.
//!
//! A result holds only the last message of an answer that was continued, and on older releases only
//! that message's last text block. Usually it is the whole answer, so the text here stays escaped.

use std::borrow::Cow;

use super::Json;
use super::json::unescape;
use super::limits::MOST_ANSWER_BYTES;
use super::verdict::Problems;

#[derive(Debug, Default)]
pub(super) struct Answer {
    message_id: String,
    /// The text blocks of the last message, after those of the messages that it continues.
    blocks: Escaped,
    /// Where the last message starts in `blocks`.
    last_message_start: usize,
    /// Where its last block starts.
    last_block_start: usize,
    /// Where the messages start that are known to belong with the last one.
    certain_start: usize,
    /// The text of a block that is still being streamed.
    deltas: Escaped,
    next: Next,
    /// Whether the last block of the last message was thinking.
    after_thinking: bool,
}

/// How the next message will relate to the text so far.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// It starts anew.
    #[default]
    Replaces,
    /// It starts anew, and the text so far led up to a tool call, so it is no answer.
    FollowsToolCall,
    /// The CLI asked the model to go on where it was cut off.
    Continues,
    /// The CLI said nothing. Older releases are silent both when they continue a message and when
    /// they drop a broken one and ask again.
    MayContinue,
}

#[derive(Debug, Default)]
struct Escaped {
    text: String,
    is_cut: bool,
}

impl Answer {
    /// Takes note of an `assistant` event. `has_usage` is false for one that the API did not send.
    pub(super) fn start_message(&mut self, message_id: &str, has_usage: bool) {
        if self.message_id == message_id && !message_id.is_empty() {
            return;
        }
        message_id.clone_into(&mut self.message_id);
        match self.next {
            Next::Replaces | Next::FollowsToolCall => {
                self.blocks.clear();
                self.certain_start = 0;
            }
            Next::MayContinue => self.certain_start = self.blocks.text.len(),
            Next::Continues => {}
        }
        self.last_message_start = self.blocks.text.len();
        self.last_block_start = self.last_message_start;
        self.after_thinking = false;
        self.next = if has_usage {
            Next::MayContinue
        } else {
            Next::Replaces
        };
    }

    pub(super) fn add_text(&mut self, text: Json<'_>) {
        self.forget_deltas();
        // A line that comes twice must not double the answer.
        if text.escaped() == Some(&self.blocks.text[self.last_block_start..]) {
            return;
        }
        // New releases join the blocks of a message in the same way.
        if self.after_thinking && self.blocks.text.len() > self.last_message_start {
            self.blocks.text.push_str(r"\n\n");
        }
        self.after_thinking = false;
        self.last_block_start = self.blocks.text.len();
        self.blocks.add(text);
    }

    pub(super) fn add_thinking(&mut self) {
        self.after_thinking = true;
    }

    pub(super) fn add_delta(&mut self, text: Json<'_>) {
        self.deltas.add(text);
    }

    pub(super) fn forget_deltas(&mut self) {
        self.deltas.clear();
    }

    /// Says how the next message will relate to the text so far.
    pub(super) fn expect(&mut self, next: Next) {
        if self.next != Next::FollowsToolCall {
            self.next = next;
        }
    }

    /// Drops the last message, which the CLI has withdrawn, and keeps those before it.
    pub(super) fn withdraw_last_message(&mut self) {
        if self.next == Next::MayContinue {
            self.blocks.text.truncate(self.last_message_start);
            self.last_block_start = self.last_message_start;
            self.next = Next::Continues;
        }
    }

    /// Whether the model said nothing more after its last tool call.
    pub(super) fn ends_in_tool_call(&self) -> bool {
        self.next == Next::FollowsToolCall && self.deltas.text.is_empty()
    }

    /// The answer of a completed turn whose result holds `result`.
    ///
    /// `none_dropped` says that the CLI read every message to its end, so none was a failed try.
    pub(super) fn whole(
        &self,
        result: Cow<'_, str>,
        none_dropped: bool,
        problems: &mut Problems,
    ) -> String {
        if result.is_empty() && !self.deltas.text.is_empty() {
            return self.deltas.read_from(0, problems);
        }
        let start = if none_dropped { 0 } else { self.certain_start };
        let result_has_all = !result.is_empty() && start == self.last_block_start;
        if result_has_all || self.next == Next::FollowsToolCall {
            return result.into_owned();
        }
        let text = &self.blocks.text;
        let last_message = unescape(&text[self.last_message_start..]).unwrap_or_default();
        if last_message.ends_with(&*result) {
            return self.blocks.read_from(start, problems);
        }
        // The result is not the text that was streamed, and it has the last word on its own message.
        self.blocks.note_if_cut(problems);
        let earlier = unescape(&text[start..self.last_message_start]).unwrap_or_default();
        earlier.into_owned() + &result
    }

    /// What the model last said in a turn that did not complete.
    pub(super) fn partial(&self, problems: &mut Problems) -> Option<String> {
        let text = if self.deltas.text.is_empty() {
            self.blocks.read_from(self.certain_start, problems)
        } else {
            self.deltas.read_from(0, problems)
        };
        (!text.is_empty()).then_some(text)
    }
}

impl Escaped {
    fn add(&mut self, text: Json<'_>) {
        self.is_cut = self.text.len() >= MOST_ANSWER_BYTES;
        if !self.is_cut {
            self.text.extend(text.escaped());
        }
    }

    fn clear(&mut self) {
        self.text.clear();
        self.is_cut = false;
    }

    fn read_from(&self, start: usize, problems: &mut Problems) -> String {
        self.note_if_cut(problems);
        unescape(&self.text[start..])
            .unwrap_or_default()
            .into_owned()
    }

    fn note_if_cut(&self, problems: &mut Problems) {
        if self.is_cut {
            let limit = MOST_ANSWER_BYTES >> 20;
            let found = format!("a message's text over {limit} MiB, of which the start is kept");
            problems.note("", &found);
        }
    }
}
