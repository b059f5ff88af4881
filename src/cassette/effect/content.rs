//! How a cassette names a file's content without holding it, and the edits from one to another.

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use similar::DiffTag;

use crate::util::changes::operations;

/// Recognises a file's content, or a link's target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    /// The hash of the redacted content, so that no secret can be guessed from it.
    pub sha256: String,
    /// The lines that redaction changed, by their number from 1. A live file has values there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub redacted: BTreeMap<usize, String>,
}

/// Whole lines, and those that take their place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Where `old` starts in the earlier file, from 1.
    pub line: usize,
    /// The lines that go.
    pub old: String,
    /// The lines that come.
    pub new: String,
}

impl Fingerprint {
    /// `clean` is `raw` after redaction, which keeps the number of lines.
    pub(crate) fn new(raw: &[u8], clean: &[u8]) -> Self {
        let mut redacted = BTreeMap::new();
        for (number, (raw_line, clean_line)) in (1..).zip(lines_of(raw).zip(lines_of(clean))) {
            if raw_line != clean_line {
                redacted.insert(number, String::from_utf8_lossy(clean_line).into_owned());
            }
        }
        Fingerprint {
            sha256: hash(raw, &redacted),
            redacted,
        }
    }

    /// Whether `live` is the content. `stands_for` compares a redacted line with a live one.
    pub(crate) fn matches(&self, live: &[u8], stands_for: impl Fn(&str, &str) -> bool) -> bool {
        for (number, line) in (1..).zip(lines_of(live)) {
            if let Some(recorded) = self.redacted.get(&number)
                && !stands_for(recorded, &String::from_utf8_lossy(line))
            {
                return false;
            }
        }
        hash(live, &self.redacted) == self.sha256
    }
}

fn hash(content: &[u8], redacted: &BTreeMap<usize, String>) -> String {
    let mut hasher = Sha256::new();
    for (number, line) in (1..).zip(lines_of(content)) {
        hasher.update(redacted.get(&number).map_or(line, String::as_bytes));
    }
    let mut hex = String::new();
    for byte in hasher.finalize() {
        let _ = write!(hex, "{byte:02x}");
    }
    hex
}

/// Each line with its LF.
fn lines_of(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|byte| *byte == b'\n')
}

/// The edits from one text to another. Each is given as it was, and after redaction.
///
/// The raw lines are compared, since redaction makes two different secrets look alike.
pub(crate) fn edits_between([old, clean_old]: [&str; 2], [new, clean_new]: [&str; 2]) -> Vec<Edit> {
    let [old, clean_old, new, clean_new] =
        [old, clean_old, new, clean_new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut edits = Vec::new();
    let mut line = 1;
    for operation in operations(&old, &new) {
        if operation.tag() != DiffTag::Equal {
            edits.push(Edit {
                line,
                old: clean_old[operation.old_range()].concat(),
                new: clean_new[operation.new_range()].concat(),
            });
        }
        line += operation.old_range().len();
    }
    edits
}

/// `content` after the edits, or `None` if it lacks the lines that they name.
pub(crate) fn with_edits(content: &[u8], edits: &[Edit]) -> Option<Vec<u8>> {
    let lines: Vec<_> = lines_of(content).collect();
    let mut edited = Vec::with_capacity(content.len());
    let mut done = 0;
    for edit in edits {
        let start = edit.line.checked_sub(1)?;
        edited.extend(lines.get(done..start)?.concat());
        edited.extend(edit.new.as_bytes());
        done = start + lines_of(edit.old.as_bytes()).count();
    }
    edited.extend(lines.get(done..)?.concat());
    Some(edited)
}

impl Edit {
    /// The edits that lead back from the later file to the earlier one.
    pub(crate) fn reversed(edits: &[Edit]) -> Vec<Edit> {
        let mut added = 0;
        let mut removed = 0;
        let mut reversed = Vec::new();
        for edit in edits {
            reversed.push(Edit {
                line: edit.line.saturating_add(added).saturating_sub(removed),
                old: edit.new.clone(),
                new: edit.old.clone(),
            });
            added += lines_of(edit.new.as_bytes()).count();
            removed += lines_of(edit.old.as_bytes()).count();
        }
        reversed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn edits_lead_there_and_back(old in "[ab\r\n]{0,40}", new in "[ab\r\n]{0,40}") {
            let edits = edits_between([&old, &old], [&new, &new]);
            assert_eq!(with_edits(old.as_bytes(), &edits).unwrap(), new.as_bytes());
            assert_eq!(with_edits(new.as_bytes(), &Edit::reversed(&edits)).unwrap(), old.as_bytes());
        }
    }

    #[test]
    fn a_fingerprint_holds_nothing_of_a_secret() {
        let of = |raw: &str| Fingerprint::new(raw.as_bytes(), b"a\nkey=X\n");
        assert_eq!(of("a\nkey=one\n"), of("a\nkey=two\n"));
        let is_key = |_: &str, live: &str| live.starts_with("key=");
        assert!(of("a\nkey=one\n").matches(b"a\nkey=three\n", is_key));
        assert!(!of("a\nkey=one\n").matches(b"a\nother\n", is_key));
        assert!(!of("a\nkey=one\n").matches(b"b\nkey=one\n", is_key));
    }
}
