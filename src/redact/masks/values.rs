//! The live value of each masked value, and the places where it replaces the recorded one.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::decode::Json;
use crate::redact::fields::PROTOCOL_KEYS;
use crate::redact::line::document;
use crate::redact::tokens::{DATA, TEXT, Token, tokens};
use crate::redact::words::is_listed;
use crate::util::splice::{escape, span_in};
use crate::util::text::excerpt;

/// A value of this many bytes does not turn up by chance.
const LONG: usize = 8;

/// Besides those of a prompt, an answer or a tool's data, the keys whose content a model wrote.
const WRITTEN_BY_MODEL: &[&str] = &["arguments", "description", "prompt", "summary"];

/// The keys that hold no masked value, whatever they look like.
const OPAQUE: &[&str] = &["signature", "timestamp", "data"];

/// The protocol's keys whose values may hold the name that a host gave to a server or an agent.
const NAMES: &[&str] = &["name", "tool_name", "tools"];

/// What a mask matched at one place in the recorded text and in the live text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MaskedValue {
    pub recorded: String,
    pub live: String,
}

impl MaskedValue {
    pub(super) fn new(recorded: &str, live: &str) -> Self {
        MaskedValue {
            recorded: recorded.into(),
            live: live.into(),
        }
    }

    /// Whether it means the same wherever it stands, unlike `42`.
    pub fn is_long(&self) -> bool {
        self.recorded.len() >= LONG
    }

    /// Whether one recorded value has two live ones.
    pub fn has_conflict(values: &[MaskedValue]) -> bool {
        let mut seen = HashMap::new();
        values.iter().any(|value| {
            let earlier = seen.insert(&value.recorded, &value.live);
            earlier.is_some_and(|earlier| *earlier != value.live)
        })
    }
}

/// The recording's output holds a value for which one message of the host's had two live ones.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error(
    "the recording answers with the masked value \"{}\", and the live call has both \"{}\" and \"{}\" in its place",
    excerpt(.recorded, 80), excerpt(&.live[0], 80), excerpt(&.live[1], 80)
)]
pub struct Ambiguous {
    recorded: String,
    live: [String; 2],
}

pub(super) type Changes = Vec<(Range<usize>, String)>;

#[derive(Default)]
pub(super) struct Values {
    /// By the recorded value. The list has no repeats, and nearly always one item.
    live: HashMap<String, Vec<String>>,
    /// The lengths of the recorded values, by their first [`LONG`] bytes. So a long value is compared
    /// only where it is likely to stand.
    lengths: HashMap<Vec<u8>, BTreeSet<usize>>,
    first_bytes: BTreeSet<u8>,
    has_changes: bool,
}

/// Which values are replaced in a string.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    All,
    Long,
    None,
}

impl Values {
    /// Whether no text would change.
    pub fn is_empty(&self) -> bool {
        !self.has_changes
    }

    pub fn learn(&mut self, values: Vec<MaskedValue>) {
        for value in &values {
            self.live.remove(&value.recorded);
        }
        for MaskedValue { recorded, live } in values {
            self.add(recorded, live);
        }
    }

    /// Keeps values from being replaced inside this text, as `1` in the folder `/tmp/job/1`.
    pub fn protect(&mut self, text: &str) {
        if !self.live.contains_key(text) {
            self.add(text.into(), text.into());
        }
    }

    pub fn inverse(&self) -> Values {
        let mut inverse = Values::default();
        for (recorded, live_values) in &self.live {
            for live in live_values {
                inverse.add(live.clone(), recorded.clone());
            }
        }
        inverse
    }

    fn add(&mut self, recorded: String, live: String) {
        let Some(first) = recorded.bytes().next() else {
            return;
        };
        self.has_changes |= recorded != live;
        let start = &recorded.as_bytes()[..recorded.len().min(LONG)];
        self.first_bytes.insert(first);
        let lengths = self.lengths.entry(start.into()).or_default();
        lengths.insert(recorded.len());
        let known = self.live.entry(recorded).or_default();
        // Two are enough to show that the value is ambiguous.
        if known.len() < 2 && !known.contains(&live) {
            known.push(live);
        }
    }

    /// For an answer or a file. If that is JSON, the live values are escaped.
    pub fn changes_in_text(&self, text: &str) -> Result<Changes, Ambiguous> {
        if self.is_empty() {
            return Ok(Changes::new());
        }
        self.in_string(text, Reach::All)
    }

    pub fn changes_in_event(&self, line: &str) -> Result<Changes, Ambiguous> {
        if self.is_empty() {
            return Ok(Changes::new());
        }
        match document(line) {
            Some(event) => self.in_json(line, event, Reach::Long),
            None => self.in_plain_text(line, Reach::All),
        }
    }

    fn in_string(&self, text: &str, reach: Reach) -> Result<Changes, Ambiguous> {
        match document(text) {
            Some(json) => self.in_json(text, json, reach),
            None => self.in_plain_text(text, reach),
        }
    }

    /// `outermost` is [`Reach::All`] for data, and [`Reach::Long`] for a message of the protocol.
    fn in_json(&self, text: &str, json: Json<'_>, outermost: Reach) -> Result<Changes, Ambiguous> {
        let mut changes = Changes::new();
        let mut outer_reaches = Vec::new();
        let mut reach = outermost;
        let mut key = None;
        for token in tokens(json) {
            let own_key = key.take().and_then(Json::text).unwrap_or_default();
            match token {
                Token::Open { .. } => {
                    outer_reaches.push(reach);
                    if DATA.contains(&&*own_key) || WRITTEN_BY_MODEL.contains(&&*own_key) {
                        reach = Reach::All;
                    }
                }
                Token::Close => reach = outer_reaches.pop().unwrap_or(outermost),
                Token::Key(name) => {
                    key = Some(name);
                    if reach == Reach::All {
                        changes.extend(self.in_scalar(text, name, reach)?);
                    }
                }
                Token::Scalar(value) => {
                    changes.extend(self.in_scalar(text, value, reach.under(&own_key))?);
                }
            }
        }
        Ok(changes)
    }

