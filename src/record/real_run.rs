//! Runs a test's script on the real CLI, offline, and verifies the calls as the fake would.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::marks::Marks;
use super::watch::Watched;
use super::{RealCli, Recorder, Recording, Scripted};
use crate::protocol::script::Script;
use crate::real::offline::Escaped;
use crate::replay::HOW_TO_POINT_AN_SDK;
use crate::replay::journal::Call;
use crate::replay::verify::{Problem, ProblemKind, Verified};
use crate::sys;
use crate::util::text::counted;

/// An offline recording that is thrown away. The recorder brings all that keeps it offline.
pub(crate) struct RealRun {
    /// It is `None` only while `self` is dropped.
    recorder: Option<Recorder>,
    watched: Watched,
    script_name: String,
    _cassette_folder: TempDir,
}

impl RealRun {
    pub(super) fn start(script: Script, cli: RealCli) -> Result<Self> {
        let folder = sys::private_temp_dir()?;
        let script_name = script.name.clone();
        let recording = Recording {
            output: folder.path().join("unsaved.jsonl"),
            cli,
            script: Some(script),
            masks: Vec::new(),
            effects: false,
            keeps_failures_apart: false,
        };
        let watched = Watched::default();
        let recorder = recording
            .start_watched(&sys::this_program()?, Some(watched.clone()))
            .context("cannot set up the real CLI")?;
        Ok(RealRun {
            recorder: Some(recorder),
            watched,
            script_name,
            _cassette_folder: folder,
        })
    }

    pub(super) fn dir(&self) -> &Path {
        self.recorder().dir()
    }

    pub(super) fn cover(&self, host: &mut Command) -> Result<()> {
        self.recorder().cover(host)
    }

    pub(super) fn calls(&self) -> Vec<Call> {
        self.watched.calls(&self.script_name)
    }

    pub(super) fn verify(&self) -> Verified {
        let calls = self.watched.count();
        let mut problems = Vec::new();
        let marks = Marks::in_folder(self.dir());
        if marks.escaped() {
            problems.push(ProblemKind::FailedCall.with(Escaped.to_string()));
        }
        if let Some(cause) = marks.missing_call() {
            problems.push(ProblemKind::FailedCall.with(format!("a call failed: {cause}")));
        }
        if let Some(complaint) = self.servers().guard.complaint() {
            problems.push(ProblemKind::BlockedRequest.with(complaint));
        }
        if calls > 0 {
            problems.extend(self.problems_of_the_script());
        } else if problems.is_empty() {
            let message = format!("the host never called `claude`.\n{HOW_TO_POINT_AN_SDK}");
            problems.push(ProblemKind::NeverCalled.with(message));
        }
        Verified { problems, calls }
    }

    fn problems_of_the_script(&self) -> Vec<Problem> {
        let served = self.servers().api.served();
        let name = &self.script_name;
        let mut problems = Vec::new();
        if served.ran_out() {
            let message = format!("{name} had no reply left for a request of the real CLI");
            problems.push(ProblemKind::FailedCall.with(message));
        }
        let mut unused = served.never_used();
        unused.retain(|reply| !reply.has_condition());
        if let Some((first, later)) = unused.split_first() {
            let line = first.line.unwrap_or_default();
            let mut message = format!("{name}:{line}: this reply was never used");
            if !later.is_empty() {
                message += &format!(", nor {} after it", counted(later.len(), "other"));
            }
            problems.push(ProblemKind::Unplayed.with(message));
        }
        problems
    }

    fn recorder(&self) -> &Recorder {
        self.recorder.as_ref().expect("the run has not ended")
    }

    fn servers(&self) -> &Scripted {
        let scripted = self.recorder().scripted.as_ref();
        scripted.expect("the recording has a script")
    }
}

impl Drop for RealRun {
    /// Waits for the CLIs, which would otherwise write into their HOME after it is removed.
    fn drop(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.collector.finish();
        }
    }
}
