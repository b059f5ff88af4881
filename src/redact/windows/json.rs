//! Finds how often a backslash must be escaped at a place where the recorded path needed no escape.

/// How far back the start of a string or of its list is looked for.
const LOOK_BACK: usize = 1 << 10;

/// Each layer doubles the backslashes, and a stranger may have written the cassette.
const DEEPEST: usize = 4;

/// In how many layers of JSON the string stands that is open at the end of `before`.
///
/// It is 0 for a quotation in prose. A string counts as JSON if it is the value of a member or an
/// item of a list. The text need not be whole, as it may be a delta or a listing of a file.
pub(in crate::redact) fn depth_of_open_string(before: &str) -> usize {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LOOK_BACK))..];
    let Some((earlier, inside)) = before.rsplit_once('"') else {
        return 0;
    };
    // The quote is escaped by 0, 1, 3 or 7 backslashes.
    let outside = earlier.trim_end_matches('\\');
    let quote = &before[outside.len()..=earlier.len()];
    let has_line_break = inside.contains('\n') || inside.contains("\\n");
    if has_line_break || !precedes_a_value(outside, quote) {
        return 0;
    }
    (quote.len().ilog2() as usize + 1).min(DEEPEST)
}

fn precedes_a_value(mut before: &str, quote: &str) -> bool {
    loop {
        before = without_trailing_space(before);
        if let Some(key) = before.strip_suffix(':') {
            return key.ends_with(quote);
        }
        let item = before
            .strip_suffix(',')
            .and_then(|it| it.strip_suffix(quote));
        match item.and_then(|item| item.rsplit_once(quote)) {
            Some((earlier, _)) => before = earlier,
            None => return before.ends_with('['),
        }
    }
}

/// A line break or a tab may be escaped.
fn without_trailing_space(mut text: &str) -> &str {
    loop {
        text = text.trim_end();
        match text.strip_suffix(['n', 'r', 't']) {
            Some(rest) if rest.ends_with('\\') => text = rest.trim_end_matches('\\'),
            _ => return text,
        }
    }
}
