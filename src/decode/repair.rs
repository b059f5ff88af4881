//! Mends what JavaScript and Python write and JSON parsers refuse. Runs only after a failed parse.

/// Quotes `NaN`, `Infinity` and numbers out of range, and replaces lone surrogates.
/// Returns the mended text and the first thing that was mended.
pub(crate) fn mend(text: &str) -> (String, Option<&str>) {
    let mut mended = String::with_capacity(text.len() + 16);
    let mut first = None;
    let mut in_string = false;
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let mut replacement = None;
        if next == '"' {
            in_string = !in_string;
        } else if in_string && next == '\\' {
            match (surrogate(rest), rest.get(6..).and_then(surrogate)) {
                (Some(..0xDC00), Some(0xDC00..)) => length = 12,
                (Some(_), _) => {
                    length = 6;
                    replacement = Some("\\ufffd".to_owned());
                }
                (None, _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            }
        } else if in_string {
            length = memchr::memchr2(b'"', b'\\', rest.as_bytes()).unwrap_or(rest.len());
        } else if is_word(next) {
            length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
            let word = &rest[..length];
            if word.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
                replacement = Some(format!("\"{word}\""));
            }
        }
        let (piece, after) = rest.split_at(length);
        if replacement.is_some() {
            first.get_or_insert(piece);
        }
        mended.push_str(replacement.as_deref().unwrap_or(piece));
        rest = after;
    }
    (mended, first)
}

/// Drops terminal control sequences, such as those of `/clear`, from the start of a line.
pub(super) fn without_leading_escapes(mut line: &str) -> &str {
    while let Some(sequence) = line.strip_prefix("\x1b[") {
        let Some(last) = sequence.find(|c: char| c.is_ascii_alphabetic()) else {
            break;
        };
        line = &sequence[last + 1..];
    }
    line
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.')
}

fn surrogate(escape: &str) -> Option<u16> {
    let unit = u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
    (0xD800..0xE000).contains(&unit).then_some(unit)
}
