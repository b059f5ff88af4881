//! Makes a turn's commits in the live repository. [`updates`] then moves its branches and its index.
//!
//! It uses only git's plumbing, with hooks and filters off: a cassette may have written the files
//! that those would run or be chosen by.

mod updates;

use std::collections::BTreeMap;
use std::io;

pub(super) use updates::GitPlan;

use super::content::{self, is_recorded, live_path, live_text};
use super::files::conflict;
use super::{Refusal, Result};
use crate::cassette::effect::{Commit, Content, FileChange, GitChange, HEAD, Person};
use crate::redact::placeholder::GIT_USER;
use crate::replay::context::Context;
use crate::sys::Node;
use crate::util::git::{Blob, Git, is_work_tree};
use crate::util::text::{counted, excerpt};

/// Who makes a commit where git has no user, and the recording had only its own.
const STAND_IN: &str = "claude-cassette <claude-cassette@example.invalid>";

/// `git fast-import` commits only to a branch. This one is dropped before it is written.
const SCRATCH_BRANCH: &str = "refs/claude-cassette/scratch";

/// The live id of each recorded commit.
type Ids = BTreeMap<String, String>;

/// Gives what the working folder will have at a path when the turn is over.
pub(super) type FinalFile<'a> = &'a dyn Fn(&str) -> Result<std::rc::Rc<Node>>;

/// The repository as it was when the turn started.
pub(super) struct Repository {
    git: Git,
    pub bases: Ids,
    head: Option<String>,
    branch: Option<String>,
    author: Identity,
    committer: Identity,
}

/// A line of `git var`. Its date is kept, so that a commit that is planned again keeps its hash.
struct Identity {
    person: String,
    date: String,
}

impl Repository {
    pub fn open(context: &Context<'_>, change: &GitChange) -> Result<Self> {
        let no_git = || io::Error::other("it has commits, and there is no `git` on PATH");
        let program = context.manifest.git.as_ref().ok_or_else(no_git)?;
        if change.init && !is_work_tree(&context.cwd) {
            Git::at(program, &context.cwd, &context.env).run(&["init"], b"")?;
        }
        let Some(git) = Git::find(program, &context.cwd, &context.env) else {
            let what = "the recorded turn changed a git repository, and the folder is in none";
            return Err(Refusal::Unexpected(what.into()));
        };
        // A test's folder that was not made a repository may well lie inside the project's own.
        let depth = git.prefix.matches('/').count();
        if depth != change.depth {
            return Err(Refusal::Unexpected(format!(
                "it is {} below the top of its git repository, and the recorded one was {}",
                counted(depth, "level"),
                change.depth
            )));
        }
        let mut repository = Repository {
            bases: Ids::new(),
            head: commit_at(&git, HEAD),
            branch: git.answer(&["symbolic-ref", "--quiet", HEAD]),
            author: Identity::of(&git, "GIT_AUTHOR_IDENT"),
            committer: Identity::of(&git, "GIT_COMMITTER_IDENT"),
            git,
        };
        for (id, place) in &change.bases {
            let place = live_text(context, place)?;
            let live = commit_at(&repository.git, &place).ok_or_else(|| lacks(&place))?;
            repository.bases.insert(id.clone(), live);
        }
        Ok(repository)
    }

    /// Writes the objects of a commit, and returns its id. No branch has it yet.
    pub fn commit(
        &self,
        context: &Context<'_>,
        commit: &Commit,
        ids: &Ids,
        final_file: FinalFile<'_>,
    ) -> Result<String> {
        let parents: Vec<_> = commit.parents.iter().map(|id| &*ids[id]).collect();
        let message = commit.message.replace(GIT_USER, &self.committer.person);
        let message = live_text(context, &message)?;
        let mut stream = format!(
            "commit {SCRATCH_BRANCH}\nmark :1\nauthor {}\ncommitter {}\ndata {}\n{message}\n",
            self.author.line(context, commit.author.as_ref())?,
            self.committer.line(context, commit.committer.as_ref())?,
            message.len(),
        );
        for (position, parent) in parents.iter().enumerate() {
            let word = if position == 0 { "from" } else { "merge" };
            stream += &format!("{word} {parent}\n");
        }
        let mut stream = stream.into_bytes();
        let mut entries =
            self.entries(context, &commit.files, parents.first().copied(), final_file)?;
        // A file may take the place of a folder.
        entries.sort_by_key(|(_, node)| *node != Node::Absent);
        for (path, node) in &entries {
            let path = quoted(&self.git.path_from_top(path));
            match Blob::parts_of(node) {
                Some((mode, bytes)) => {
                    stream.extend(
                        format!("M {mode:o} inline {path}\ndata {}\n", bytes.len()).bytes(),
                    );
                    stream.extend(bytes);
                }
                None => stream.extend(format!("D {path}\n").bytes()),
            }
        }
        stream.extend(format!("\nget-mark :1\nreset {SCRATCH_BRANCH}\n").bytes());
        let id = self.git.text(&["fast-import", "--quiet"], &stream)?;
        match &self.head {
            Some(head) if !entries.is_empty() && self.is_same_commit(head, &id)? => {
                Ok(head.clone())
            }
            _ => Ok(id),
        }
    }

