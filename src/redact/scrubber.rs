//! Replaces known values, recognised secrets and folders in text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::detect::{Context, Secret, secrets_in};
use super::folders::Folders;
use super::known::{Known, Reach, Value};
use super::placeholder::{self, Folder, PlaceholderSpans, Spelling};
use super::windows::is_windows_path;
use super::words::{has_digit, is_number, is_stand_in, is_wordy, parts};
use super::{Kind, Removed, account, variables};
use crate::sys;
use crate::util::parallel::locked;
use crate::util::splice::with_changes;

/// The variables of Windows that name a folder, each with its usual place below that folder.
const WINDOWS_FOLDERS: [(&str, Folder, &str); 5] = [
    ("USERPROFILE", placeholder::HOME, ""),
    ("APPDATA", placeholder::HOME, r"\AppData\Roaming"),
    ("LOCALAPPDATA", placeholder::HOME, r"\AppData\Local"),
    ("TEMP", placeholder::TEMP, ""),
    ("TMP", placeholder::TEMP, ""),
];

/// Knows which values to replace, and with what.
///
/// Clones share the secrets that they learn, and each has its own folders.
#[derive(Debug, Clone, Default)]
pub struct Scrubber {
    known: Arc<Mutex<Known>>,
    pub(super) folders: Folders,
    keeps_placeholders: bool,
    pub(super) removed: Removed,
}

/// A part of a text, and what takes its place.
pub(super) struct Found {
    pub span: Range<usize>,
    pub placeholder: Arc<str>,
    /// `None` for text that is escaped, not taken out.
    pub kind: Option<Kind>,
}

impl Found {
    /// A change that takes nothing out.
    pub fn change(span: Range<usize>, text: &str) -> Self {
        Found {
            span,
            placeholder: text.into(),
            kind: None,
        }
    }
}

impl Scrubber {
    /// For text that came from a cassette, or that is only shown: its placeholders stay as they are.
    ///
    /// The default escapes text that looks like a placeholder, so that it replays as it was.
    pub fn keeping_placeholders() -> Self {
        Scrubber {
            keeps_placeholders: true,
            ..Scrubber::default()
        }
    }

    /// Does `work` on text that has been redacted once.
    pub(super) fn while_keeping_placeholders(&mut self, work: impl FnOnce(&mut Scrubber)) {
        let kept = std::mem::replace(&mut self.keeps_placeholders, true);
        work(self);
        self.keeps_placeholders = kept;
    }

    /// Learns a folder, as it is named and as it resolves.
    pub fn learn_path(&mut self, path: &Path, folder: Folder) {
        self.folders.learn(path, folder);
    }

    /// Learns a folder of another machine, which may run Windows.
    pub fn learn_foreign_path(&mut self, path: &str, folder: Folder) {
        self.folders.learn_name(path, folder);
    }

    /// Learns the working folder and the home folder of a call.
    pub(crate) fn learn_folders(&mut self, cwd: &Path, env: &BTreeMap<String, String>) {
        self.learn_path(cwd, placeholder::CWD);
        if let Some(logical) = logical_cwd(cwd, env) {
            self.learn_path(Path::new(logical), placeholder::CWD);
        }
        if let Some(home) = env.get("HOME") {
            self.learn_path(Path::new(home), placeholder::HOME);
        }
        self.learn_windows_folders(env);
    }

    /// Learns the folders of a Windows profile. Each of them may hold the user's name.
    pub(crate) fn learn_windows_folders(&mut self, env: &BTreeMap<String, String>) {
        for (name, folder, below) in WINDOWS_FOLDERS {
            if let Some(path) = env.get(name).filter(|path| is_windows_path(path)) {
                // An administrator may have moved it to a share, where it has a home of its own.
                let path = path.strip_suffix(below).unwrap_or(path);
                self.learn_path(Path::new(path), folder);
            }
        }
    }

    /// Learns the secrets in these variables, and the account that the CLI would use with them.
    pub fn learn_environment(&mut self, env: &BTreeMap<String, String>) {
        self.learn_variables(env);
        account::learn_from_config(env, self);
        account::learn_windows_user(env, self);
    }

    /// Learns the secrets in these variables, and reads no file.
    pub fn learn_variables(&mut self, env: &BTreeMap<String, String>) {
        for (name, value) in env {
            variables::learn(name, value, self);
        }
    }

    /// Learns a name or an id of the account.
    pub(super) fn learn_name(&mut self, name: &str, placeholder: &'static str) {
        // Many a first name is an ordinary word.
        let is_first_name =
            placeholder == placeholder::ACCOUNT && parts(name).len() == 1 && is_wordy(name);
        if !is_first_name && !is_stand_in(name) {
            self.learn(name, placeholder, Kind::Account, Reach::WholeWord);
        }
    }

    /// Learns a secret, which is then taken out wherever it cannot be mistaken for ordinary text.
    pub(super) fn learn_value(&mut self, value: &str, placeholder: &str, kind: Kind) {
        let reach = reach_of(value);
        if reach != Reach::Named || kind == Kind::Variable {
            self.learn(value, placeholder, kind, reach);
        }
    }

