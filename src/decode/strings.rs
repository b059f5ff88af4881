//! Finds the end of a JSON string, and checks it on the way.
//!
//! Most of a stream is source code and command output, with an escape in every line. JSON parsers
//! start a new search after each escape. This one takes the usual escapes a block at a time.

use wide::u8x16;

const BLOCK: usize = 16;

/// The length of the string that `text` starts with, with both its quotes. `None` if it is not valid.
#[inline]
pub(super) fn string_length(text: &[u8]) -> Option<usize> {
    let at = 1 + plain_length(&text[1..]);
    if text.get(at) == Some(&b'"') {
        return Some(at + 1);
    }
    end_of_escaped_string(text, at)
}

/// The number of bytes before the first quote, backslash or control character.
#[inline]
pub(super) fn plain_length(text: &[u8]) -> usize {
    let (blocks, tail) = text.as_chunks();
    for (number, block) in blocks.iter().enumerate() {
        let block = u8x16::from_array(*block);
        let stops = (are(block, b'"') | are(block, b'\\') | are_controls(block)).to_bitmask();
        if stops != 0 {
            return number * BLOCK + stops.trailing_zeros() as usize;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..b' ');
    blocks.len() * BLOCK + tail.iter().take_while(is_plain).count()
}

/// Goes on from `at`, which is not inside an escape.
fn end_of_escaped_string(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += usual_length(&text[at..]);
        at += match &text[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            [b'\\', escaped, ..] if br#""\/bfnrt"#.contains(escaped) => 2,
            _ => return None,
        };
    }
}

/// Like [`plain_length`], but it goes over `\n`, `\t` and `\"` too, except in the last block.
fn usual_length(text: &[u8]) -> usize {
    let mut at = 0;
    // This is 1 if the last block ended in a backslash.
    let mut carry = 0;
    while let Some(window) = text[at..].first_chunk::<{ BLOCK + 1 }>() {
        let [block @ .., _] = *window;
        let [_, following @ ..] = *window;
        let block = u8x16::from_array(block);
        let following = u8x16::from_array(following);

        let backslashes = are(block, b'\\').to_bitmask();
        let usual = are(following, b'n') | are(following, b't') | are(following, b'"');
        let other_escapes = backslashes & !usual.to_bitmask();
        // `\\` is among the others. So before the first of those, each backslash starts an escape.
        let escaped = backslashes << 1 | carry;
        let closing_quotes = are(block, b'"').to_bitmask() & !escaped;

        let stops = closing_quotes | other_escapes | are_controls(block).to_bitmask();
        if stops != 0 {
            return at + stops.trailing_zeros() as usize;
        }
        carry = escaped >> BLOCK;
        at += BLOCK;
    }
    at += carry as usize;
    at + plain_length(&text[at..])
}

fn are(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}

fn are_controls(block: u8x16) -> u8x16 {
    are(block.saturating_sub(u8x16::splat(b' ' - 1)), 0)
}
