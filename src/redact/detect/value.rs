//! Finds where a value ends, in text that may itself be escaped for JSON.

use super::run_length;

/// No secret on one line is longer. The limit keeps the search linear in a text with no spaces.
const LONGEST: usize = 16 << 10;

/// The start of `text` in which a value may lie.
pub(super) fn within_reach(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST)]
}

/// The quotation mark at the start of `text`, with the backslashes that escape it.
pub(super) fn quote_at(text: &str) -> Option<&str> {
    let backslashes = run_length(within_reach(text), |byte| byte == b'\\');
    text[backslashes..]
        .starts_with(['"', '\'', '`'])
        .then(|| &text[..=backslashes])
}

/// `text` after the quotation mark at its start, if it has one.
pub(super) fn after_quote(text: &str) -> &str {
    &text[quote_at(text).map_or(0, str::len)..]
}

/// What is between the quotation marks at the start of `text`, on one line.
pub(super) fn quoted(text: &str) -> Option<&str> {
    let quote = quote_at(text)?;
    let inside = within_reach(&text[quote.len()..]);
    let mark = char::from(*quote.as_bytes().last()?);
    for (at, found) in inside.match_indices([mark, '\n']) {
        if found == "\n" {
            return None;
        }
        // YAML and SQL double a single quotation mark inside a string.
        if mark == '\''
            && at > 0
            && (inside[..at].ends_with(mark) || inside[at + 1..].starts_with(mark))
        {
            continue;
        }
        // Each layer of escaping doubles the backslashes, so their count tells whose mark it is.
        let backslashes = at - inside[..at].trim_end_matches('\\').len();
        if backslashes % (2 * quote.len()) == quote.len() - 1 {
            return Some(&inside[..at + 1 - quote.len()]);
        }
    }
    None
}

/// The value at the start of `text` that has no quotation marks. It ends at a space or a `stop`.
pub(super) fn bare<'a>(text: &'a str, stops: &str) -> &'a str {
    let text = within_reach(text);
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let ends = match c {
            '\\' => rest.is_empty() || rest.starts_with(['n', 'r', 't', '"', '\'', '\\']),
            '"' | '\'' | '`' => at == 0 || !rest.starts_with(char::is_alphanumeric),
            '<' => rest.starts_with('/'),
            _ => c.is_whitespace() || c.is_control() || stops.contains(c),
        };
        if ends {
            return &text[..at];
        }
    }
    text
}

/// An argument of a command, with or without quotation marks.
pub(super) fn argument(text: &str) -> &str {
    quoted(text).unwrap_or_else(|| bare(text, "").trim_end_matches([';', ',', ')']))
}

pub(super) fn after_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// Whether only a comment is left of the line at the start of `text`.
pub(super) fn ends_line(text: &str) -> bool {
    let rest = after_spaces(text);
    rest.is_empty()
        || ["\n", "\r", "\\n", "\\r", "#"]
            .iter()
            .any(|end| rest.starts_with(end))
}

/// A header's value after its scheme, if it has one.
pub(super) fn after_scheme(text: &str) -> Option<&str> {
    const SCHEMES: &str =
        "bearer basic token apikey api-key key negotiate ntlm oauth ssws bot splunk";
    let (scheme, rest) = text.split_at(run_length(text, super::is_word_byte));
    let is_scheme = rest.starts_with(' ') && crate::redact::words::is_listed(SCHEMES, scheme);
    is_scheme.then(|| after_spaces(rest))
}
