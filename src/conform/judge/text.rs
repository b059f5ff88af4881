//! Finds a case's words in what a host printed or sent, whatever form the host gave them.

use crate::util::splice::escape;

/// An answer of more bytes than this may be cut for display without a mark.
const LONG_ANSWER: usize = 1000;

/// This many characters tell an answer from any other text.
const TELLING_LENGTH: usize = 10;

/// Whether `text` holds `words`, as they are or inside JSON of the host's own.
pub(super) fn holds_words(text: &str, words: &str) -> bool {
    text.contains(words)
        || text.contains(&escape(words))
        || strings_in(text).any(|string| string.contains(words))
}

/// Whether a display shows each line of `answer` in order. It may indent, prefix and wrap them.
pub(super) fn displays(display: &str, answer: &str) -> bool {
    let display = single_spaced(display);
    let mut rest = display.as_str();
    for line in answer.lines().map(single_spaced) {
        match rest.split_once(&line) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// Whether `display` has a part of a long answer, or the start of any answer and an ellipsis.
pub(in crate::conform) fn is_shortened(display: &str, answer: &str) -> bool {
    let start = &answer[..answer.floor_char_boundary(TELLING_LENGTH)];
    let end = &answer[answer.ceil_char_boundary(answer.len().saturating_sub(TELLING_LENGTH))..];
    if answer.len() > LONG_ANSWER {
        return display.contains(start) || display.contains(end);
    }
    let Some(at) = display.find(start) else {
        return false;
    };
    let pairs = display[at..].char_indices().zip(answer.chars());
    let mut differing = pairs.filter(|((_, shown), wanted)| shown != wanted);
    differing.next().is_some_and(|((offset, _), _)| {
        let rest = display[at + offset..].trim_start_matches([' ', '[', '(']);
        rest.starts_with('…') || rest.starts_with("..")
    })
}

fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The JSON strings anywhere in `text`, decoded.
fn strings_in(text: &str) -> impl Iterator<Item = String> {
    let starts = text.match_indices('"').map(|(at, _)| at).take(10_000);
    starts.filter_map(|at| {
        serde_json::Deserializer::from_str(&text[at..])
            .into_iter::<String>()
            .next()?
            .ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_display_may_reflow_an_answer_but_not_lose_a_line() {
        let answer = "one two\n\nthree\tfour";
        assert!(displays("> one\n  two\n>\n> three    four\n", answer));
        assert!(!displays("one two\n", answer));
        assert!(!displays("three four\none two", answer));
    }

    #[test]
    fn a_short_answer_counts_as_shortened_only_with_an_ellipsis() {
        let answer = "amber-123456 and more words";
        assert!(is_shortened("got: amber-123456 and m…", answer));
        assert!(is_shortened("amber-123456 [...]", answer));
        assert!(!is_shortened("amber-123456 and m\n", answer));
        assert!(is_shortened("amber-123456 and m\n", &answer.repeat(100)));
        assert!(!is_shortened("nothing…", &answer.repeat(100)));
    }
}