    fn in_scalar(&self, text: &str, value: Json<'_>, reach: Reach) -> Result<Changes, Ambiguous> {
        let span = span_in(text, value);
        let Some(string) = value.text() else {
            let mut changes = Changes::new();
            if reach == Reach::All
                && let Some(live) = self.live_value(value.raw())?
                && Json::parse(live).and_then(Json::number).is_some()
            {
                changes.push((span, live.into()));
            }
            return Ok(changes);
        };
        if reach == Reach::None {
            return Ok(Changes::new());
        }
        let mut place = EscapedPlace::at_start_of(text, span.start + 1);
        let mut changes = self.in_string(&string, reach)?;
        for (span, live) in &mut changes {
            *span = place.advance_to(&string, span.start)..place.advance_to(&string, span.end);
            *live = escape(live);
        }
        Ok(changes)
    }

    /// At each place the longest value wins, and what it is replaced by is not searched again.
    fn in_plain_text(&self, text: &str, reach: Reach) -> Result<Changes, Ambiguous> {
        let mut changes = Changes::new();
        let mut at = 0;
        while at < text.len() {
            let Some(span) = self.longest_at(text, at, reach) else {
                at += 1;
                continue;
            };
            at = span.end;
            let recorded = &text[span.clone()];
            if let Some(live) = self.live_value(recorded)?
                && live != recorded
            {
                changes.push((span, live.into()));
            }
        }
        Ok(changes)
    }

    fn longest_at(&self, text: &str, at: usize, reach: Reach) -> Option<Range<usize>> {
        let rest = &text.as_bytes()[at..];
        if !self.first_bytes.contains(&rest[0]) {
            return None;
        }
        let starts = (1..=rest.len().min(LONG)).map(|length| &rest[..length]);
        let lengths = starts.filter_map(|start| self.lengths.get(start)).flatten();
        let mut spans = lengths.rev().map(|length| at..at + length);
        spans.find(|span| {
            let Some(found) = text.get(span.clone()) else {
                return false;
            };
            let is_in_reach = reach == Reach::All || found.len() >= LONG;
            is_in_reach
                && stands_alone(&text[..span.start], found, &text[span.end..])
                && self.live.contains_key(found)
        })
    }

    fn live_value(&self, recorded: &str) -> Result<Option<&str>, Ambiguous> {
        match self.live.get(recorded).map(Vec::as_slice) {
            Some([first, second]) => Err(Ambiguous {
                recorded: recorded.into(),
                live: [first.clone(), second.clone()],
            }),
            Some([only]) => Ok(Some(only)),
            _ => Ok(None),
        }
    }
}

impl Reach {
    /// The reach in a string that has this key, in an object that has this reach.
    fn under(self, key: &str) -> Reach {
        let is_protocol = is_listed(PROTOCOL_KEYS, key) && !NAMES.contains(&key);
        let is_content = [TEXT, DATA, WRITTEN_BY_MODEL]
            .iter()
            .any(|keys| keys.contains(&key));
        match self {
            // A hook's input is data, and yet has the ids of the protocol.
            Reach::All if is_protocol && key != "id" && key.ends_with("id") => Reach::Long,
            Reach::All => Reach::All,
            _ if is_protocol || OPAQUE.contains(&key) => Reach::None,
            _ if is_content => Reach::All,
            other => other,
        }
    }
}

pub(super) fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric()
}

/// Whether `value` between these texts is that value. `42` is not in `420`, `3.42` or `a42f`.
fn stands_alone(before: &str, value: &str, after: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    if value.len() >= LONG {
        let is_in_longer_number = before.ends_with(is_digit) || after.starts_with(is_digit);
        return !(is_in_longer_number && value.chars().all(is_digit));
    }
    let follows_point = before
        .strip_suffix('.')
        .is_some_and(|it| it.ends_with(is_digit));
    let precedes_point = after
        .strip_prefix('.')
        .is_some_and(|it| it.starts_with(is_digit));
    let goes_on_before = (before.ends_with(is_word_character)
        && value.starts_with(is_word_character))
        || (follows_point && value.starts_with(is_digit));
    let goes_on_after = (after.starts_with(is_word_character)
        && value.ends_with(is_word_character))
        || (precedes_point && value.ends_with(is_digit));
    !goes_on_before && !goes_on_after
}

/// One place in a JSON string, both in its text and among its escapes. It only moves forward.
struct EscapedPlace<'a> {
    json: &'a str,
    in_json: usize,
    in_text: usize,
}

impl<'a> EscapedPlace<'a> {
    fn at_start_of(json: &'a str, in_json: usize) -> Self {
        EscapedPlace {
            json,
            in_json,
            in_text: 0,
        }
    }

    /// Moves to an offset in the string's `text`, and returns the offset in the JSON.
    fn advance_to(&mut self, text: &str, offset: usize) -> usize {
        for c in text[self.in_text..offset].chars() {
            self.in_json += match self.json.as_bytes()[self.in_json..] {
                [b'\\', b'u', ..] => r"\uXXXX".len() * c.len_utf16(),
                [b'\\', ..] => 2,
                _ => c.len_utf8(),
            };
        }
        self.in_text = offset;
        self.in_json
    }
}
