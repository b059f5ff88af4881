//! Follows a private key through plain text, where each of its lines comes by itself.

use std::ops::Range;

/// Where in a PEM block the last line was.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum KeyBlock {
    #[default]
    Outside,
    Opened,
    InBody,
}

impl KeyBlock {
    /// The part of this line that belongs to a key.
    pub fn secret_in(&mut self, line: &str) -> Option<Range<usize>> {
        if let Some(mark) = memchr::memmem::find_iter(line.as_bytes(), "PRIVATE KEY-----").last() {
            let opens = line[..mark].rsplit("-----").next()?.starts_with("BEGIN");
            *self = if opens { KeyBlock::Opened } else { KeyBlock::Outside };
            return None;
        }
        if *self == KeyBlock::Outside {
            return None;
        }
        // The last word, as a diff or a listing puts something before it. Lines of another stream
        // may come between, and only the body's last line is short.
        let word = line.split_whitespace().next_back()?.trim_start_matches('-');
        let is_base64 =
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let is_full = word.len() >= 40;
        let is_last =
            *self == KeyBlock::InBody && !word.is_empty() && line.split_whitespace().count() <= 2;
        if !is_base64 || !(is_full || is_last) {
            return None;
        }
        *self = if is_full { KeyBlock::InBody } else { KeyBlock::Opened };
        let end = line.trim_end().len();
        Some(end - word.len()..end)
    }
}
