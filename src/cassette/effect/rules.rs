//! What an effect may name, and how large effects may be. A cassette may come from a stranger.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Content, Effect, FileChange, GitChange, HEAD};
use crate::util::text::excerpt;

/// The largest file that an effect may read or write.
pub(crate) const MOST_FILE_BYTES: usize = 32 << 20;

/// The most that all the effects of a cassette may hold.
const MOST_BYTES: usize = 128 << 20;
const MOST_CHANGES: usize = 100_000;

/// The most that the files of one turn may come to, once their edits and live values are in them.
pub(crate) const MOST_TURN_BYTES: usize = 1 << 30;

const LONGEST_PATH: usize = 4096;

/// The placeholder for the working folder, with which the target of a link may start.
const CWD: &str = "<cassette:cwd>";

/// The folders that hold programs' settings which run commands: git's, by its long and its short
/// name, and the fake's own state.
const CLOSED_FOLDERS: [&str; 3] = [".git", "git~1", ".claude-cassette"];

/// Why an effect is refused.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum RuleError {
    #[error("the path `{}` is not a plain path inside the working folder", excerpt(.0, 200))]
    Outside(String),
    #[error("the path `{}` leads into `{}`", excerpt(.0, 200), .1)]
    Closed(String, &'static str),
    #[error("the link `{}` points out of the working folder, or into `.git`", excerpt(.0, 200))]
    Link(String),
    #[error("`{}` is not a mode from 000 to 777", excerpt(.0, 200))]
    Mode(String),
    #[error("`{}` is not the full name of a branch or a tag", excerpt(.0, 200))]
    Ref(String),
    #[error("`{}` is not a base or an earlier commit of this line", excerpt(.0, 200))]
    Commit(String),
    #[error("the `after` of `{}` {}", excerpt(.0, 200), .1)]
    Content(String, &'static str),
    #[error("the `sha256` of `{}` is not 64 digits of lower-case hex", excerpt(.0, 200))]
    Fingerprint(String),
    #[error("`{}` is over the limit of {} MiB for a file", excerpt(.0, 200), MOST_FILE_BYTES >> 20)]
    FileTooLarge(String),
    #[error("the effects are over the limit of {} MiB", MOST_BYTES >> 20)]
    TooLarge,
    #[error("the effects are over the limit of {MOST_CHANGES} changes")]
    TooMany,
    #[error("the files that the turn writes are over the limit of {} GiB", MOST_TURN_BYTES >> 30)]
    TurnTooLarge,
}

type Result<T = ()> = std::result::Result<T, RuleError>;

/// Checks the effects of one cassette, and counts them against the limits.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    bytes: usize,
    changes: usize,
}

/// What a [`FileChange`] applies to.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Folder,
    Commit,
    Index,
}

impl Budget {
    pub fn admit(&mut self, effect: &Effect) -> Result {
        match effect {
            Effect::File(change) => self.admit_file(change, Place::Folder),
            Effect::Mkdir(path) | Effect::Rmdir(path) => {
                check_path(path).and_then(|()| self.count(path.len()))
            }
            Effect::Git(change) => self.admit_git(change),
        }
    }

    fn admit_file(&mut self, change: &FileChange, place: Place) -> Result {
        let path = &change.path;
        check_path(path)?;
        if let Some(mode) = &change.mode
            && (mode.len() != 3 || !mode.bytes().all(|digit| matches!(digit, b'0'..=b'7')))
        {
            return Err(RuleError::Mode(mode.clone()));
        }
        if let Some(before) = &change.before
            && !is_sha256(&before.sha256)
        {
            return Err(RuleError::Fingerprint(path.clone()));
        }
        let not_valid = |why| RuleError::Content(path.clone(), why);
        let bytes = match &change.after {
            Content::Deleted => 0,
            Content::Text(text) => text.len(),
            Content::Base64(text) => match BASE64_STANDARD.decode(text) {
                Ok(bytes) => bytes.len(),
                Err(_) => return Err(not_valid("is not valid base64")),
            },
            Content::Edits(edits) if change.before.is_some() => {
                edits.iter().map(|edit| edit.new.len()).sum()
            }
            Content::MovedFrom(old) if place == Place::Folder => check_path(old).map(|()| 0)?,
            Content::Link(target) => check_link(path, target).map(|()| 0)?,
            Content::AsFile if place != Place::Folder => 0,
            Content::AsHead if place == Place::Index => 0,
            Content::Edits(_) => return Err(not_valid("has edits, which need a `before`")),
            Content::MovedFrom(_) => return Err(not_valid("cannot be a move in git's part")),
            Content::AsFile => return Err(not_valid("can be `as_file` only in git's part")),
            Content::AsHead => return Err(not_valid("can be `as_head` only in the index")),
        };
        if bytes > MOST_FILE_BYTES {
            return Err(RuleError::FileTooLarge(path.clone()));
        }
        self.count(path.len() + bytes)
    }

    fn admit_git(&mut self, change: &GitChange) -> Result {
        let mut known = std::collections::HashSet::new();
        for (id, place) in &change.bases {
            check_id(id)?;
            check_base(place)?;
            self.count(place.len())?;
            known.insert(id);
        }
        let unknown = |id: &String| RuleError::Commit(id.clone());
        for commit in &change.commits {
            check_id(&commit.id)?;
            if let Some(parent) = commit.parents.iter().find(|id| !known.contains(id)) {
                return Err(unknown(parent));
            }
            known.insert(&commit.id);
            self.count(commit.message.len())?;
            for file in &commit.files {
                self.admit_file(file, Place::Commit)?;
            }
        }
        for moved in &change.refs {
            if moved.name != HEAD {
                check_ref(&moved.name)?;
            }
            if let Some(id) = moved.to.as_ref().filter(|id| !known.contains(id)) {
                return Err(unknown(id));
            }
            self.count(moved.message.as_ref().map_or(0, String::len))?;
        }
        if let Some(target) = change.checkout.as_ref().filter(|id| !known.contains(id)) {
            check_ref(target)?;
        }
        for entry in &change.index {
            self.admit_file(entry, Place::Index)?;
        }
        Ok(())
    }

