//! Redacts the files and the other texts of an effect.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::placeholder::{PREFIX, SECRET, placeholders_in};
use super::{Live, Scrubber};
use crate::cassette::effect::{Content, Effect, FileChange, GitChange, MOST_FILE_BYTES};
use crate::util::utf16::Utf16;

impl Scrubber {
    /// A file's content with its placeholders in place. It keeps the number of its lines.
    pub(crate) fn file(&mut self, content: &[u8]) -> Vec<u8> {
        if let Some(encoding) = Utf16::of(content)
            && let Some(clean) = edit_utf16(encoding, content, |text| self.file(text))
        {
            return clean;
        }
        let mut clean = Vec::with_capacity(content.len());
        let mut done = 0;
        for found in self.find(&as_text(content)) {
            clean.extend(&content[done..found.span.start]);
            done = found.span.end;
            let value = &content[found.span];
            if value.contains(&b'\n') {
                let lines = value.split(|byte| *byte == b'\n');
                let lines: Vec<_> = lines
                    .map(|it| if it.is_empty() { "" } else { SECRET })
                    .collect();
                clean.extend(lines.join("\n").bytes());
            } else {
                clean.extend(found.placeholder.bytes());
            }
        }
        clean.extend(&content[done..]);
        clean
    }
}

/// Lets `edit` work on a UTF-16 file as UTF-8. `None` if it changes nothing, so that a binary file
/// which only starts like one keeps its bytes.
fn edit_utf16(
    encoding: Utf16,
    content: &[u8],
    edit: impl FnOnce(&[u8]) -> Vec<u8>,
) -> Option<Vec<u8>> {
    let text = encoding.decode(content);
    let edited = edit(text.as_bytes());
    if edited == text.as_bytes() {
        return None;
    }
    Some(encoding.encode(&String::from_utf8_lossy(&edited)))
}

impl Live {
    /// A recorded file with the live value for each placeholder that has one.
    pub fn in_file(&self, recorded: &[u8]) -> Vec<u8> {
        if let Some(encoding) = Utf16::of(recorded)
            && let Some(live) = edit_utf16(encoding, recorded, |text| self.in_file(text))
        {
            return live;
        }
        if memchr::memmem::find(recorded, PREFIX.as_bytes()).is_none() {
            return recorded.into();
        }
        let text = as_text(recorded);
        let mut changes = Vec::new();
        let mut growth = 0;
        for found in placeholders_in(&text) {
            // The caller refuses such a file, and further values could fill the memory.
            if growth > MOST_FILE_BYTES {
                break;
            }
            for (span, value) in self.changes_for(&text, &found, || 0) {
                growth += value.len().saturating_sub(span.len());
                changes.push((span, value));
            }
        }
        // A placeholder may stand in the path below a folder.
        changes.sort_by_key(|(span, _)| span.start);
        let mut live = Vec::with_capacity(recorded.len() + growth);
        let mut done = 0;
        for (span, value) in changes {
            live.extend(&recorded[done..span.start]);
            live.extend(value.bytes());
            done = span.end;
        }
        live.extend(&recorded[done..]);
        live
    }

    /// Whether a live line of a file is the recorded one, but for what redaction took out.
    pub fn matches_in_file(&self, recorded: &str, live: &str) -> bool {
        self.matches(recorded, live) || self.in_file(recorded.as_bytes()) == live.as_bytes()
    }
}

/// `bytes` with a NUL for each byte that is not UTF-8, so that positions in both are the same.
fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '\0'));
    }
    text
}

/// Takes out what is left in an effect whose files have been through [`Scrubber::file`]: a secret
/// that was learnt since, or one that was added by hand.
pub(super) fn redact_effect(effect: &mut Effect, scrubber: &mut Scrubber) {
    scrubber.while_keeping_placeholders(|scrubber| match effect {
        Effect::File(change) => redact_change(change, scrubber),
        Effect::Mkdir(path) | Effect::Rmdir(path) => redact_text(path, scrubber),
        Effect::Git(change) => redact_git(change, scrubber),
    });
}

fn redact_change(change: &mut FileChange, scrubber: &mut Scrubber) {
    redact_text(&mut change.path, scrubber);
    if let Some(before) = &mut change.before {
        for line in before.redacted.values_mut() {
            redact_text(line, scrubber);
        }
    }
    match &mut change.after {
        Content::Text(text) | Content::MovedFrom(text) | Content::Link(text) => {
            redact_text(text, scrubber);
        }
        Content::Base64(text) => {
            let bytes = BASE64_STANDARD.decode(&text).unwrap_or_default();
            *text = BASE64_STANDARD.encode(scrubber.file(&bytes));
        }
        Content::Edits(edits) => {
            for edit in edits {
                redact_text(&mut edit.old, scrubber);
                redact_text(&mut edit.new, scrubber);
            }
        }
        Content::Deleted | Content::AsFile | Content::AsHead => {}
    }
}

fn redact_git(change: &mut GitChange, scrubber: &mut Scrubber) {
    let mut texts: Vec<&mut String> = change.bases.values_mut().collect();
    texts.extend(&mut change.checkout);
    for commit in &mut change.commits {
        texts.push(&mut commit.message);
        for person in commit.author.iter_mut().chain(&mut commit.committer) {
            texts.extend([&mut person.name, &mut person.email]);
        }
        for file in &mut commit.files {
            redact_change(file, scrubber);
        }
    }
    for moved in &mut change.refs {
        texts.push(&mut moved.name);
        texts.extend(&mut moved.drops);
        texts.extend(&mut moved.message);
    }
    for text in texts {
        redact_text(text, scrubber);
    }
    for entry in &mut change.index {
        redact_change(entry, scrubber);
    }
}

fn redact_text(text: &mut String, scrubber: &mut Scrubber) {
    *text = String::from_utf8_lossy(&scrubber.file(text.as_bytes())).into();
}
