//! Runs cases on a host, once the host has shown that it can do a plain turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use semver::Version;
use tempfile::TempDir;

use super::pace::Pace;
use super::warm_up::Admission;
use super::{Case, Feature, Features, Host, Invocation};
use crate::conform::report::{CaseResult, UsualStderr};
use crate::harness::own_home::HomeTemplate;
use crate::sys;
use crate::util::parallel;

/// Beyond its deadline, a host gets this long to end its CLI. Some wait twice 5 s.
pub(super) const DEFAULT_PATIENCE: Duration = Duration::from_secs(12);

/// A host, and all that its trials share.
pub struct Suite {
    pub(super) host: Host,
    pub(super) features: Features,
    /// The seed from which every answer and figure is drawn.
    pub seed: u64,
    /// The CLI version that the fake behaves like, where a case names none.
    pub as_version: Option<Version>,
    /// How many cases run at once.
    pub jobs: usize,
    /// How long past its deadline a host may run before it counts as hung.
    pub patience: Duration,
    /// Set this to stop the run.
    pub cancelled: Arc<AtomicBool>,
    /// How the host called the CLI in its plain turn. The last call gave the answer.
    pub plain_calls: Vec<Invocation>,
    pub(super) pace: Pace,
    pub(super) usual_stderr: UsualStderr,
    /// Whether the host retries. Finding out takes its backoff, so it waits for a case that asks.
    retries: OnceLock<bool>,
    pub(super) admissions: Mutex<BTreeMap<Version, Admission>>,
    pub(super) home: HomeTemplate,
    pub(super) program: PathBuf,
    pub(super) scratch: TempDir,
}

impl Suite {
    /// `program` is a binary of this package.
    pub fn new(host: Host, mut features: Features, program: &Path) -> Result<Self> {
        if host.has_placeholder("{timeout_ms}") {
            features.add(Feature::Deadline);
        }
        // On the same file system as the shims, so that each of them is a link and not a copy.
        let scratch = sys::private_temp_dir()?;
        let local = scratch.path().join("program");
        sys::install_program(program, &local)?;
        let user_home = std::env::home_dir().unwrap_or_else(|| scratch.path().join("no-home"));
        Ok(Suite {
            host,
            features,
            seed: fastrand::u64(..1_000_000),
            as_version: None,
            // Most of a case is waiting.
            jobs: 4 * parallel::cores(),
            patience: DEFAULT_PATIENCE,
            cancelled: Arc::default(),
            plain_calls: Vec::new(),
            pace: Pace::default(),
            usual_stderr: UsualStderr::default(),
            retries: OnceLock::new(),
            admissions: Mutex::default(),
            home: HomeTemplate::of(&std::path::absolute(user_home)?, scratch.path())?,
            program: local,
            scratch,
        })
    }

    /// Runs one generated case, whose faults may well have no effect.
    pub fn run_one(&self, case: &Case) -> CaseResult {
        let attempt = self.attempt(case, self.pace);
        if attempt.ran_out_of_time {
            return self.attempt(case, self.current_pace().relaxed()).result;
        }
        attempt.result
    }

    /// The host's pace under the machine's present load.
    pub(super) fn current_pace(&self) -> Pace {
        match self.try_case(&Case::plain("plain"), self.pace.relaxed()) {
            Ok(plain) => Pace::of(&plain, 1).max(self.pace),
            Err(_) => self.pace,
        }
    }

    pub(super) fn jobs_per_core(&self) -> u32 {
        self.jobs.div_ceil(parallel::cores()) as u32
    }

    /// Whether the run has been told to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Whether the host has this feature.
    pub fn has(&self, feature: Feature) -> bool {
        if feature == Feature::Retries && !self.features.has(feature) {
            return *self.retries.get_or_init(|| self.host_retries());
        }
        self.features.has(feature)
    }
}
