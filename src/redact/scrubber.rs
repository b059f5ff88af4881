//! Replaces known values, recognised secrets and folders in text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::folders::Folders;
use super::key_block::KeyBlock;
use super::known::{Known, Value};
use super::placeholder::{self, Folder, Spelling};
use super::{Kind, Removed, patterns};
use crate::splice::with_changes;

/// A shorter value is more likely a word or a switch, which must not be replaced everywhere.
const SHORTEST_SECRET: usize = 8;

/// Knows which values to replace, and with what.
///
/// Clones share the secrets that they learn, and each has its own folders.
#[derive(Debug, Clone, Default)]
pub struct Scrubber {
    known: Arc<Mutex<Known>>,
    folders: Folders,
    keeps_placeholders: bool,
    pub(super) removed: Removed,
    /// Only `auth` prints the account as lines of text. In an answer, such a line is not the account.
    pub(super) reads_account_lines: bool,
    pub(super) key_block: KeyBlock,
}

/// A part of a text, and what takes its place.
pub(super) struct Found {
    pub span: Range<usize>,
    pub placeholder: Arc<str>,
    /// `None` for text that is escaped, not taken out.
    pub kind: Option<Kind>,
}

impl Scrubber {
    /// For text that came from a cassette, or that is only shown: its placeholders stay as they are.
    ///
    /// The default escapes text that looks like a placeholder, so that it replays as it was.
    pub fn keeping_placeholders() -> Self {
        Scrubber { keeps_placeholders: true, ..Scrubber::default() }
    }

    /// Learns a folder, as it is named and as it resolves.
    pub fn learn_path(&mut self, path: &Path, folder: Folder) {
        self.folders.learn(path, folder);
    }

    /// Learns the working folder and the home folder of a call.
    pub(super) fn learn_folders(&mut self, cwd: &Path, env: &BTreeMap<String, String>) {
        self.learn_path(cwd, placeholder::CWD);
        if let Some(logical) = logical_cwd(cwd, env) {
            self.learn_path(Path::new(logical), placeholder::CWD);
        }
        if let Some(home) = env.get("HOME") {
            self.learn_path(Path::new(home), placeholder::HOME);
        }
    }

    /// Learns a credential. Of `Bearer TOKEN` it learns the token.
    pub fn learn_secret(&mut self, value: &str) {
        for secret in
            value.lines().map(credential_in).filter(|secret| secret.len() >= SHORTEST_SECRET)
        {
            self.learn(secret, placeholder::SECRET, Kind::NamedSecret, false);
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
        self.learn(name, placeholder, Kind::Account, true);
    }

    /// Learns the secrets and names that another scrubber met. Folders belong to their own run.
    pub fn learn_from(&mut self, other: &Scrubber) {
        if !Arc::ptr_eq(&self.known, &other.known) {
            self.known().extend(&other.known());
        }
    }

    fn learn(&mut self, text: &str, placeholder: &str, kind: Kind, is_word: bool) {
        if text.contains(placeholder::PREFIX) {
            return;
        }
        for (spelling, form) in Spelling::all_of(text) {
            let is_put_back = kind == Kind::Variable;
            let spelling = if is_put_back { spelling } else { Spelling::Plain };
            let value = Value { placeholder: spelling.mark(placeholder).into(), kind, is_word };
            self.known().insert(form.as_bytes(), value);
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to replace in `text`, in order and without overlaps.
    pub(super) fn find(&mut self, text: &str) -> Vec<Found> {
        let mut found = Vec::new();
        for (span, value) in self.known().find(text) {
            found.push(Found { span, placeholder: value.placeholder, kind: Some(value.kind) });
        }
        for span in patterns::secrets_in(text) {
            found.push(Found {
                span,
                placeholder: placeholder::SECRET.into(),
                kind: Some(Kind::Token),
            });
        }
        for (span, placeholder) in self.folders.find(text) {
            found.push(Found { span, placeholder: placeholder.into(), kind: Some(Kind::Folder) });
        }
        if !self.keeps_placeholders && text.contains(placeholder::PREFIX) {
            for (start, prefix) in text.match_indices(placeholder::PREFIX) {
                let span = start..start + prefix.len();
                found.push(Found { span, placeholder: placeholder::LITERAL.into(), kind: None });
            }
        }
        let found = without_overlaps(found);
        for Found { span, kind, .. } in &found {
            if let Some(kind) = kind {
                self.removed.add(*kind, &text[span.clone()]);
            }
        }
        found
    }

    /// `text` with its placeholders in place.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let changes = self.find(text).into_iter().map(|found| (found.span, found.placeholder));
        with_changes(text, changes.collect())
    }
}

/// A shell's name for the working folder, where that goes through a symlink.
pub(super) fn logical_cwd<'a>(cwd: &Path, env: &'a BTreeMap<String, String>) -> Option<&'a str> {
    let named = env.get("PWD")?;
    let path = Path::new(named);
    let is_other_name = path != cwd && path.canonicalize().is_ok_and(|real| real == cwd);
    is_other_name.then_some(named)
}

/// The outer of two parts wins, or the first of two equal ones. Two that cross become one secret.
fn without_overlaps(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|found| (found.span.start, Reverse(found.span.end)));
    found.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps && later.span.end > earlier.span.end {
            earlier.span.end = later.span.end;
            earlier.placeholder = placeholder::SECRET.into();
        }
        overlaps
    });
    found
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
