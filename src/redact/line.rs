//! Redacts one line or argument: JSON by its strings, and anything else as text.

use std::borrow::Cow;

use super::fields::{self, ACCOUNT};
use super::placeholder::SECRET;
use super::scrubber::{Found, Scrubber};
use super::tokens::{Token, tokens};
use crate::decode::Json;
use crate::splice::{escape, span_in};

/// Redacts a line, an argument or any other text, and learns the secrets that it names.
pub(crate) fn redact<'a>(text: &'a str, scrubber: &mut Scrubber) -> Cow<'a, str> {
    redact_except(text, None, scrubber)
}

/// The same, but for the JSON string that starts at `skipped`.
pub(super) fn redact_except<'a>(
    text: &'a str,
    skipped: Option<usize>,
    scrubber: &mut Scrubber,
) -> Cow<'a, str> {
    let Some(json) = document(text) else {
        return redact_plain(text, scrubber);
    };
    // The fields come first, as a secret may stand in the line before the field that names it.
    let mut by_field = fields::replacements(json, scrubber).into_iter().peekable();
    let (mut clean, mut done) = (String::new(), 0);
    for token in tokens(json) {
        let (Token::Key(string) | Token::Scalar(string)) = token else { continue };
        let span = span_in(text, string);
        if skipped == Some(span.start) {
            continue;
        }
        let replacement = by_field.next_if(|(old, _)| span_in(text, *old) == span);
        let is_replaced = replacement.is_some();
        // By its text, so that no escape hides or splits a match.
        let Some(own) = replacement.map(|(_, new)| new.into()).or_else(|| string.text()) else {
            continue;
        };
        let found = if is_replaced { Vec::new() } else { scrubber.find(&own) };
        if is_replaced || !found.is_empty() {
            clean.extend([&text[done..span.start], "\""]);
            let mut copied = 0;
            for Found { span: secret, placeholder, .. } in found {
                push_escaped(&mut clean, &own[copied..secret.start]);
                clean.push_str(&placeholder);
                copied = secret.end;
            }
            push_escaped(&mut clean, &own[copied..]);
            clean.push('"');
            done = span.end;
        }
    }
    if done == 0 { Cow::Borrowed(text) } else { Cow::Owned(clean + &text[done..]) }
}

/// `text` as JSON, if it is an object or an array.
pub(super) fn document(text: &str) -> Option<Json<'_>> {
    if text.trim_ascii_start().starts_with(['{', '[']) { Json::parse(text) } else { None }
}

/// In pieces, so that a huge string is not held once more.
fn push_escaped(json: &mut String, mut text: &str) {
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(64 << 10));
        json.push_str(&escape(piece));
    }
}

/// `auth status` prints one field per line, as indented JSON or as text.
fn redact_plain<'a>(text: &'a str, scrubber: &mut Scrubber) -> Cow<'a, str> {
    if let Some((label, value)) = text.split_once(':').filter(|_| scrubber.reads_account_lines) {
        let label = label.trim().trim_matches('"');
        if let Some((_, placeholder)) =
            ACCOUNT.iter().find(|(key, _)| key.eq_ignore_ascii_case(label))
        {
            let value = value.lines().next().unwrap_or_default().trim().trim_end_matches(',');
            if value != "null" {
                scrubber.learn_name(value.trim_matches('"'), placeholder);
            }
        }
    }
    match scrubber.key_block.secret_in(text) {
        Some(key) => [&scrubber.text(&text[..key.start]), SECRET, &text[key.end..]].concat().into(),
        None => scrubber.text(text),
    }
}
