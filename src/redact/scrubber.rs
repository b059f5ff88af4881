//! Replaces known values and recognised secrets in text.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};

use super::key_block::KeyBlock;
use super::patterns;
use super::placeholder::{self, Folder};
use crate::splice::{escape, with_changes};

/// A shorter value is more likely a word or a switch, which must not be replaced everywhere.
const SHORTEST_SECRET: usize = 8;

/// Building a [`Sieve`] costs about as much as this many searches without one.
const SEARCHES_BEFORE_SIEVE: u32 = 500;

/// Knows which values to replace, and with what.
#[derive(Debug, Clone, Default)]
pub struct Scrubber {
    known: BTreeMap<String, Known>,
    sieve: Sieve,
    /// Only `auth` prints the account as lines of text. In an answer, such a line is not the account.
    pub(super) reads_account_lines: bool,
    pub(super) key_block: KeyBlock,
}

/// Rules out in one scan the text that holds no known value and no hint, which is nearly all.
#[derive(Debug, Clone, Default)]
struct Sieve {
    searches: Cell<u32>,
    automaton: OnceCell<Option<AhoCorasick>>,
}

#[derive(Debug, Clone, Copy)]
struct Known {
    placeholder: &'static str,
    /// Only where it is not part of a longer name: `/root` is not in `/rootfs` or `/a/root`.
    whole_name: bool,
}

impl Scrubber {
    /// Learns a folder, as it is named and as it resolves.
    pub fn learn_path(&mut self, path: &Path, folder: Folder) {
        for path in [path.to_owned()].into_iter().chain(path.canonicalize()) {
            let text = path.to_string_lossy();
            let text = text.trim_end_matches('/');
            if text.starts_with('/') {
                self.learn(text, Known { placeholder: folder.path, whole_name: true });
                self.learn(
                    &placeholder::dashed(text),
                    Known { placeholder: folder.dashed, whole_name: true },
                );
            }
        }
    }

    /// Learns a credential. Of `Bearer TOKEN` it learns the token.
    pub fn learn_secret(&mut self, value: &str) {
        for secret in
            value.lines().map(credential_in).filter(|secret| secret.len() >= SHORTEST_SECRET)
        {
            self.learn(secret, Known { placeholder: placeholder::SECRET, whole_name: false });
        }
    }

    /// Learns the values of the variables that are named like credentials.
    pub fn learn_environment(&mut self, env: &BTreeMap<String, String>) {
        let is_file = |value: &str| value.starts_with('/') && Path::new(value).exists();
        for (_, value) in
            env.iter().filter(|(name, value)| patterns::names_secret(name) && !is_file(value))
        {
            self.learn_secret(value);
        }
    }

    /// Learns a name of the account.
    pub(super) fn learn_name(&mut self, name: &str, placeholder: &'static str) {
        if name.len() >= 4 {
            self.learn(name, Known { placeholder, whole_name: true });
        }
    }

    /// Learns the secrets and names that another run met. Folders belong to their own run.
    pub fn learn_from(&mut self, other: &Scrubber) {
        let shared = [placeholder::SECRET, placeholder::EMAIL, placeholder::ORGANIZATION];
        for (value, known) in
            other.known.iter().filter(|(_, known)| shared.contains(&known.placeholder))
        {
            self.insert(value.clone(), *known);
        }
    }

    /// Learns `value` also as it stands in JSON, in JSON within JSON, and in Python's ASCII JSON.
    fn learn(&mut self, value: &str, known: Known) {
        if value.contains(placeholder::PREFIX) {
            return;
        }
        let escaped = escape(value);
        let ascii_unit = |unit: u16| {
            if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") }
        };
        let ascii = escaped.encode_utf16().map(ascii_unit).collect();
        for form in [value.to_owned(), escape(&escaped), escaped, ascii] {
            self.insert(form, known);
        }
    }

    fn insert(&mut self, value: String, known: Known) {
        if let Entry::Vacant(place) = self.known.entry(value) {
            place.insert(known);
            self.sieve = Sieve::default();
        }
    }

    /// Builds the sieve now, so that the clones share it.
    pub(super) fn expect_many_searches(&self) {
        self.sieve.searches.set(SEARCHES_BEFORE_SIEVE);
        self.may_match("");
    }

    fn may_match(&self, text: &str) -> bool {
        let Sieve { searches, automaton } = &self.sieve;
        if searches.get() < SEARCHES_BEFORE_SIEVE {
            searches.set(searches.get() + 1);
            return true;
        }
        let build = || {
            let values = self.known.keys().flat_map(|value| [value.clone(), escape(value)]);
            let words: BTreeSet<_> = values.chain(patterns::hints().map(Into::into)).collect();
            AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words).ok()
        };
        automaton.get_or_init(build).as_ref().is_none_or(|automaton| automaton.is_match(text))
    }

    /// Whether a string in `json` may hold something to replace.
    pub(super) fn may_match_json(&self, json: &str) -> bool {
        // With these two escapes, the same text can be spelt in more than one way.
        self.may_match(json) || json.contains("\\u") || json.contains("\\/")
    }

    /// What to replace in `text`, in order and without overlaps.
    pub(super) fn find(&self, text: &str) -> Vec<(Range<usize>, &'static str)> {
        if !self.may_match(text) {
            return Vec::new();
        }
        let present = self.known.iter().filter(|(value, _)| text.contains(*value));
        let mut found: Vec<_> = present
            .flat_map(|(value, known)| {
                text.match_indices(value).map(move |(at, _)| (at..at + value.len(), known))
            })
            .filter(|(span, known)| !known.whole_name || stands_alone(text, span))
            .map(|(span, known)| (span, known.placeholder))
            .chain(patterns::secrets_in(text).map(|span| (span, placeholder::SECRET)))
            .collect();
        found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        found.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }

    /// `text` with its placeholders in place.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        with_changes(text, self.find(text))
    }
}

/// The part of a header's value after its name and scheme.
pub(super) fn credential_in(value: &str) -> &str {
    let value = value.split_once(": ").map_or(value, |(_, value)| value).trim();
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    value
        .split_once(' ')
        .filter(|(word, _)| is_scheme(word))
        .map_or(value, |(_, credential)| credential.trim())
}

fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let before = &text[..span.start];
    let after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    // A path of several parts is this user's whatever precedes it, such as `-I` or `/mnt`.
    let name = &text[span.clone()];
    let distinctive = name.starts_with(['/', '-']) && name[1..].contains(['/', '-']);
    let continues = |c: char| c.is_alphanumeric() || c == '_';
    (after_escape || distinctive || !before.ends_with(continues))
        && !text[span.end..].starts_with(continues)
}
