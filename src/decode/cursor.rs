//! Steps through JSON text, into the objects and arrays that are asked for and over all else.

use std::borrow::Cow;

use jiter::Jiter;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Json;
use super::strings::{plain_length, string_length};

/// The cursor recurses at most this deep.
const DEEPEST: usize = 32;

/// A method gives `None` where the text is not JSON.
pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Cursor { text, at: 0 }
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
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Steps over `mark`, if it is next.
    #[inline]
    pub(crate) fn takes(&mut self, mark: u8) -> bool {
        // The CLI prints no white space, so the first test nearly always decides.
        let is_next = self.text.as_bytes().get(self.at) == Some(&mark) || self.peek() == Some(mark);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    /// Checks the next value, and steps over it.
    #[inline]
    pub(crate) fn value(&mut self) -> Option<Json<'a>> {
        self.peek()?;
        let start = self.at;
        self.skip(0)?;
        Some(Json(&self.text[start..self.at]))
    }

    /// Steps over a value that is inside `depth` others.
    #[inline]
    fn skip(&mut self, depth: usize) -> Option<()> {
        self.at += match self.peek()? {
            b'"' => string_length(self.rest())?,
            b'{' | b'[' if depth < DEEPEST => return self.skip_children(depth + 1),
            b'{' | b'[' => length_of_deep_value(&self.text[self.at..])?,
            _ => length_of_literal(self.rest())?,
        };
        Some(())
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_children(&mut self, depth: usize) -> Option<()> {
        if self.peek()? == b'[' {
            return self.items(|cursor| cursor.skip(depth));
        }
        self.members(|cursor, _| cursor.skip(depth))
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

    /// Steps over a member's key, and returns its text.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Option<Cow<'a, str>> {
        if self.peek()? != b'"' {
            return None;
        }
        let start = self.at + 1;
        let end = start + plain_length(&self.text.as_bytes()[start..]);
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return self.escaped_key();
        }
        self.at = end + 1;
        Some(Cow::Borrowed(&self.text[start..end]))
    }

    #[cold]
    fn escaped_key(&mut self) -> Option<Cow<'a, str>> {
        self.value()?.text()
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

/// The length of a number, `true`, `false` or `null`.
#[inline]
fn length_of_literal(text: &[u8]) -> Option<usize> {
    let mut scanner = Jiter::new(text);
    scanner.next_skip().ok()?;
    Some(scanner.current_index())
}

/// serde_json is slower, but takes any depth without recursion.
#[cold]
fn length_of_deep_value(text: &str) -> Option<usize> {
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    Some(value.get().len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::de::IgnoredAny;

    use super::*;

    fn assert_agrees_with_serde_json(text: &str) {
        let is_valid = serde_json::from_str::<IgnoredAny>(text).is_ok();
        assert_eq!(Json::parse(text).is_some(), is_valid, "{text}");
    }

    #[test]
    fn each_pair_of_escapes_is_checked_at_each_place_in_a_block() {
        let pieces = [
            "", "é", "\"", "\t", "\u{1f}", "\u{7f}", r"\", r"\\", r#"\""#, r"\n", r"\t", r"\r",
            r"\/", r"\x", r"\u00e9", r"\ud83d", r"\u12", "n",
        ];
        for first in pieces {
            for second in pieces {
                for length in 0..36 {
                    let before = "a".repeat(length);
                    for after in ["", "enough text to fill a block"] {
                        let string = format!(r#""\n{before}{first}{second}{after}"#);
                        assert_agrees_with_serde_json(&string);
                        assert_agrees_with_serde_json(&format!("{string}\""));
                        assert_agrees_with_serde_json(&format!("{{{string}\":[\"{before}\"]}}"));
                    }
                }
            }
        }
    }

    #[test]
    fn any_depth_is_checked() {
        let deep = |inside| r#"[{"a":"#.repeat(100_000) + inside + &"}]".repeat(100_000);
        assert!(Json::parse(&deep("1")).is_some());
        assert!(Json::parse(&deep("1,")).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn it_takes_what_serde_json_takes(
            text in r#"[\[{]?(\[|\]|\{|\}|,|:| |"a"|"a":|-|0|1|\.|e|null|true|NaN){0,5}[\]}]?"#
        ) {
            assert_agrees_with_serde_json(&text);
        }
    }
}
