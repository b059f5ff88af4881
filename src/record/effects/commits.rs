//! Reads a new commit, and how it differs from its first parent.

use std::io;

use super::describe::Describer;
use super::history::Refs;
use super::snapshot::{Snapshot, Transition};
use crate::cassette::effect::{Commit, Content, FileChange, Person};
use crate::redact::placeholder::GIT_USER;
use crate::sys::Node;
use crate::util::git::{Blob, Git, SUBMODULE_MODE};

/// A path at which two commits differ.
pub(super) struct Difference {
    pub path: String,
    old: Option<Blob>,
    new: Option<Blob>,
}

#[derive(Default)]
pub(super) struct Differences {
    /// The files and links in the working folder.
    pub inside: Vec<Difference>,
    /// The paths from the top of all else: submodules, and what is outside the working folder.
    others: Vec<String>,
}

/// `None` stands for the state before the first commit.
pub(super) fn differences(
    git: &Git,
    old: Option<&str>,
    new: Option<&str>,
) -> io::Result<Differences> {
    let tree = |commit: Option<&str>| match commit {
        Some(commit) => Ok(commit.to_owned()),
        None => git.text(&["hash-object", "-t", "tree", "--stdin"], b""),
    };
    let listed = git.text(
        &[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            &tree(old)?,
            &tree(new)?,
        ],
        b"",
    )?;
    let mut differences = Differences::default();
    let mut records = listed.split_terminator('\0');
    while let (Some(record), Some(path)) = (records.next(), records.next()) {
        let fields: Vec<_> = record.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = fields[..] else {
            continue;
        };
        let (old, new) = (Blob::parse(old_mode, old_id), Blob::parse(new_mode, new_id));
        let is_submodule = old.iter().chain(&new).any(|it| it.mode == SUBMODULE_MODE);
        match path.strip_prefix(&git.prefix) {
            Some(path) if !is_submodule => {
                let path = path.into();
                differences.inside.push(Difference { path, old, new });
            }
            _ => differences.others.push(path.into()),
        }
    }
    Ok(differences)
}

/// `git commit --signoff` and trailers such as `Co-authored-by` put the user in the message.
fn without_user(message: &str, refs: &Refs, describer: &mut Describer<'_>) -> String {
    let mut redacted = describer.text(message);
    for identity in refs.identities.iter().filter(|own| message.contains(*own)) {
        redacted = redacted.replace(&describer.text(identity), GIT_USER);
    }
    redacted
}

/// `refs` are those from the start of the turn, and `after` is the folder at its end.
pub(super) fn describe(
    id: &str,
    refs: &Refs,
    after: &Snapshot,
    describer: &mut Describer<'_>,
) -> io::Result<Commit> {
    let git = &after.lister.git;
    let object = git.annotated(id)?;
    // The user's own name and address stay out of the cassette.
    let mut person = |key| {
        let identity = without_date(object.values(key).next()?);
        if refs.identities.iter().any(|own| own == identity) {
            return None;
        }
        let (name, email) = identity.strip_suffix('>')?.rsplit_once('<')?;
        Some(Person {
            name: describer.text(name.trim_end()),
            email: describer.text(email),
        })
    };
    let mut commit = Commit {
        id: id.into(),
        parents: object.values("parent").map(String::from).collect(),
        author: person("author"),
        committer: person("committer"),
        message: without_user(&object.message, refs, describer),
        files: Vec::new(),
    };

    let first_parent = commit.parents.first().map(String::as_str);
    let Differences { inside, others } = differences(git, first_parent, Some(id))?;
    for path in others {
        describer.leave_out(&format!(
            "the commit of {path}, which is a submodule or is outside the working folder"
        ));
    }
    let old = git.nodes(&Vec::from_iter(inside.iter().map(|it| it.old.as_ref())))?;
    let new = git.nodes(&Vec::from_iter(inside.iter().map(|it| it.new.as_ref())))?;
    for (difference, (old, new)) in inside.iter().zip(old.into_iter().zip(new)) {
        commit
            .files
            .extend(entry(&difference.path, Some(old), new, after, describer)?);
    }
    Ok(commit)
}

/// An entry of a commit or the index. It only points to the working folder's file if it can,
/// which keeps a file that the host made, and the agent only committed, out of the cassette.
pub(super) fn entry(
    path: &str,
    old: Option<Node>,
    new: Node,
    after: &Snapshot,
    describer: &mut Describer<'_>,
) -> io::Result<Option<FileChange>> {
    let on_disk = after.read(path)?;
    let content = if new == Node::Absent {
        Content::Deleted
    } else if Blob::parts_of(&on_disk) == Blob::parts_of(&new) {
        Content::AsFile
    } else {
        return describer.change(&Transition {
            path: path.into(),
            before: old.unwrap_or(Node::Absent),
            after: new,
        });
    };
    Ok(describer.allowed_path(path, &new).map(|path| FileChange {
        path,
        before: None,
        after: content,
        mode: None,
    }))
}

/// `NAME <EMAIL>` from the start of a line that goes on with a date.
pub(super) fn without_date(identity: &str) -> &str {
    identity
        .rfind('>')
        .map_or(identity, |end| &identity[..=end])
}
