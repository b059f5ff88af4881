//! The bounds on what the decoder holds, so that its memory does not grow with the stream.

/// The longest line that is kept: 512 MiB.
pub const MAX_LINE_BYTES: usize = 512 << 20;

/// The most blocks of one message, and models of one result, that are read.
pub(super) const MOST_MEMBERS: usize = 10_000;

/// Once a turn's tool calls take this much memory, later ones are only counted.
pub(super) const MOST_TOOL_CALL_BYTES: usize = 16 << 20;

/// Once this much of an answer's text is held, no more is added.
pub(super) const MOST_ANSWER_BYTES: usize = 8 << 20;

/// The events of one API message are known to belong together across at least this many others.
pub(super) const RECENT_MESSAGES: usize = 4096;
