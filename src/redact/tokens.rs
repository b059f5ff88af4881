//! JSON as a flat row of tokens, so that one pass serves any depth.

use crate::decode::{Cursor, Json};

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
            mark @ (b'{' | b'[') if cursor.takes(mark) => Token::Open { is_list: mark == b'[' },
            mark @ (b'}' | b']') if cursor.takes(mark) => Token::Close,
            _ => {
                let value = cursor.value()?;
                if cursor.takes(b':') { Token::Key(value) } else { Token::Scalar(value) }
            }
        })
    })
}