    fn count(&mut self, bytes: usize) -> Result {
        self.bytes += bytes;
        self.changes += 1;
        if self.bytes > MOST_BYTES {
            return Err(RuleError::TooLarge);
        }
        if self.changes > MOST_CHANGES {
            return Err(RuleError::TooMany);
        }
        Ok(())
    }
}

/// A path must stay inside the working folder and out of `.git`, as any file system reads it.
pub(crate) fn check_path(path: &str) -> Result {
    let is_plain = path.len() <= LONGEST_PATH
        && !path.contains('\0')
        && !path.split('/').any(|part| matches!(part, "" | "." | ".."))
        && !path.split(['/', '\\']).any(|part| part == "..");
    if !is_plain {
        return Err(RuleError::Outside(path.into()));
    }
    for part in path.split(['/', '\\']) {
        let name = as_any_file_system_reads(part);
        if let Some(folder) = CLOSED_FOLDERS.iter().find(|folder| **folder == name) {
            return Err(RuleError::Closed(path.into(), folder));
        }
    }
    Ok(())
}

/// macOS ignores case and some invisible characters. Windows ignores case, and drops a stream's
/// name and any dots and spaces at the end.
fn as_any_file_system_reads(name: &str) -> String {
    let is_invisible = |c: char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let without_stream = name.split(':').next().unwrap_or(name);
    without_stream
        .trim_end_matches(['.', ' '])
        .replace(is_invisible, "")
        .to_lowercase()
}

/// The link at `path` must point to a path that an effect could write itself, or to a folder above it.
///
/// `..` may stand only at the start of the target: after another link it could lead anywhere.
pub(crate) fn check_link(path: &str, target: &str) -> Result {
    let refusal = || RuleError::Link(path.into());
    let inside = target.strip_prefix(CWD).and_then(|it| it.strip_prefix('/'));
    if let Some(inside) = inside {
        return check_path(inside).map_err(|_| refusal());
    }
    if target.is_empty() || target.starts_with('/') || target.starts_with("<cassette:") {
        return Err(refusal());
    }
    let parts: Vec<_> = target
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let ups = parts.iter().take_while(|part| **part == "..").count();
    if ups > path.matches('/').count() {
        return Err(refusal());
    }
    if ups == parts.len() {
        return Ok(());
    }
    check_path(&parts[ups..].join("/")).map_err(|_| refusal())
}

/// Only a branch or a tag may be changed. Git itself refuses the names that this lets through.
pub(crate) fn check_ref(name: &str) -> Result {
    let is_ours = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
    if is_ours && is_one_word(name) {
        Ok(())
    } else {
        Err(RuleError::Ref(name.into()))
    }
}

fn is_one_word(name: &str) -> bool {
    !name.contains("..") && !name.contains(|c: char| c == ' ' || c.is_control())
}

fn is_sha256(text: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.len() == 64 && text.bytes().all(is_digit)
}

fn check_id(id: &str) -> Result {
    if matches!(id.len(), 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        Ok(())
    } else {
        Err(RuleError::Commit(id.into()))
    }
}

/// `HEAD`, a ref or a hash, and perhaps `~N`.
fn check_base(place: &str) -> Result {
    let start = place.split('~').next().unwrap_or(place);
    let is_known = start == HEAD || start.starts_with("refs/") || check_id(start).is_ok();
    if is_known && is_one_word(place) {
        Ok(())
    } else {
        Err(RuleError::Ref(place.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_inside_and_out_of_git() {
        for path in ["a", "a/b.c", ".gitignore", ".github/x", "..a", "a\\b", "é"] {
            assert_eq!(check_path(path), Ok(()), "{path}");
        }
        let outside = ["", "/a", "../a", "a/../../b", "a//b", "./a", "a/", "..\\a"];
        let in_git = [
            ".git",
            ".git/config",
            "a/.GIT/x",
            ".git./x",
            ".git /x",
            "GIT~1/x",
            ".g\u{200c}it/x",
            ".git::$INDEX_ALLOCATION/x",
            "a\\.git\\x",
        ];
        for path in outside.into_iter().chain(in_git) {
            assert!(check_path(path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_change_that_cannot_be_made_is_told_why() {
        use serde_json::json;
        for (mut change, cause) in [
            (json!({"after": {"base64": "!"}}), "not valid base64"),
            (json!({"after": {"edits": []}}), "need a `before`"),
            (json!({"after": "as_head"}), "only in the index"),
            (
                json!({"after": "deleted", "before": {"sha256": "abc"}}),
                "not 64 digits",
            ),
        ] {
            change["path"] = "a".into();
            let effect = Effect::File(serde_json::from_value(change).unwrap());
            let error = Budget::default().admit(&effect).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_link_points_inside() {
        for target in ["x", "./x/", "../x", "..", ".", "<cassette:cwd>/x"] {
            assert_eq!(check_link("a/link", target), Ok(()), "{target}");
        }
        for target in [
            "",
            "/etc",
            "../..",
            "x/../..",
            "../.git/hooks",
            "<cassette:home>/x",
            "<cassette:cwd>/../x",
        ] {
            assert!(check_link("a/link", target).is_err(), "{target}");
        }
    }
}