    pub(super) fn learn_secrets(&mut self, text: &str, secrets: &[Secret]) {
        for Secret { span, kind } in secrets {
            self.learn_value(&text[span.clone()], placeholder::SECRET, *kind);
        }
    }

    pub(super) fn known_count(&self) -> usize {
        locked(&self.known).len()
    }

    fn learn(&mut self, text: &str, placeholder: &str, kind: Kind, reach: Reach) {
        if text.contains(placeholder::PREFIX) {
            return;
        }
        for (mut spelling, form) in Spelling::all_of(text) {
            // Only a variable's value is put back, so only its placeholder needs the spelling.
            if kind != Kind::Variable {
                spelling = Spelling::Plain;
            }
            let value = Value {
                placeholder: spelling.mark(placeholder).into(),
                kind,
                reach,
            };
            locked(&self.known).insert(form.as_bytes(), value);
        }
    }

    /// What to replace in `text`, in order and without overlaps.
    pub(super) fn find(&mut self, text: &str) -> Vec<Found> {
        self.find_with(text, secrets_in(text, &mut Context::default()))
    }

    /// The same, where the secrets that `text` gives away have been found.
    pub(super) fn find_with(&mut self, text: &str, mut secrets: Vec<Secret>) -> Vec<Found> {
        if !secrets.is_empty() && text.contains(placeholder::PREFIX) {
            let taken = PlaceholderSpans::of(text);
            secrets.retain(|secret| !taken.overlap(&secret.span));
        }
        self.learn_secrets(text, &secrets);
        self.find_without_learning(text, secrets)
    }

    /// The same, for secrets that are taken out only here.
    pub(super) fn find_without_learning(&mut self, text: &str, secrets: Vec<Secret>) -> Vec<Found> {
        let mut found = Vec::new();
        let known = locked(&self.known);
        for (span, value) in known.find(text) {
            found.push(Found {
                span,
                placeholder: value.placeholder,
                kind: Some(value.kind),
            });
        }
        for Secret { span, kind } in secrets {
            found.push(match known.get(&text[span.clone()]) {
                Some(value) => Found {
                    span,
                    placeholder: value.placeholder.clone(),
                    kind: Some(value.kind),
                },
                None => Found {
                    span,
                    placeholder: placeholder::SECRET.into(),
                    kind: Some(kind),
                },
            });
        }
        drop(known);
        found.extend(self.folders.find(text));
        if text.contains(placeholder::PREFIX) {
            self.protect_placeholders(text, &mut found);
        }
        self.counted(text, without_overlaps(found))
    }

    fn protect_placeholders(&self, text: &str, found: &mut Vec<Found>) {
        if self.keeps_placeholders {
            let taken = PlaceholderSpans::of(text);
            found.retain(|found| !taken.contain(found.span.start));
            return;
        }
        for (start, prefix) in text.match_indices(placeholder::PREFIX) {
            let span = start..start + prefix.len();
            found.push(Found::change(span, placeholder::LITERAL));
        }
    }

    /// Counts these parts of `text` as taken out, and hands them back.
    pub(super) fn counted(&mut self, text: &str, found: Vec<Found>) -> Vec<Found> {
        for Found { span, kind, .. } in &found {
            if let Some(kind) = kind {
                self.removed.add(*kind, &text[span.clone()]);
            }
        }
        found
    }

    /// `text` with its placeholders in place.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.replace(text, secrets_in(text, &mut Context::default()))
    }

    pub(super) fn replace<'a>(&mut self, text: &'a str, secrets: Vec<Secret>) -> Cow<'a, str> {
        let found = self.find_with(text, secrets).into_iter();
        with_changes(
            text,
            Vec::from_iter(found.map(|found| (found.span, found.placeholder))),
        )
    }
}

/// A placeholder for every "sunshine" would spoil answers, and give the password away too.
fn reach_of(value: &str) -> Reach {
    let is_ordinary = if is_number(value) {
        value.len() < 8
    } else if is_wordy(value) {
        let is_phrase = parts(value).len() > 1 && value.len() >= 12;
        let is_numbered_word =
            has_digit(value) && value.len() >= 7 && !value.contains(['-', '.', '_']);
        !is_phrase && !is_numbered_word
    } else {
        value.len() < 6
    };
    if is_ordinary {
        Reach::Named
    } else if value.len() < 12 || is_wordy(value) || is_number(value) {
        Reach::WholeWord
    } else {
        Reach::Anywhere
    }
}

/// A shell's name for the working folder, where that goes through a symlink.
pub(super) fn logical_cwd<'a>(cwd: &Path, env: &'a BTreeMap<String, String>) -> Option<&'a str> {
    let named = env.get("PWD")?;
    let path = Path::new(named);
    let is_other_name = path != cwd && sys::canonicalize(path).is_ok_and(|real| real == cwd);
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
