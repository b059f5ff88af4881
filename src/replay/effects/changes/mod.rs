//! Makes a recorded turn's changes to the working folder again.
//!
//! The whole turn is planned before its first line is played. So nothing is written if any file is
//! not as expected, and the output can name the live commits before the branch is moved to them.

mod content;
mod files;
mod ids;
mod planted;
mod repository;

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

pub use files::was_recorded_here;
use files::{FilePlan, Origins, Step, has_same_content};
use ids::SHORT_HASHES;
pub use ids::{note_id, recall_ids};
pub use planted::{is_from_cassette, runs_file_from_cassette};
use repository::{GitPlan, Repository};

use crate::cassette::effect::{Effect, GitChange, MOST_FILE_BYTES, RuleError};
use crate::redact::Ambiguous;
use crate::replay::context::Context;
use crate::replay::failure::{CassetteFailure, Failure, HostFailure};
use crate::replay::store::StateDir;
use crate::sys::Node;

/// Why a change cannot be made.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    /// The live folder differs from the recorded one. The text says how.
    #[error("{0}")]
    Unexpected(String),
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error(transparent)]
    Ambiguous(#[from] Ambiguous),
    #[error(transparent)]
    Machine(#[from] io::Error),
}

type Result<T = ()> = std::result::Result<T, Refusal>;

/// The effects of one turn, and how far they have been made.
pub struct Changes<'a> {
    context: &'a Context<'a>,
    state: &'a StateDir,
    run: String,
    files: Vec<Effect>,
    git: Option<GitChange>,
    origins: Origins,
    repository: Option<Repository>,
    /// `None` while it must be made again.
    plan: Option<Plan>,
    /// How many effects the tape has come past.
    due: usize,
    /// The effects that were made last.
    latest: std::ops::Range<usize>,
    /// When the call's command hooks began to run, if it has any.
    hooks_since: Option<SystemTime>,
}

struct Plan {
    files: FilePlan,
    git: Option<GitPlan>,
}

/// The files of the latest changes, as they were before some hooks ran.
pub struct BeforeHooks(BTreeMap<String, Node>);

impl<'a> Changes<'a> {
    /// Looks at the folder, and writes no file yet.
    pub fn prepare(
        context: &'a Context<'a>,
        state: &'a StateDir,
        run: &str,
        mut effects: Vec<Effect>,
        hooks_since: Option<SystemTime>,
    ) -> std::result::Result<Self, Failure> {
        let git = match effects.pop_if(|last| matches!(last, Effect::Git(_))) {
            Some(Effect::Git(change)) => Some(*change),
            _ => None,
        };
        let origins = Origins::of(&context.cwd).map_err(|cause| failure(run, cause.into()))?;
        let mut changes = Changes {
            context,
            state,
            run: run.into(),
            files: effects,
            git,
            origins,
            repository: None,
            plan: None,
            due: 0,
            latest: 0..0,
            hooks_since,
        };
        // A reply of the host's may yet bring the masked value that the plan lacks. If none does,
        // the first change fails in the same way.
        changes.plan = changes.make_plan().ok();
        Ok(changes)
    }

    /// The tape has come to the next effect.
    pub fn advance(&mut self) {
        self.due += 1;
    }

    pub fn has_due(&self) -> bool {
        self.due > self.latest.end
    }

    pub fn is_all_due(&self) -> bool {
        self.due == self.files.len() + usize::from(self.git.is_some())
    }

    pub fn is_complete(&self) -> bool {
        self.is_all_due() && !self.has_due()
    }

    /// Has the changes that are left planned again, with the masked values that are known by then.
    pub fn forget_plan(&mut self) {
        if !self.is_complete() {
            self.plan = None;
        }
    }

    /// Makes the changes that the tape has come past.
    pub fn make_due(&mut self) -> std::result::Result<(), Failure> {
        self.latest = self.latest.end..self.due;
        if self.latest.is_empty() {
            return Ok(());
        }
        self.make_latest().map_err(|why| failure(&self.run, why))
    }

    /// Call this before hooks whose changes the latest effects already hold.
    pub fn before_hooks(&self) -> std::result::Result<BeforeHooks, Failure> {
        let mut files = BTreeMap::new();
        for step in self.latest_steps() {
            if let Step::Put { path, .. } = step {
                let node = self.read(path).map_err(|why| failure(&self.run, why))?;
                files.insert(path.clone(), node);
            }
        }
        Ok(BeforeHooks(files))
    }

