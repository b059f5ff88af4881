//! The builder of a recorder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::error::{or_panic, parse_masks, parse_version};
use super::running::Backend;
use super::{Error, Running, enable};
use crate::protocol::script::Script;
use crate::record::{self, RealCli};
use crate::sys;
use crate::util::text::printable;

/// What to record. [`Fake::recording`](super::Fake::recording) makes one.
///
/// ```no_run
/// # use claude_cassette::testing::Fake;
/// let claude = Fake::recording("tests/summary.jsonl").script("tests/summary.toml").start();
/// claude.command("my-app").status().unwrap();
/// // Dropping `claude` saves the cassette. If the test panics, the old cassette is kept.
/// ```
#[derive(Debug, Clone)]
#[must_use = "`start` makes the recorder"]
pub struct Recording {
    output: PathBuf,
    script: Option<PathBuf>,
    cli: Choice,
    masks: Vec<String>,
    effects: bool,
}

#[derive(Debug, Clone)]
enum Choice {
    Default,
    Release(String),
    Path(PathBuf),
}

impl Recording {
    pub(super) fn new(output: &Path) -> Self {
        Recording {
            output: output.into(),
            script: None,
            cli: Choice::Default,
            masks: Vec::new(),
            effects: false,
        }
    }

    /// Runs the CLI offline, against a mock API that follows this TOML script. Nothing is billed.
    pub fn script(mut self, path: impl AsRef<Path>) -> Self {
        self.script = Some(path.as_ref().into());
        self
    }

    /// Records this published release, which is fetched through npm once.
    ///
    /// The default is the pinned release with a script, and `claude` on PATH without one.
    pub fn release(mut self, version: impl Into<String>) -> Self {
        self.cli = Choice::Release(version.into());
        self
    }

    /// Records the CLI at this path, in place of a release.
    pub fn claude(mut self, path: impl AsRef<Path>) -> Self {
        self.cli = Choice::Path(path.as_ref().into());
        self
    }

    /// Keeps a mask in the cassette, as `record --mask` does: text that it matches may differ in a replay.
    pub fn masking(mut self, regex: impl Into<String>) -> Self {
        self.masks.push(regex.into());
        self
    }

    /// Also saves what each turn changes in its working folder, as `record --effects` does.
    pub fn with_effects(mut self) -> Self {
        self.effects = true;
        self
    }

    /// Starts to record.
    ///
    /// # Panics
    ///
    /// Where [`Self::try_start`] gives an error.
    #[track_caller]
    pub fn start(self) -> Running {
        or_panic(self.try_start())
    }

    /// Starts to record. Fails on a script or CLI that cannot be used, and without
    /// [`enable_fake!`](crate::enable_fake).
    pub fn try_start(self) -> Result<Running, Error> {
        enable::require()?;
        let masks = parse_masks(&self.masks)?;
        let script = self.script.as_deref().map(Script::load).transpose()?;
        let cli = match self.cli {
            Choice::Release(version) => RealCli::Release(parse_version("release", &version)?),
            Choice::Path(path) => RealCli::Path(path),
            Choice::Default => RealCli::default_for(script.as_ref()).ok_or_else(|| {
                Error::invalid("claude", "there is none on PATH: give a path or a release")
            })?,
        };
        if script.is_none() {
            // The test harness would hide what `eprintln!` writes.
            let _ = writeln!(
                io::stderr(),
                "claude-cassette: recording {} live, on your own login: its turns are billed as usual",
                printable(&self.output.to_string_lossy())
            );
        }
        let recording = record::Recording {
            output: self.output,
            cli,
            script,
            masks,
            effects: self.effects,
            keeps_failures_apart: true,
        };
        let program = sys::this_program().map_err(|error| Error::Other(error.into()))?;
        let recorder = recording
            .start_for_test(&program)
            .map_err(Error::internal)?;
        Ok(Running::new(Backend::Record(Box::new(recorder))))
    }
}
