//! The one rule by which the fake and the mock API choose a reply.

use serde_json::Value;

use super::Reply;

/// What both engines answer to a request outside the conversation that no reply is meant for.
pub const STOCK_ANSWER: &str = "ok";

/// The same for a text in a structured answer, such as a session's title.
pub const STOCK_FIELD: &str = "Scripted";

/// A script's replies, and how far each is used up. An index counts from 0.
#[allow(clippy::len_without_is_empty, reason = "a script always has a reply")]
pub trait Replies {
    /// How many replies the script has.
    fn len(&self) -> usize;

    /// An index before which every reply is used up.
    fn first_unused(&self) -> usize;

    /// How many more requests the reply answers.
    fn uses_left(&self, index: usize) -> u32;

    /// Reads the reply.
    fn reply(&self, index: usize) -> Reply;

    /// Takes one from the reply's uses.
    fn use_once(&mut self, index: usize);

    /// The first reply at or after `from` that has a use left.
    fn next_unused(&self, from: usize) -> Option<usize> {
        (from..self.len()).find(|index| self.uses_left(*index) > 0)
    }
}

/// The reply to a request whose latest user message has these texts, with its groups filled in.
///
/// It is the first unused reply that fits. Without one, the last reply that fits is repeated.
pub fn choose(replies: &mut impl Replies, texts: &[&str]) -> Option<Reply> {
    let fit = |reply: Reply| reply.fitted_to(texts);
    if let Some(reply) = take_unused(replies, fit) {
        return Some(reply);
    }
    let mut from_the_end = (0..replies.len()).rev();
    let last = from_the_end.find_map(|index| fit(replies.reply(index)))?;
    // Repeating a tool call would never end.
    last.tools.is_empty().then_some(last)
}

/// The first unused reply whose condition the texts meet. A side question takes no other.
pub fn choose_by_condition(replies: &mut impl Replies, texts: &[&str]) -> Option<Reply> {
    take_unused(replies, |reply| {
        if !reply.has_condition() {
            return None;
        }
        reply.fitted_to(texts)
    })
}

fn take_unused(replies: &mut impl Replies, fit: impl Fn(Reply) -> Option<Reply>) -> Option<Reply> {
    let mut from = replies.first_unused();
    loop {
        let index = replies.next_unused(from)?;
        if let Some(reply) = fit(replies.reply(index)) {
            replies.use_once(index);
            return Some(reply);
        }
        from = index + 1;
    }
}

impl Reply {
    /// The reply as it answers these texts, or `None` if they do not meet its condition.
    fn fitted_to(self, texts: &[&str]) -> Option<Reply> {
        if self.when_regex.is_some() {
            return self.with_groups_from(texts);
        }
        let fits = match &self.when {
            Some(when) => texts.iter().any(|text| text.contains(when)),
            None => true,
        };
        fits.then_some(self)
    }
}

/// The texts in the content of a message or of a tool's result, in which a condition is looked for.
pub fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(blocks) => blocks
            .iter()
            .flat_map(|block| [&block["text"], &block["content"]])
            .flat_map(texts)
            .collect(),
        _ => Vec::new(),
    }
}