    /// Undoes what those hooks did to the same files and branches, so that it is not done twice.
    pub fn after_hooks(&self, before: BeforeHooks) -> std::result::Result<(), Failure> {
        let undo = || -> Result {
            for (path, node) in &before.0 {
                if self.read(path)? != *node {
                    self.origins.disk.replace(path, node, &self.state.0)?;
                }
            }
            self.update_repository()
        };
        undo().map_err(|why| failure(&self.run, why))
    }

    fn make_latest(&mut self) -> Result {
        if self.plan.is_none() {
            self.plan = Some(self.make_plan()?);
        }
        for step in self.latest_steps() {
            match step {
                Step::Put { path, old, new } => self.put(path, old, new)?,
                Step::Mkdir(path) => self.origins.disk.make_folder(path)?,
                Step::Rmdir(path) => self.origins.disk.remove_empty_folder(path)?,
                Step::Nothing => {}
            }
        }
        self.update_repository()
    }

    fn latest_steps(&self) -> impl Iterator<Item = &Step> {
        let steps = self.plan.iter().flat_map(|plan| &plan.files.steps);
        steps.take(self.latest.end).skip(self.latest.start)
    }

    fn put(&self, path: &str, old: &Node, new: &Node) -> Result {
        let found = self.read(path)?;
        if found == *new {
            return Ok(());
        }
        // What the live hooks have done to the file since, the recorded hooks did too.
        let hooks_did_it = self.hooks_since.is_some()
            && matches!(found, Node::File { .. } | Node::Link(_) | Node::Absent);
        if !hooks_did_it && !has_same_content(&found, old) && !has_same_content(&found, new) {
            return Err(files::conflict(path));
        }
        let written = self.origins.disk.replace(path, new, &self.state.0);
        Ok(written.map_err(|cause| io::Error::other(format!("{path}: {cause}")))?)
    }

    fn read(&self, path: &str) -> Result<Node> {
        Ok(self.origins.disk.read(path, MOST_FILE_BYTES)?)
    }

    /// The change to the repository is the last effect.
    fn update_repository(&self) -> Result {
        let plan = self.plan.as_ref().and_then(|plan| plan.git.as_ref());
        match (&self.repository, plan) {
            (Some(repository), Some(plan)) if self.latest.contains(&self.files.len()) => {
                repository.apply(plan)
            }
            _ => Ok(()),
        }
    }

    fn make_plan(&mut self) -> Result<Plan> {
        let plan_files =
            || FilePlan::new(self.context, &self.files, &self.origins, self.hooks_since);
        let Some(change) = &self.git else {
            let files = plan_files()?;
            return Ok(Plan { files, git: None });
        };
        if change.init {
            // No repository is left behind if a file is not as expected.
            plan_files()?;
        }
        let repository = match &mut self.repository {
            Some(repository) => repository,
            unopened => unopened.insert(Repository::open(self.context, change)?),
        };
        let mut ids = repository.bases.clone();
        for (recorded, live) in &ids {
            note_id(self.context, self.state, recorded, live)?;
        }
        let mut files = plan_files()?;
        for commit in &change.commits {
            let final_file = |path: &str| files.node(path, &self.origins);
            let live = repository.commit(self.context, commit, &ids, &final_file)?;
            note_id(self.context, self.state, &commit.id, &live)?;
            ids.insert(commit.id.clone(), live);
            // A file may name this commit, as a changelog does, and be in the next one.
            let short = &commit.id[..*SHORT_HASHES.start()];
            if self
                .files
                .iter()
                .any(|effect| content::mentions(effect, short))
            {
                files = plan_files()?;
            }
        }
        let final_file = |path: &str| files.node(path, &self.origins);
        let git = Some(repository.plan(self.context, change, &ids, &final_file)?);
        Ok(Plan { files, git })
    }
}

fn failure(run: &str, refusal: Refusal) -> Failure {
    let run = run.into();
    match refusal {
        Refusal::Unexpected(what) => HostFailure::OtherFolder { run, what }.into(),
        Refusal::Rule(cause) => {
            let cause = cause.to_string();
            CassetteFailure::Effect { run, cause }.into()
        }
        Refusal::Ambiguous(value) => value.into(),
        Refusal::Machine(cause) => Failure::machine("make a recorded change")(cause),
    }
}
