//! The fake for Rust tests.
//!
//! ```
//! use claude_cassette::testing::Fake;
//!
//! claude_cassette::enable_fake!();
//!
//! fn main() {
//!     let claude = Fake::playing(["api/overloaded", "hello"]).saying("Paris").start();
//!
//!     let ask = || claude.command("claude").args(["-p", "The capital of France?"]).output().unwrap();
//!     assert!(!ask().status.success());
//!     assert_eq!(ask().stdout, b"Paris\n");
//!     assert_eq!(claude.calls().len(), 2);
//! } // Dropping `claude` panics if a call was unmatched or a cassette unplayed.
//! ```
//!
//! Each fake has a folder of its own and changes nothing in this process, so tests can run in parallel.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};

use crate::harness::fixture::Fixture;
pub use crate::protocol::Auth;
use crate::replay::compile::CassetteInput;
use crate::replay::journal;
pub use crate::replay::journal::Call;
use crate::replay::store::ReplayOptions;
use crate::util::text::printable;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// Lets this test binary be the fake. Put it once at the top level of each test crate.
///
/// A dev-dependency brings no binary, so the fake is the test binary under the name `claude`. The
/// macro adds a hook that notices the name before the test harness starts.
#[macro_export]
macro_rules! enable_fake {
    () => {
        $crate::testing::__ctor! {
            #[ctor(unsafe)]
            fn claude_cassette_enable_fake() {
                $crate::testing::__before_main();
            }
        }
    };
}

#[doc(hidden)]
pub use ctor::declarative::ctor as __ctor;

#[doc(hidden)]
pub fn __before_main() {
    ENABLED.store(true, Relaxed);
    crate::entry::take_over_if_called_as_claude();
}

/// What a fake will play.
#[derive(Debug, Clone, Default)]
#[must_use = "`start` makes the fake"]
pub struct Fake {
    cassettes: Vec<String>,
    faults: Vec<String>,
    version: Option<String>,
    play: ReplayOptions,
}

impl Fake {
    /// Plays these built-ins or files, in order.
    pub fn playing<S: AsRef<OsStr>>(cassettes: impl IntoIterator<Item = S>) -> Self {
        Fake {
            cassettes: cassettes
                .into_iter()
                .map(|name| name.as_ref().to_string_lossy().into())
                .collect(),
            ..Fake::default()
        }
    }

    /// Bends every run, as `--fault` does.
    pub fn with_fault(mut self, fault: impl Into<String>) -> Self {
        self.faults.push(fault.into());
        self
    }

    /// Is that release, as under `--as-version`.
    pub fn as_version(self, version: impl Into<String>) -> Self {
        Fake {
            version: Some(version.into()),
            ..self
        }
    }

    /// Gives this answer in every turn that completes.
    pub fn saying(mut self, text: impl Into<String>) -> Self {
        self.play.say = Some(text.into());
        self
    }

    /// Gives this structured output to a call with a schema.
    pub fn structured(mut self, output: &serde_json::Value) -> Self {
        self.play.structured = Some(output.to_string());
        self
    }

    /// Plays the last match again once all are played.
    pub fn repeating(mut self) -> Self {
        self.play.repeat = true;
        self
    }

    /// Matches calls without this field, as `--ignore` does.
    pub fn ignoring(mut self, field: impl Into<String>) -> Self {
        self.play.ignore.push(field.into());
        self
    }

    /// Is signed in this way.
    pub fn signed_in(mut self, auth: Auth) -> Self {
        self.play.auth = Some(auth);
        self
    }

    /// Makes the fake.
    ///
    /// # Panics
    ///
    /// On a cassette, fault or version that cannot be used, and without [`enable_fake!`].
    #[track_caller]
    pub fn start(self) -> Running {
        match self.try_start() {
            Ok(running) => running,
            Err(error) => panic!("claude-cassette: {}", printable(&format!("{error:#}"))),
        }
    }

    /// The same, with an error in place of the panic.
    pub fn try_start(mut self) -> Result<Running> {
        ensure!(
            ENABLED.load(Relaxed),
            "put `claude_cassette::enable_fake!();` at the top of this test crate"
        );
        self.play.faults = self
            .faults
            .iter()
            .map(|fault| fault.parse())
            .collect::<Result<_, String>>()
            .map_err(anyhow::Error::msg)?;
        self.play.as_version = self
            .version
            .map(|text| text.parse().context(format!("`{text}` is not a version")))
            .transpose()?;
        let tracks = CassetteInput::named(&self.cassettes, &mut self.play)?;
        let stage = Fixture::set(tracks, self.play)?;
        Ok(Running {
            path: stage.claude(),
            stage,
            verifies: true,
        })
    }
}

/// A fake that is ready for calls. It is verified when it is dropped.
pub struct Running {
    stage: Fixture,
    path: PathBuf,
    verifies: bool,
}

impl Running {
    /// The fake `claude`, for code that takes the path of its CLI.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A command that finds the fake as `claude`, behind the spending guard.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.cover(&mut command);
        command
    }

    /// Does the same for a command that you have built.
    ///
    /// # Panics
    ///
    /// If the temporary folder cannot go on PATH.
    pub fn cover<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        self.stage
            .cover(command)
            .unwrap_or_else(|error| panic!("claude-cassette: {error:#}"));
        command
    }

    /// Every call so far, with its arguments, stdin and signals.
    pub fn calls(&self) -> Vec<Call> {
        journal::spawns(self.stage.dir()).unwrap_or_default()
    }

    /// Verifies now, and returns the problems in place of a panic.
    pub fn problems(mut self) -> Vec<String> {
        self.verifies = false;
        self.find_problems()
    }

    fn find_problems(&self) -> Vec<String> {
        self.stage
            .verify()
            .map_or_else(|error| vec![format!("{error:#}")], |report| report.problems)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let problems = if self.verifies {
            self.find_problems()
        } else {
            Vec::new()
        };
        let message = format!(
            "claude-cassette: verification failed: {}",
            printable(&problems.join("\n"))
        );
        match (problems.is_empty(), std::thread::panicking()) {
            (true, _) => {}
            // A second panic would abort, and this is often the cause of the first.
            (false, true) => eprintln!("{message}"),
            (false, false) => panic!("{message}"),
        }
    }
}
