//! A JSON value that stays as text until someone asks for it.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::repair;
use super::wire::Entries;

/// Valid JSON of any type, borrowed from the line.
///
/// Every accessor answers "no" for a value of another type, so a bad field costs only itself.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a RawValue);

impl<'a> Json<'a> {
    /// Checks `text` and borrows it.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0.get()
    }

    /// A copy that outlives the line, on one line itself.
    pub fn to_owned(self) -> Box<RawValue> {
        if !self.raw().contains('\n') {
            return self.0.to_owned();
        }
        // JSON has raw line ends only between tokens.
        let joined = self.raw().lines().map(str::trim).collect();
        RawValue::from_string(joined).unwrap_or_default()
    }

    /// A string's text. A lone surrogate becomes U+FFFD.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.raw().strip_prefix('"')?.strip_suffix('"')?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(Cow::Borrowed(inner));
        }
        serde_json::from_str(self.raw())
            .or_else(|_| serde_json::from_str(&repair::mend(self.raw()).0))
            .map(Cow::Owned)
            .ok()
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
    pub fn items(self) -> Vec<Json<'a>> {
        if self.raw() == "[]" || !self.raw().starts_with('[') {
            return Vec::new();
        }
        serde_json::from_str(self.raw()).unwrap_or_default()
    }

    /// An object's members, in order.
    pub fn entries(self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let Entries(members) = serde_json::from_str(self.raw()).unwrap_or_default();
        let named = |(key, value): (Json<'a>, _)| Some((key.text()?, value));
        members.into_iter().filter_map(named).collect()
    }

    /// An object's member.
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        let Entries(members) = serde_json::from_str(self.raw()).ok()?;
        let found: Option<(Json<'a>, _)> = members.into_iter().rfind(|(name, _)| name.is(key));
        found.map(|(_, value)| value)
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

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Json)
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.raw())
    }
}
