//! A fake in a temporary folder, with its spending guard. Every launcher sets one up.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::harness::guard::Guard;
use crate::harness::launch;
use crate::replay::compile::CassetteInput;
use crate::replay::store;
use crate::replay::store::ReplayOptions;
use crate::replay::verify::{ProblemKind, Verified};
use crate::sys;
use crate::util::home::ScratchHome;

/// The folder is removed when this is dropped.
pub(crate) struct Fixture {
    /// Before `dir`, so that its HOME is dropped while the folder is still there.
    pub guard: Guard,
    /// Before `dir` too, as Windows may refuse to remove a folder that holds an open file.
    _ownership: store::Ownership,
    dir: TempDir,
}

impl Fixture {
    /// Makes a fixture whose `claude` is a copy of the running program.
    pub fn set(cassettes: Vec<CassetteInput>, options: ReplayOptions) -> Result<Self> {
        let dir = sys::private_temp_dir()?;
        let program = sys::this_program()?;
        Self::set_in(dir, ScratchHome::create, &program, cassettes, options)
    }

    /// `make_home` is given the folder, and makes the guard's HOME in it.
    pub fn set_in(
        dir: TempDir,
        make_home: fn(&Path) -> io::Result<ScratchHome>,
        program: &Path,
        cassettes: Vec<CassetteInput>,
        options: ReplayOptions,
    ) -> Result<Self> {
        crate::replay::install::build(dir.path(), cassettes, options, program)?;
        Ok(Fixture {
            _ownership: store::own(dir.path())?,
            guard: Guard::start_in(make_home(dir.path())?)?,
            dir,
        })
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn claude(&self) -> PathBuf {
        self.dir().join(crate::replay::SHIM_NAME)
    }

    /// Puts the fake first on the command's PATH, and the command behind the guard.
    pub fn cover(&self, command: &mut Command) -> Result<()> {
        self.guard.cover(command);
        launch::put_shim_first(command, self.dir())
    }

    pub fn verify(&self) -> Result<Verified> {
        let mut report = crate::replay::verify::verify(self.dir())?;
        if let Some(complaint) = self.guard.complaint() {
            if report.calls == 0 {
                // The complaint says that the fake was never called, and more.
                report.problems.clear();
            }
            report
                .problems
                .insert(0, ProblemKind::BlockedRequest.with(complaint));
        }
        Ok(report)
    }
}
