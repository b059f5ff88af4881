//! A JSON value that stays as text until someone asks for it.

use std::borrow::Cow;
use std::{fmt, iter};

use jiter::Jiter;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Cursor, repair};

/// Valid JSON of any type, borrowed from the line.
///
/// Every accessor answers "no" for a value of another type, so a bad field costs only itself.
#[derive(Clone, Copy)]
pub struct Json<'a>(pub(super) &'a str);

impl<'a> Json<'a> {
    /// `null`.
    pub const NULL: Self = Json("null");

    /// Checks `text` and borrows it.
    pub fn parse(text: &'a str) -> Option<Self> {
        Cursor::whole(text, Cursor::value)
    }

    /// Checks the object in `text`, and finds its members with these keys in the same pass.
    pub(crate) fn pick<const N: usize>(
        text: &'a str,
        keys: [&str; N],
    ) -> Option<[Option<Self>; N]> {
        let mut values = [None; N];
        Cursor::whole(text, |object| {
            object.members(|object, key| {
                let value = object.value()?;
                if let Some(position) = keys.iter().position(|wanted| *wanted == key) {
                    values[position] = Some(value);
                }
                Some(())
            })
        })?;
        Some(values)
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0
    }

    /// A copy that outlives the line, on one line itself.
    #[expect(unsafe_code)]
    pub fn to_owned(self) -> Box<RawValue> {
        // JSON has raw line ends only between tokens.
        let joined = match memchr::memchr(b'\n', self.raw().as_bytes()) {
            Some(_) => self.raw().lines().map(str::trim_ascii).collect(),
            None => self.raw().to_owned(),
        };
        // SAFETY: a `Json` is one checked value with no white space around it. To check it again
        // would take twice as long as the rest of decoding its line.
        unsafe { RawValue::from_string_unchecked(joined) }
    }

    /// A string's text. A lone surrogate becomes U+FFFD.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        unescape(self.escaped()?)
    }

    /// What stands between a string's quotes.
    #[inline]
    pub(super) fn escaped(self) -> Option<&'a str> {
        (self.0.as_bytes().first() == Some(&b'"')).then(|| &self.0[1..self.0.len() - 1])
    }

    /// Whether this is the string `text`.
    pub fn is(self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    /// A finite number.
    pub fn number(self) -> Option<f64> {
        self.raw().parse().ok().filter(|n: &f64| n.is_finite())
    }

    /// A whole number from 0 to 2^53, the range in which the CLI can count.
    pub fn count(self) -> Option<u64> {
        const LARGEST: u64 = 1 << 53;
        let whole = |n: f64| (n >= 0.0 && n.fract() == 0.0).then_some(n as u64);
        let count = self.raw().parse().ok().or_else(|| whole(self.number()?))?;
        (count <= LARGEST).then_some(count)
    }

    /// `true` or `false`.
    pub fn boolean(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// Whether this is `null`.
    pub fn is_null(self) -> bool {
        self.raw() == "null"
    }

    /// An array's items.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        self.children(b'[', Cursor::value)
    }

    /// An object's members, in order.
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        self.children(b'{', |cursor| {
            let key = cursor.key()?;
            cursor.takes(b':');
            Some((key, cursor.value()?))
        })
    }

    /// Reads what stands between the brackets with `read`. One at a time, as there may be millions.
    fn children<T>(
        self,
        bracket: u8,
        read: impl Fn(&mut Cursor<'a>) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        let mut cursor = Cursor::new(self.raw());
        let mut more = cursor.takes(bracket) && !matches!(cursor.peek(), Some(b']' | b'}'));
        iter::from_fn(move || {
            if !more {
                return None;
            }
            let child = read(&mut cursor)?;
            more = cursor.takes(b',');
            Some(child)
        })
    }

    /// An object's member. Of two with one key it is the last, as in JavaScript.
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.entries()
            .filter(|(name, _)| name == key)
            .last()
            .map(|(_, value)| value)
    }

    /// The member at a dotted path such as `request.subtype`.
    pub fn at(self, path: &str) -> Option<Json<'a>> {
        path.split('.').try_fold(self, Json::get)
    }

    /// The text of the string at a dotted path.
    pub fn text_at(self, path: &str) -> Option<Cow<'a, str>> {
        self.at(path)?.text()
    }
}

/// The text of what stands between a JSON string's quotes.
pub(super) fn unescape(mut escaped: &str) -> Option<Cow<'_, str>> {
    if memchr::memchr(b'\\', escaped.as_bytes()).is_none() {
        return Some(Cow::Borrowed(escaped));
    }
    let mut text = String::new();
    while !escaped.is_empty() {
        let (piece, rest) = escaped.split_at(piece_length(escaped.as_bytes()));
        let quoted = ["\"", piece, "\""].concat();
        let mut add = |quoted: &str| {
            Jiter::new(quoted.as_bytes())
                .next_str()
                .map(|piece| text += piece)
        };
        add(&quoted)
            .or_else(|_| add(&repair::mend(&quoted).0))
            .ok()?;
        escaped = rest;
    }
    Some(Cow::Owned(text))
}

/// The parser decodes into a buffer of its own, so a long string goes to it in pieces.
fn piece_length(escaped: &[u8]) -> usize {
    const USUAL: usize = 64 << 10;
    let ends_pair = |at: usize| {
        matches!(
            escaped[at + 1..],
            [b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]
        )
    };
    let may_start = |at: &usize| match escaped[*at] {
        b'\\' => escaped[at - 1] != b'\\' && !ends_pair(*at),
        byte => byte.is_ascii() && !escaped[at - 5..*at].contains(&b'\\') || byte >= 0xC0,
    };
    (USUAL..escaped.len())
        .find(may_start)
        .unwrap_or(escaped.len())
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Json(raw.get())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Json::from)
    }
}

/// serde_json writes the value as it is, on one line.
impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Json::to_owned(*self).serialize(serializer)
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.raw())
    }
}
