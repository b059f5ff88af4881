//! Colour codes and backslash escapes. They end in a letter or a digit that is no part of the
//! word after them.

use std::ops::Range;

/// The terminal's escape character, as it is and as JSON, shells and code write it.
const ESCAPE_CHARACTERS: [&str; 5] = ["\x1b", "\\u001b", "\\x1b", "\\033", "\\e"];

/// No escape is longer. `ESC[38;2;255;255;255;48;2;255;255;255m` sets two colours.
const LONGEST: usize = 48;

pub(super) fn may_start_escape(byte: u8) -> bool {
    matches!(byte, b'\\' | 0x1b)
}

/// The length of the colour code or the character's number, such as `\x00`, that `text` starts with.
pub(super) fn escape_length(text: &str) -> Option<usize> {
    colour_length(text).or_else(|| character_length(text))
}

/// Whether `text` ends in a colour code, a character's number, or an escaped line break or tab.
pub(super) fn ends_in_escape(text: &str) -> bool {
    if ["\\n", "\\r", "\\t"].iter().any(|end| text.ends_with(end)) {
        return true;
    }
    let mut starts = text.len().saturating_sub(LONGEST)..text.len();
    starts.any(|start| {
        may_start_escape(text.as_bytes()[start])
            && escape_length(&text[start..]) == Some(text.len() - start)
    })
}

/// `grep` follows each colour with the code that clears the line, so that counts as one too.
fn colour_length(text: &str) -> Option<usize> {
    let after_escape = ESCAPE_CHARACTERS
        .iter()
        .find_map(|escape| text.strip_prefix(escape))?;
    let after_numbers = after_escape
        .strip_prefix('[')?
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    let rest = after_numbers.strip_prefix(['m', 'K'])?;
    Some(text.len() - rest.len())
}

fn character_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix('\\')?.as_bytes();
    let hex_digits = match rest.first()? {
        b'x' => 2,
        b'u' => 4,
        b'0'..=b'7' => {
            let is_octal = |byte: &&u8| matches!(byte, b'0'..=b'7');
            return Some(1 + rest.iter().take(3).take_while(is_octal).count());
        }
        _ => return None,
    };
    let digits = rest.get(1..=hex_digits)?;
    let is_number = digits.iter().all(u8::is_ascii_hexdigit);
    is_number.then_some(2 + hex_digits)
}

/// A text as a terminal shows it.
pub(super) struct Uncoloured {
    pub text: String,
    /// For each code, its place in `text`, and the length of all the codes up to and including it.
    codes: Vec<(usize, usize)>,
}

impl Uncoloured {
    /// `None` if `coloured` has no colour code.
    pub fn of(coloured: &str) -> Option<Self> {
        let mut text = String::new();
        let mut codes = Vec::new();
        let mut done = 0;
        for start in memchr::memchr2_iter(b'\\', 0x1b, coloured.as_bytes()) {
            if let Some(length) = colour_length(&coloured[start..]) {
                text.push_str(&coloured[done..start]);
                done = start + length;
                codes.push((text.len(), done - text.len()));
            }
        }
        if codes.is_empty() {
            return None;
        }
        text.push_str(&coloured[done..]);
        Some(Uncoloured { text, codes })
    }

    /// Where a part of `text` stands in the coloured text. The codes around it stay outside.
    pub fn coloured_span(&self, span: Range<usize>) -> Range<usize> {
        let up_to_start = self.codes.partition_point(|(at, _)| *at <= span.start);
        let before_end = self.codes.partition_point(|(at, _)| *at < span.end);
        let start = span.start + self.length_of_first(up_to_start);
        start..start.max(span.end + self.length_of_first(before_end))
    }

    fn length_of_first(&self, count: usize) -> usize {
        self.codes[..count].last().map_or(0, |(_, length)| *length)
    }
}
