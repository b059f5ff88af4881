//! How text is cut into deltas.

/// The size of a delta in characters. A long text is cut into `MOST_DELTAS` instead.
const DELTA_LENGTH: usize = 16;
const MOST_DELTAS: usize = 2000;

/// `text` in the pieces in which it is streamed.
pub(crate) fn delta_pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters
        .chunks(DELTA_LENGTH.max(characters.len() / MOST_DELTAS))
        .map(String::from_iter)
        .collect()
}
