//! Finds where a path ends that goes on after a folder.

use std::ops::Range;

use crate::redact::placeholder::{Meaning, PREFIX, placeholders_in};

/// A name with more spaces is taken for the rest of a sentence.
const MOST_SPACES: usize = 3;

/// Windows allows no longer name.
const LONGEST_NAME: usize = 255;

/// The part of a path below a folder, in a text that goes on after it.
///
/// A name may hold spaces, so `/my dir/a` and `/src and/or` can be told apart only by guessing.
pub(super) struct Tail {
    /// Where in the text each separator stands that may belong to the path.
    pub separators: Vec<Range<usize>>,
    /// How many of the first separators are very likely to belong to it.
    pub likely: usize,
}

impl Tail {
    /// Reads what follows `folder` in `text`. A separator is a slash, or else `backslash`, which is
    /// a backslash as this text escapes it.
    pub fn after(text: &str, folder: &Range<usize>, backslash: Option<&str>) -> Self {
        let mut separators = Vec::new();
        let mut names = Vec::new();
        let mut at = folder.end;
        while let Some(length) = separator_length(&text[at..], backslash) {
            separators.push(at..at + length);
            let name = name_at(&text[at + length..], backslash);
            names.push(name);
            at += length + name.len();
        }

        let is_enclosed = opens_a_value(&text[..folder.start]);
        let ends_the_value = is_enclosed && !text[at..].starts_with(' ');
        let goes_on_after = |position: usize| {
            let spaces = names[position].matches(' ').count();
            let next = names[position + 1];
            let is_last = position + 2 == names.len();
            let next_is_in_a_path = !is_last || has_extension(next);
            match spaces {
                0 => true,
                _ if ends_the_value && !next.contains(' ') => true,
                1 => next_is_in_a_path,
                _ => is_enclosed && next_is_in_a_path,
            }
        };
        let likely = (1..names.len()).find(|position| !goes_on_after(position - 1));
        Tail {
            likely: likely.unwrap_or(names.len()),
            separators,
        }
    }
}

fn separator_length(text: &str, backslash: Option<&str>) -> Option<usize> {
    if text.starts_with('/') {
        return Some(1);
    }
    let backslash = backslash?;
    text.starts_with(backslash).then_some(backslash.len())
}

/// The name of a file or folder that `text` starts with.
fn name_at<'t>(text: &'t str, backslash: Option<&str>) -> &'t str {
    let mut end = 0;
    let mut spaces = 0;
    while end < LONGEST_NAME && separator_length(&text[end..], backslash).is_none() {
        let (name, rest) = text.split_at(end);
        if let Some(next_word) = rest.strip_prefix(' ') {
            spaces += 1;
            if spaces > MOST_SPACES || !may_share_a_name(name, next_word) {
                break;
            }
            end += 1;
        } else if let Some(length) = character_length(name, rest) {
            end += length;
        } else {
            break;
        }
    }
    &text[..end]
}

/// The length of the character, escaped character or placeholder that goes on with `name`.
fn character_length(name: &str, rest: &str) -> Option<usize> {
    if rest.starts_with(PREFIX) {
        let found = placeholders_in(&rest[..=rest.find('>')?]).next()?;
        return (!matches!(found.meaning, Meaning::Path(_))).then_some(found.span.end);
    }
    if let Some((character, length)) = escaped_character(rest) {
        return (!character.is_ascii()).then_some(length);
    }
    let character = rest.chars().next()?;
    let is_in_name = match character {
        '\'' => name.ends_with(char::is_alphanumeric) && rest[1..].starts_with(char::is_alphabetic),
        // The text of a Markdown link ends here.
        ']' => !rest.starts_with("]("),
        other => !other.is_control() && !other.is_whitespace() && !"\"<>|?:\\`,;=&".contains(other),
    };
    is_in_name.then_some(character.len_utf8())
}

/// The character that `text` starts with as `\u00e9`, escaped once or more, and that text's length.
pub(super) fn escaped_character(text: &str) -> Option<(char, usize)> {
    let unit_at = |start: usize| {
        let escape = text[start..].strip_prefix('\\')?;
        let digits = escape.trim_start_matches('\\').strip_prefix('u')?;
        let unit = u16::from_str_radix(digits.get(..4)?, 16).ok()?;
        Some((unit, text.len() - digits.len() + 4))
    };
    let (first, end) = unit_at(0)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, end));
    }
    let (second, end) = unit_at(end)?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, end))
}

/// Whether a space between these two is more likely inside a name than after a path.
fn may_share_a_name(name: &str, next_word: &str) -> bool {
    let is_complete = name.is_empty() || name.ends_with(['.', '!']) || has_extension(name);
    let is_word = next_word.starts_with(|c: char| c.is_alphanumeric() || c == '(');
    !is_complete && (is_word || next_word.starts_with("- "))
}

fn has_extension(name: &str) -> bool {
    let extension = name.trim_end_matches(['.', ')']).rsplit_once('.');
    extension.is_some_and(|(_, extension)| {
        extension.starts_with(char::is_alphabetic) && !extension.contains(' ')
    })
}

/// Whether a path after this text starts a line, a quotation or what follows a label.
fn opens_a_value(before: &str) -> bool {
    const OPENERS: [&str; 6] = ["\"", "'", "`", "\n", "\\n", ": "];
    before.is_empty() || OPENERS.iter().any(|opener| before.ends_with(opener))
}
