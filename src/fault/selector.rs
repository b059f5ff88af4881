//! Which events a fault applies to: `TYPE[/SUBTYPE][#N]`, or `*`.

use crate::decode::Json;

/// Where the kinds of event keep what sets them apart.
const SUBTYPE_PATHS: [&str; 4] = [
    "subtype",
    "event.type",
    "request.subtype",
    "response.subtype",
];

/// A kind of event, or one event of that kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Selector {
    kind: String,
    subtype: Option<String>,
    /// Only this match, counted from 1.
    nth: Option<u32>,
}

impl Selector {
    /// Reads `TYPE[/SUBTYPE][#N]`.
    pub fn parse(text: &str) -> Option<Self> {
        let (names, nth) = match text.split_once('#') {
            Some((names, nth)) => (names, Some(nth.parse().ok().filter(|nth| *nth > 0)?)),
            None => (text, None),
        };
        let (kind, subtype) = match names.split_once('/') {
            Some((kind, subtype)) => (kind, Some(subtype)),
            None => (names, None),
        };
        let is_valid = (kind == "*" || is_name(kind)) && subtype.is_none_or(is_name);
        if !is_valid {
            return None;
        }
        Some(Selector {
            kind: kind.into(),
            subtype: subtype.map(Into::into),
            nth,
        })
    }

    /// Whether it names one event by its number.
    pub fn is_numbered(&self) -> bool {
        self.nth.is_some()
    }

    /// Whether it selects this event. `seen` counts the events of its kind so far.
    pub fn picks(&self, event: Json<'_>, seen: &mut u32) -> bool {
        if !self.is_of_kind(event) {
            return false;
        }
        *seen += 1;
        self.nth.is_none_or(|nth| nth == *seen)
    }

    fn is_of_kind(&self, event: Json<'_>) -> bool {
        let has = |path, name| event.at(path).is_some_and(|value| value.is(name));
        if self.kind != "*" && !has("type", &self.kind) {
            return false;
        }
        match &self.subtype {
            Some(subtype) => SUBTYPE_PATHS.iter().any(|path| has(path, subtype)),
            None => true,
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
