//! Moves the branches, the tags, `HEAD` and the index, once the commits are written.

use std::collections::BTreeMap;

use super::{FinalFile, Ids, Repository, commit_at, lacks};
use crate::cassette::effect::{Content, FileChange, GitChange, HEAD, RefChange, check_ref};
use crate::replay::context::Context;
use crate::replay::effects::changes::content::{live_path, live_text};
use crate::replay::effects::changes::{Refusal, Result};
use crate::sys::Node;
use crate::util::git::{Blob, Git};
use crate::util::text::excerpt;

#[derive(Default)]
pub struct GitPlan {
    /// The input of `git update-ref --stdin`.
    ref_updates: String,
    /// The command that changes what is checked out.
    checkout: Vec<String>,
    /// The input of `git update-index --index-info`.
    entries: String,
    /// The paths that go into the index from the disk, so that git knows their times too.
    files: String,
    /// The paths whose entries come from `HEAD`, and whose times git is to look up.
    refreshed: String,
}

impl Repository {
    /// All that is left to do once the commits are written.
    pub fn plan(
        &self,
        context: &Context<'_>,
        change: &GitChange,
        ids: &Ids,
        final_file: FinalFile<'_>,
    ) -> Result<GitPlan> {
        let mut plan = GitPlan::default();
        let mut tips = BTreeMap::new();
        for moved in &change.refs {
            let name = self.live_ref(context, &moved.name)?;
            let target = moved.to.as_ref().map(|id| ids[id].clone());
            plan.ref_updates += &self.ref_update(context, moved, &name, target.as_deref())?;
            tips.insert(name, target);
        }
        let mut branch = self.branch.clone().unwrap_or(HEAD.into());
        match &change.checkout {
            Some(id) if ids.contains_key(id) => {
                branch = HEAD.into();
                tips.insert(branch.clone(), Some(ids[id].clone()));
                let command = ["update-ref", "--no-deref", HEAD, &ids[id]];
                plan.checkout = command.map(String::from).into();
            }
            Some(name) => {
                branch = self.live_ref(context, name)?;
                plan.checkout = ["symbolic-ref", HEAD, &branch].map(String::from).into();
            }
            None => {}
        }
        let head = tips
            .remove(&branch)
            .unwrap_or_else(|| commit_at(&self.git, &branch));
        if head.is_none() && change.checkout.is_some() && !change.init {
            return Err(lacks(&branch));
        }
        self.plan_index(
            context,
            &change.index,
            head.as_deref(),
            final_file,
            &mut plan,
        )?;
        Ok(plan)
    }

    fn live_ref(&self, context: &Context<'_>, recorded: &str) -> Result<String> {
        if recorded == HEAD {
            return Ok(self.branch.clone().unwrap_or(HEAD.into()));
        }
        let name = live_text(context, recorded)?;
        check_ref(&name)?;
        Ok(name)
    }

    /// No ref loses a commit unless the recorded one lost a commit with the same subject.
    fn ref_update(
        &self,
        context: &Context<'_>,
        moved: &RefChange,
        name: &str,
        target: Option<&str>,
    ) -> Result<String> {
        if let Some(old) = commit_at(&self.git, name)
            && !self.git.keeps(target, &old)
        {
            let subject = self.git.subject(&old)?;
            let expected = live_text(context, moved.drops.as_deref().unwrap_or_default())?;
            if moved.drops.is_none() || !context.live.matches_in_file(&expected, &subject) {
                return Err(Refusal::Unexpected(format!(
                    "{} would lose the commit \"{}\", which the recorded turn did not drop",
                    excerpt(name, 200),
                    excerpt(&subject, 80)
                )));
            }
        }
        let Some(target) = target else {
            return Ok(format!("delete {name}\n"));
        };
        let Some(message) = &moved.message else {
            return Ok(format!("update {name} {target}\n"));
        };
        let tag = format!(
            "object {target}\ntype commit\ntag {}\ntagger {}\n\n{}",
            name.trim_start_matches("refs/tags/"),
            self.committer.line(context, None)?,
            live_text(context, message)?,
        );
        let tag = self.git.text(&["mktag"], tag.as_bytes())?;
        Ok(format!("update {name} {tag}\n"))
    }

