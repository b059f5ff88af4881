//! Steps through JSON text, into the objects and arrays that are asked for and over all else.

use std::borrow::Cow;

use jiter::Jiter;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Json;

/// A method gives `None` where the text is not JSON.
pub(crate) struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Cursor { rest: text }
    }

    /// Reads all of `text` with `read`.
    pub(crate) fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Cursor::new(text);
        let value = read(&mut cursor)?;
        let is_at_end = cursor.peek().is_none();
        is_at_end.then_some(value)
    }

    /// The next byte that is not white space.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest.as_bytes().first()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.rest = &self.rest[1..],
                byte => return Some(byte),
            }
        }
    }

    /// Steps over `mark`, if it is next.
    #[inline]
    pub(crate) fn takes(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == Some(mark);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    /// Checks the next value, and steps over it.
    #[inline]
    pub(crate) fn value(&mut self) -> Option<Json<'a>> {
        self.peek()?;
        let mut scanner = Jiter::new(self.rest.as_bytes());
        let length = match scanner.next_skip() {
            Ok(()) => scanner.current_index(),
            Err(_) => length_of_unusual_value(self.rest)?,
        };
        let (value, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(Json(value))
    }

    /// Steps through an object. `each` gets a key, and must step over its value.
    #[inline]
    pub(crate) fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, Cow<'a, str>) -> Option<()>,
    ) -> Option<()> {
        self.between(b'{', b'}', |cursor| {
            let key = cursor.key()?;
            cursor.takes(b':').then(|| each(cursor, key))?
        })
    }

    /// Keys are half of all values, and short: a plain loop beats setting up a scanner.
    #[inline]
    fn key(&mut self) -> Option<Cow<'a, str>> {
        self.peek().filter(|byte| *byte == b'"')?;
        let rest = &self.rest[1..];
        let end = rest
            .bytes()
            .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        if rest.as_bytes()[end] != b'"' {
            return self.value()?.text();
        }
        self.rest = &rest[end + 1..];
        Some(Cow::Borrowed(&rest[..end]))
    }

    /// Steps through an array. `each` must step over an item.
    pub(crate) fn items(&mut self, each: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.between(b'[', b']', each)
    }

    #[inline]
    fn between(
        &mut self,
        open: u8,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.takes(open).then_some(())?;
        let mut more = self.peek()? != close;
        while more {
            each(self)?;
            more = self.takes(b',');
        }
        self.takes(close).then_some(())
    }
}

/// jiter is twice as fast as serde_json, but refuses a lone surrogate and nesting past 200.
#[cold]
fn length_of_unusual_value(text: &str) -> Option<usize> {
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    Some(value.get().len())
}
