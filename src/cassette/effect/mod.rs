//! What a run changed in its working folder. `docs/effects.md` is the guide.

mod content;
mod rules;

use std::collections::BTreeMap;
use std::fmt;

pub use content::{Edit, Fingerprint};
pub(crate) use content::{edits_between, with_edits};
pub(crate) use rules::{
    Budget, MOST_FILE_BYTES, MOST_TURN_BYTES, RuleError, check_link, check_path, check_ref,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of the branch that is checked out when a turn starts, whatever the host has called it.
pub(crate) const HEAD: &str = "HEAD";

/// One change. Its paths start at the working folder, and have `/` between their parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// A file or a symbolic link was created, changed or deleted.
    File(FileChange),
    /// This folder was made, and has no file in it.
    Mkdir(String),
    /// This folder was removed, after the files in it.
    Rmdir(String),
    /// A turn's changes to the git repository. They come after its changes to files.
    Git(Box<GitChange>),
}

/// A change to one path in the working folder, in a commit or in the index.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileChange {
    /// Where the file is.
    pub path: String,
    /// What was there. Without it, nothing was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// What is there now.
    pub after: Content,
    /// The permissions in octal, such as `755`. Without it they stay, or are the usual ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// What a path holds after a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Nothing.
    Deleted,
    /// A file with this text.
    Text(String),
    /// A file that is not text, in Base64.
    Base64(String),
    /// The earlier file with these edits, in the order of their lines.
    Edits(Vec<Edit>),
    /// The file that an earlier change of the turn deleted at this path.
    MovedFrom(String),
    /// A symbolic link to this path.
    Link(String),
    /// In a commit or the index: what the working folder has at the end of the turn.
    AsFile,
    /// In the index: what `HEAD` has at the end of the turn.
    AsHead,
}

/// New commits, and what became of the branches, the tags and the index.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitChange {
    /// Whether the turn made the working folder a repository.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub init: bool,
    /// How many folders the working folder is below the top of the repository.
    #[serde(skip_serializing_if = "is_zero")]
    pub depth: usize,
    /// For each earlier commit that is named here: where it was when the turn started, such as `HEAD~1`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bases: BTreeMap<String, String>,
    /// The new commits, each after its parents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    /// The branches and tags that were made, moved or deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<RefChange>,
    /// The branch that was checked out, such as `refs/heads/fix`, or the id of a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<String>,
    /// The entries of the index that changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub index: Vec<FileChange>,
}

/// A new commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    /// Its recorded hash.
    pub id: String,
    /// The recorded hashes of its parents, each of them a base or an earlier commit.
    pub parents: Vec<String>,
    /// The whole message.
    pub message: String,
    /// Without it, the author is the one that git is set up with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Person>,
    /// Without it, the committer is the one that git is set up with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committer: Option<Person>,
    /// How it differs from its first parent.
    pub files: Vec<FileChange>,
}

/// An author or a committer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    /// The name.
    pub name: String,
    /// The e-mail address.
    pub email: String,
}

/// A branch or a tag that was made, moved or deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefChange {
    /// `refs/heads/NAME`, `refs/tags/NAME`, or `HEAD` for the branch that the turn started on.
    pub name: String,
    /// The recorded hash of its commit. Without it, it was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The subject of the commit that it had, if it no longer has that in its history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drops: Option<String>,
    /// The message of an annotated tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Effect {
    /// What it did, in a line for each file, commit and branch.
    pub fn summary(&self) -> Vec<String> {
        match self {
            Effect::File(change) => vec![change.to_string()],
            Effect::Mkdir(path) => vec![format!("makes the folder {path}")],
            Effect::Rmdir(path) => vec![format!("removes the folder {path}")],
            Effect::Git(change) => change.summary(),
        }
    }
}

impl FileChange {
    /// The permission bits of `mode`. The reader has refused any that is not valid.
    pub(crate) fn permissions(&self) -> Option<u32> {
        u32::from_str_radix(self.mode.as_ref()?, 8).ok()
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.after {
            Content::Deleted => write!(f, "deletes {path}")?,
            Content::MovedFrom(old) => write!(f, "moves {old} to {path}")?,
            Content::Link(target) => write!(f, "links {path} to {target}")?,
            _ if self.before.is_none() => write!(f, "creates {path}")?,
            _ => write!(f, "changes {path}")?,
        }
        match &self.mode {
            Some(mode) => write!(f, ", mode {mode}"),
            None => Ok(()),
        }
    }
}

impl GitChange {
    fn summary(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.init {
            lines.push("makes a git repository".into());
        }
        for commit in &self.commits {
            let paths: Vec<_> = commit.files.iter().map(|file| &*file.path).collect();
            let subject = commit.message.lines().next().unwrap_or_default();
            lines.push(format!("commits \"{subject}\" [{}]", paths.join(", ")));
        }
        for RefChange { name, to, .. } in &self.refs {
            lines.push(match to {
                Some(id) => format!("sets {name} to {}", self.name_of(id)),
                None => format!("deletes {name}"),
            });
        }
        if let Some(target) = &self.checkout {
            lines.push(format!("checks out {}", self.name_of(target)));
        }
        // After a commit or a checkout, most entries only follow `HEAD`.
        if lines.is_empty() {
            let entries = self.index.iter();
            lines.extend(entries.map(|entry| format!("updates {} in the index", entry.path)));
        }
        lines
    }

    /// A name for a commit that is the same in every recording, unlike its hash.
    fn name_of(&self, id: &str) -> String {
        match self.commits.iter().position(|commit| commit.id == id) {
            Some(position) => format!("new commit {}", position + 1),
            None => self.bases.get(id).map_or(id, String::as_str).into(),
        }
    }
}
