//! JSON as a flat row of tokens, so that one pass serves any depth.

use std::ops::Range;

use crate::decode::{Cursor, Json};
use crate::util::splice::span_in;

/// The keys under which all, at any depth, is the user's, the model's or a tool's own.
pub(super) const DATA: &[&str] = &[
    "input",
    "tool_input",
    "updatedInput",
    "tool_use_result",
    "tool_response",
    "structured_output",
    "mcp_response",
];

/// The keys whose string is a prompt, an answer or a tool's output.
pub(super) const TEXT: &[&str] = &["text", "thinking", "partial_json", "result", "content"];

pub(super) enum Token<'a> {
    /// Of an object or an array.
    Open {
        is_list: bool,
    },
    Close,
    Key(Json<'a>),
    /// Any value but an object or an array.
    Scalar(Json<'a>),
}

pub(super) fn tokens(json: Json<'_>) -> impl Iterator<Item = Token<'_>> {
    let mut cursor = Cursor::new(json.raw());
    std::iter::from_fn(move || {
        cursor.takes(b',');
        Some(match cursor.peek()? {
            mark @ (b'{' | b'[') if cursor.takes(mark) => Token::Open {
                is_list: mark == b'[',
            },
            mark @ (b'}' | b']') if cursor.takes(mark) => Token::Close,
            _ => {
                let value = cursor.value()?;
                if cursor.takes(b':') {
                    Token::Key(value)
                } else {
                    Token::Scalar(value)
                }
            }
        })
    })
}

/// The keys and the scalar values of a document, at any depth.
pub(super) fn scalars(json: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    tokens(json).filter_map(|token| match token {
        Token::Key(value) | Token::Scalar(value) => Some(value),
        Token::Open { .. } | Token::Close => None,
    })
}

/// The parts of an event that hold the conversation and not the protocol, in order.
pub(crate) fn content_spans(line: &str, event: Json<'_>) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut key: Option<Json<'_>> = None;
    let mut depth = 0;
    // The depth at which the data that is being passed over began.
    let mut data_depth = None;
    for token in tokens(event) {
        let outer_key = key.take();
        let is_under =
            |names: &[&str]| outer_key.is_some_and(|key| names.iter().any(|n| key.is(n)));
        match token {
            Token::Open { .. } => {
                if data_depth.is_none() && is_under(DATA) {
                    data_depth = Some(depth);
                }
                depth += 1;
            }
            Token::Close => {
                depth -= 1;
                data_depth.take_if(|began| *began == depth);
            }
            Token::Key(string) | Token::Scalar(string) if data_depth.is_some() => {
                spans.push(span_in(line, string));
            }
            Token::Key(name) => key = Some(name),
            Token::Scalar(value) if is_under(TEXT) || is_under(DATA) => {
                spans.push(span_in(line, value));
            }
            Token::Scalar(_) => {}
        }
    }
    spans
}