    fn plan_index(
        &self,
        context: &Context<'_>,
        changes: &[FileChange],
        head: Option<&str>,
        final_file: FinalFile<'_>,
        plan: &mut GitPlan,
    ) -> Result {
        let mut as_in_head = Vec::new();
        let mut blobs = Vec::new();
        for change in changes {
            let path = live_path(context, &change.path)?;
            match change.after {
                Content::AsHead => as_in_head.push(path),
                Content::AsFile if Blob::parts_of(&*final_file(&path)?).is_some() => {
                    plan.files += &format!("{}\0", self.git.path_from_top(&path));
                }
                _ => {
                    let node = self.changed_entry(context, change, &path, None)?;
                    blobs.push((path, self.write_blob(&node)?));
                }
            }
        }
        let paths: Vec<_> = as_in_head.iter().map(String::as_str).collect();
        let mut in_head = match head {
            Some(head) => self.git.entries(head, &paths)?,
            None => BTreeMap::new(),
        };
        for path in in_head.keys() {
            plan.refreshed += &format!("{}\0", self.git.path_from_top(path));
        }
        blobs.extend(
            paths
                .iter()
                .map(|path| ((*path).into(), in_head.remove(*path))),
        );
        if !blobs.is_empty() {
            let id_length = self.git.text(&["hash-object", "--stdin"], b"")?.len();
            for (path, blob) in blobs {
                plan.entries += &self.git.index_info(&path, blob.as_ref(), id_length);
            }
        }
        Ok(())
    }

    fn write_blob(&self, node: &Node) -> Result<Option<Blob>> {
        let Some((mode, bytes)) = Blob::parts_of(node) else {
            return Ok(None);
        };
        let id = self.git.text(&["hash-object", "-w", "--stdin"], bytes)?;
        Ok(Some(Blob { mode, id }))
    }

    /// It may be called again, and then comes to the same.
    pub fn apply(&self, plan: &GitPlan) -> Result {
        let git = self.without_commands()?;
        if !plan.entries.is_empty() {
            git.run(
                &["update-index", "-z", "--index-info"],
                plan.entries.as_bytes(),
            )?;
        }
        if !plan.files.is_empty() {
            let args = ["update-index", "--add", "--replace", "-z", "--stdin"];
            git.run(&args, plan.files.as_bytes())?;
        }
        if !plan.refreshed.is_empty() {
            let args = [
                "--literal-pathspecs",
                "add",
                "--refresh",
                "--pathspec-file-nul",
                "--pathspec-from-file=-",
            ];
            git.run(&args, plan.refreshed.as_bytes())?;
        }
        if !plan.ref_updates.is_empty() {
            let args = ["update-ref", "-m", "claude-cassette: replay", "--stdin"];
            git.run(&args, plan.ref_updates.as_bytes())?;
        }
        if !plan.checkout.is_empty() {
            git.run(
                &Vec::from_iter(plan.checkout.iter().map(String::as_str)),
                b"",
            )?;
        }
        Ok(())
    }

    /// Git with the filters and hooks of its settings off. They are read only now, since the
    /// settings may include a file that the turn has written.
    fn without_commands(&self) -> Result<Git> {
        let mut git = self.git.clone();
        let args = [
            "config",
            "-z",
            "--name-only",
            "--get-regexp",
            r"^(filter|hook)\.",
        ];
        for key in git.answer(&args).unwrap_or_default().split_terminator('\0') {
            if key.contains('=') {
                let what = format!("the git setting {} cannot be turned off", excerpt(key, 80));
                return Err(Refusal::Unexpected(what));
            }
            // An empty value is no command, no event, and `false`.
            git.set(key, "");
        }
        Ok(git)
    }
}