    /// Whether two commits have the same files and message, as after an earlier replay.
    fn is_same_commit(&self, one: &str, other: &str) -> Result<bool> {
        let (one, other) = (self.git.annotated(one)?, self.git.annotated(other)?);
        Ok(one.values("tree").eq(other.values("tree")) && one.message == other.message)
    }

    /// The live path and content of each entry of a commit or the index.
    fn entries(
        &self,
        context: &Context<'_>,
        changes: &[FileChange],
        parent: Option<&str>,
        final_file: FinalFile<'_>,
    ) -> Result<Vec<(String, Node)>> {
        let mut entries = Vec::new();
        for change in changes {
            let path = live_path(context, &change.path)?;
            let node = match change.after {
                Content::AsFile => match &*final_file(&path)? {
                    node @ (Node::File { .. } | Node::Link(_)) => node.clone(),
                    _ => return Err(conflict(&path)),
                },
                _ => self.changed_entry(context, change, &path, parent)?,
            };
            entries.push((path, node));
        }
        Ok(entries)
    }

    fn changed_entry(
        &self,
        context: &Context<'_>,
        change: &FileChange,
        path: &str,
        parent: Option<&str>,
    ) -> Result<Node> {
        let mut old = Node::Absent;
        if let (Some(parent), Some(print)) = (parent, &change.before) {
            let entries = self.git.entries(parent, &[path])?;
            old = self.git.nodes(&[entries.get(path)])?.remove(0);
            // A whole file needs no earlier one, and the parent keeps what it had.
            if matches!(change.after, Content::Edits(_)) && !is_recorded(context, &old, Some(print))
            {
                return Err(conflict(path));
            }
        }
        content::outcome(context, change, path, &old)?.ok_or_else(|| conflict(path))
    }
}

impl Identity {
    fn of(git: &Git, variable: &str) -> Self {
        let line = git.answer(&["var", variable]).unwrap_or_default();
        match line.rsplit_once("> ") {
            Some((person, date)) => Identity {
                person: format!("{person}>"),
                date: date.into(),
            },
            None => Identity {
                person: STAND_IN.into(),
                date: format!("{} +0000", jiff::Timestamp::now().as_second()),
            },
        }
    }

    /// `NAME <EMAIL> DATE`, with the recorded person if there is one.
    fn line(&self, context: &Context<'_>, recorded: Option<&Person>) -> Result<String> {
        let Some(Person { name, email }) = recorded else {
            return Ok(format!("{} {}", self.person, self.date));
        };
        let plain =
            |text| Ok::<_, Refusal>(live_text(context, text)?.replace(['<', '>', '\n', '\0'], ""));
        Ok(format!(
            "{} <{}> {}",
            plain(name)?,
            plain(email)?,
            self.date
        ))
    }
}

fn commit_at(git: &Git, place: &str) -> Option<String> {
    let commit = format!("{place}^{{commit}}");
    git.answer(&[
        "rev-parse",
        "--quiet",
        "--verify",
        "--end-of-options",
        &commit,
    ])
}

fn lacks(place: &str) -> Refusal {
    let place = excerpt(place, 200);
    Refusal::Unexpected(format!("its git repository has no commit at {place}"))
}

/// A path as `git fast-import` reads it.
fn quoted(path: &str) -> String {
    let escaped = path
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}
