//! `--worktree [NAME]`, under which the CLI works in a git worktree of its own.

use std::path::{Path, PathBuf};

use super::Args;

/// Where the worktrees are, from the top of the repository.
const FOLDER: [&str; 2] = [".claude", "worktrees"];

const LONGEST_NAME: usize = 64;

/// The folder of the worktree with this name, in the repository whose top is `root`.
pub fn folder(root: &Path, name: &str) -> PathBuf {
    root.join(PathBuf::from_iter(FOLDER))
        .join(name.replace('/', "+"))
}

/// The last part of `cwd`, if that is the folder of such a worktree.
pub fn name_in(cwd: &Path) -> Option<&str> {
    if !cwd.parent()?.ends_with(PathBuf::from_iter(FOLDER)) {
        return None;
    }
    cwd.file_name()?.to_str()
}

/// Why the CLI does not take `name`, in the words that follow "Invalid worktree name".
pub fn mistake_in(name: &str) -> Option<String> {
    let length = name.chars().count();
    if length > LONGEST_NAME {
        return Some(format!(
            ": must be {LONGEST_NAME} characters or fewer (got {length})"
        ));
    }
    let is_allowed = |sign: char| sign.is_ascii_alphanumeric() || "._-".contains(sign);
    for segment in name.split('/') {
        if matches!(segment, "." | "..") {
            return Some(format!(
                " \"{name}\": must not contain \".\" or \"..\" path segments"
            ));
        }
        if segment.is_empty() || !segment.chars().all(is_allowed) {
            return Some(format!(
                " \"{name}\": each \"/\"-separated segment must be non-empty and contain only \
                 letters, digits, dots, underscores, and dashes"
            ));
        }
    }
    None
}

/// The message with which the CLI refuses the call's name for its worktree.
pub(super) fn refusal(args: &Args, _cwd: &Path) -> Option<String> {
    let mistake = mistake_in(args.value("--worktree")?)?;
    Some(format!(
        "Error creating worktree: Invalid worktree name{mistake}"
    ))
}
