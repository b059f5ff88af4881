//! Splits a byte stream on LF, and on nothing else.

use super::MAX_LINE_BYTES;

/// The room that is kept for the next line. That of a longer one is given back.
const KEPT_CAPACITY: usize = 4 << 20;

/// An incremental line splitter. A line that arrives whole is not copied.
#[derive(Debug, Default)]
pub struct Lines {
    partial: Vec<u8>,
    skipping: bool,
}

/// What [`Lines`] found.
#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line with its LF, or the unterminated end of the stream.
    Bytes(&'a [u8]),
    /// A line passed [`MAX_LINE_BYTES`], and is skipped up to its LF.
    TooLong,
}

impl Lines {
    /// Hands each line that `chunk` completes to `each`.
    pub fn push(&mut self, chunk: &[u8], mut each: impl FnMut(Line<'_>)) {
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', chunk) {
            let piece = &chunk[start..=newline];
            start = newline + 1;
            if self.partial.is_empty() && !self.skipping && piece.len() <= MAX_LINE_BYTES {
                each(Line::Bytes(piece));
            } else {
                self.hold(piece, &mut each);
                self.finish(&mut each);
            }
        }
        self.hold(&chunk[start..], &mut each);
    }

    /// Hands over a last line that has no LF.
    pub fn finish(&mut self, mut each: impl FnMut(Line<'_>)) {
        if !self.partial.is_empty() {
            each(Line::Bytes(&self.partial));
        }
        self.partial.clear();
        self.partial.shrink_to(KEPT_CAPACITY);
        self.skipping = false;
    }

    fn hold(&mut self, piece: &[u8], each: &mut impl FnMut(Line<'_>)) {
        if self.skipping {
            return;
        }
        if self.partial.len() + piece.len() > MAX_LINE_BYTES {
            self.partial = Vec::new();
            self.skipping = true;
            each(Line::TooLong);
        } else {
            // Left to itself, the buffer could double to twice the limit.
            let room = (self.partial.len() + piece.len()).next_power_of_two();
            self.partial.reserve_exact(room - self.partial.len());
            self.partial.extend_from_slice(piece);
        }
    }
}
