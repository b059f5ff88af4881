//! Tells an expression or a type from a literal value.

use super::run_length;
use super::value::within_reach;
use crate::redact::words::{has_digit, is_stand_in, is_wordy, looks_random};

/// Whether a value with no quotation marks is an expression or a type. `rest` starts with it.
pub(super) fn is_code(text: &str, rest: &str) -> bool {
    if !text.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
        let operand = text.trim_start_matches(|c: char| c.is_ascii_punctuation());
        let rest = &rest[text.len() - operand.len()..];
        let is_literal = text.starts_with(['(', '[', '{', '<', '|', '\\'])
            && !(looks_random(text) && has_digit(text));
        return is_literal
            || is_stand_in(text)
            || is_wordy(operand)
            || is_code_after_name(operand, rest);
    }
    is_code_after_name(text, rest)
}

fn is_code_after_name(text: &str, rest: &str) -> bool {
    let length = run_length(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (name, after) = rest.split_at(length);
    let is_short = name.len() <= 8 && !name.contains(char::is_uppercase);
    let is_module = after.starts_with('.') && (is_short || !has_digit(name));
    let is_function = after.starts_with('(') && name.len() >= 12 && !has_digit(name);
    if name.len() > 3 && !is_wordy(name) && !is_module && !is_function && !after.starts_with("::") {
        return false;
    }
    let member = ["::", "->", "?.", "!.", "."]
        .iter()
        .find_map(|mark| after.strip_prefix(mark));
    if let Some(member) = member {
        let next =
            &member[..run_length(member, |byte| byte.is_ascii_alphanumeric() || byte == b'_')];
        let is_field = is_wordy(next) || (1..=2).contains(&next.len()) || member.starts_with('{');
        let goes_on = member[next.len()..].starts_with(['(', '.']) && next.len() < 30;
        return is_field || (goes_on && !looks_random(name));
    }
    let line = within_reach(after).lines().next().unwrap_or_default();
    let brackets = [
        ("(", ')'),
        ("!(", ')'),
        ("![", ']'),
        ("[", ']'),
        ("<", '>'),
        ("{", '}'),
        ("|", ' '),
        ("`", '`'),
    ];
    let is_call = brackets.iter().any(|(open, close)| {
        line.strip_prefix(open)
            .is_some_and(|inside| inside.trim().is_empty() || inside.contains([*close, ',']))
    });
    let is_type = name.starts_with(char::is_uppercase) && !has_digit(name);
    is_call || (is_type && matches!(&text[length..], "?" | "*"))
}
