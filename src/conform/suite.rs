//! Runs cases on a host, once the host has shown that it can do a plain turn.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use semver::Version;
use tempfile::TempDir;

use super::judge::judge;
use super::trial::Trial;
use super::{Case, Evidence, Feature, Features, Host, Level, Mode, Skip};
use crate::conform::report::{CaseResult, Finding, Status, TraceLine, excerpt};
use crate::harness::own_home::HomeTemplate;
use crate::replay::HOW_TO_POINT_AN_SDK;
use crate::replay::journal::Direction;
use crate::replay::verify::{Reason, UnusedFault};
use crate::sys;
use crate::util::parallel;
use crate::util::text::command_line;

/// Beyond its deadline, a host gets this long to end its CLI. Some wait twice 5 s.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(12);

/// The first turn may have to compile or import a lot.
const FIRST_TURN_PATIENCE: Duration = Duration::from_secs(22);

const MOST_SLACK: Duration = Duration::from_secs(20);

const MOST_TRACE_LINES: usize = 80;

/// What is asked of each fault of a case before a host may pass it.
#[derive(Clone, Copy)]
enum Faults {
    /// A user's case is written for that user's host.
    MustReachHost,
    /// A built-in case is for any host, and one that the fault cannot reach is safe from it.
    MustFitRecording,
    /// The fuzzer draws faults at random.
    MayMiss,
}

impl Faults {
    fn forbids(self, unused: &UnusedFault) -> bool {
        match self {
            Faults::MustReachHost => true,
            Faults::MustFitRecording => unused.reason == Reason::NotInRecording,
            Faults::MayMiss => false,
        }
    }
}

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
    /// Added to every deadline. It grows with the time that a plain turn takes on this machine.
    pub(super) slack: Duration,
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
            home: HomeTemplate::of(&std::path::absolute(user_home)?, scratch.path())?,
            host,
            features,
            seed: fastrand::u64(..1_000_000),
            as_version: None,
            // Most of a case is waiting.
            jobs: 3 * parallel::cores(),
            patience: DEFAULT_PATIENCE,
            cancelled: Arc::default(),
            slack: Duration::ZERO,
            program: local,
            scratch,
        })
    }

    /// Runs a plain turn, to learn the host's pace and habits.
    ///
    /// Returns why the host cannot do one, if it cannot: no case would mean anything then.
    pub fn warm_up(&mut self) -> Result<Option<String>> {
        let trial = self.try_first_turn()?;
        for call in &trial.calls {
            self.features.observe(call);
        }
        if let Some(why) = self.why_unfit(&trial) {
            return Ok(Some(why));
        }
        self.slack = self.slack_after(&trial);
        if self.host_retries() {
            self.features.add(Feature::Retries);
        }
        Ok(None)
    }

    fn try_first_turn(&mut self) -> Result<Trial> {
        let patience = self.patience;
        if patience == DEFAULT_PATIENCE {
            self.patience = FIRST_TURN_PATIENCE;
        }
        let trial = self.try_case(&Case::plain("plain"));
        self.patience = patience;
        trial
    }

    /// The time that a plain turn may take when `jobs` of them share the cores.
    fn slack_after(&self, first_turn: &Trial) -> Duration {
        let mut slack = first_turn.ran.time;
        // Time that was spent waiting on a silent stdin does not grow with the load.
        if !first_turn.calls.iter().any(|call| call.waited_on_stdin) {
            let jobs_per_core = self.jobs.div_ceil(parallel::cores()) as u32;
            slack *= jobs_per_core + 1;
        }
        slack.min(MOST_SLACK)
    }

    /// Whether the host tries again after any of the API's temporary failures.
    fn host_retries(&self) -> bool {
        let cases = ["api/server-error", "api/rate-limited", "api/overloaded"].map(|name| Case {
            play: vec![name.into(), "hello".into()],
            ..Case::plain(name)
        });
        let retried = parallel::map(&cases, self.jobs, |case| {
            self.try_case(case)
                .is_ok_and(|trial| trial.turns().len() > 1)
        });
        retried.contains(&true)
    }

    fn why_unfit(&self, trial: &Trial) -> Option<String> {
        let findings = judge(trial, self.host.mode, &self.features);
        let mut mode_hint = "";
        if self.host.mode == Mode::Adapter && trial.replies().is_empty() {
            mode_hint = "\nThe command was run as an adapter. For a program that takes a prompt and prints the answer, add --black-box.";
        }
        if trial.calls.is_empty() {
            let why = explain_no_call(trial, findings.first());
            return Some(format!("{why}{mode_hint}\n{HOW_TO_POINT_AN_SDK}"));
        }
        let why = explain_failed_turn(trial, findings.first()?);
        Some(why + mode_hint)
    }

    /// Runs `cases` in parallel, and calls `done` with each result.
    pub fn run(&self, cases: &[Case], done: impl Fn(&CaseResult) + Sync) -> Vec<CaseResult> {
        let builtin = Case::builtin().unwrap_or_default();

        let (timed, mut order): (Vec<_>, Vec<_>) = cases
            .iter()
            .enumerate()
            .partition(|(_, case)| case.conduct.backs_off_ms.is_some());
        // The cases that wait go first, so that the others fill the time.
        order.sort_by_key(|(_, case)| {
            !case.requires(Feature::Deadline) && !case.requires(Feature::Idle)
        });
        let run = |(position, case): &(usize, &Case)| {
            let is_builtin = builtin
                .iter()
                .any(|own| own.id == case.id && own.faults == case.faults);
            let faults = if is_builtin {
                Faults::MustFitRecording
            } else {
                Faults::MustReachHost
            };
            let result = self.run_case(case, faults);
            done(&result);
            (*position, result)
        };
        let mut results = parallel::map(&order, self.jobs, run);
        // The load of other cases would look like a pause, so a case that measures one runs alone.
        results.extend(timed.iter().map(run));
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs one generated case, whose faults may well have no effect.
    pub fn run_one(&self, case: &Case) -> CaseResult {
        self.run_case(case, Faults::MayMiss)
    }

    fn run_case(&self, case: &Case, faults: Faults) -> CaseResult {
        let mut result = CaseResult {
            id: case.id.clone(),
            level: case.level(),
            evidence: Some(case.evidence()),
            why: case.why.clone(),
            right: case.right.clone(),
            seen: case.seen.clone(),
            derived: case.evidence() != Evidence::Recorded,
            ..CaseResult::default()
        };
        let mut reason_to_skip = self.features.reason_to_skip(&case.needs);
        if reason_to_skip.is_none() && self.is_cancelled() {
            reason_to_skip = Some(Skip::Interrupted);
        }
        if let Some(skip) = reason_to_skip {
            return CaseResult {
                status: Status::Skip,
                reason: skip.to_string(),
                skip: Some(skip),
                ..result
            };
        }
        let trial = match self.try_case_until_sure(case) {
            Ok(trial) => trial,
            Err(error) => {
                return CaseResult {
                    status: Status::Error,
                    reason: format!("{error:#}"),
                    ..result
                };
            }
        };
        result.duration_ms = trial.ran.time.as_millis() as u64;
        result.findings = judge(&trial, self.host.mode, &self.features);
        if let Some(worst) = result.findings.first() {
            result.status = if worst.level == Level::Must {
                Status::Fail
            } else {
                Status::Warn
            };
            result.reason = format!("expected {}; observed {}", worst.expected, worst.observed);
            result.trace = trace(&trial);
        } else if let Some(unused) = trial
            .unused_faults
            .iter()
            .find(|unused| faults.forbids(unused))
        {
            result.status = Status::Error;
            result.reason = unused.to_string();
        }
        result
    }

    /// Whether the run has been told to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Whether the host has this feature.
    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }
}

fn explain_no_call(trial: &Trial, finding: Option<&Finding>) -> String {
    let mut why = String::from("the host never called the fake");
    if let Some(finding) = finding {
        let first_line = finding.observed.lines().next().unwrap_or_default();
        why += &excerpt(&format!(" ({first_line})"), 400);
    }
    why.push('.');
    if trial.guard_complaint.is_some() {
        why += " A real CLI tried to reach the API, and was blocked.";
    }
    why
}

fn explain_failed_turn(trial: &Trial, finding: &Finding) -> String {
    let mut why = format!(
        "the host cannot do a plain turn.\n  expected: {}\n  observed: {}",
        finding.expected, finding.observed
    );
    let timeline = trial.calls.iter().flat_map(|call| &call.timeline);
    for line in timeline
        .filter(|line| line.direction == Direction::Stderr)
        .take(3)
    {
        why += &format!("\n  the fake said: {}", line.text);
    }
    let output = format!("{}\n{}", trial.ran.stdout.trim(), trial.ran.stderr.trim());
    if !output.trim().is_empty() {
        why += &format!("\n  the host printed: {}", excerpt(output.trim(), 600));
    }
    why
}

/// What passed between the host and the fake, in order, and then what the host printed.
fn trace(trial: &Trial) -> Vec<TraceLine> {
    let line = |at_ms: u64, arrow: &str, text: String| TraceLine {
        ms: at_ms.saturating_sub(trial.started_ms),
        arrow: arrow.into(),
        text,
    };
    let mut lines = Vec::new();
    for call in &trial.calls {
        lines.push(line(
            call.started_ms,
            ">>",
            format!("claude {}", excerpt(&command_line(&call.argv), 300)),
        ));
        for traced in &call.timeline {
            // Deltas would crowd out all else.
            if !traced.text.starts_with("stream_event") {
                lines.push(line(
                    traced.at_ms,
                    traced.direction.arrow(),
                    excerpt(&traced.text, 200),
                ));
            }
        }
    }
    lines.sort_by_key(|line| line.ms);
    if lines.len() > MOST_TRACE_LINES {
        let left_out = MOST_TRACE_LINES / 2..lines.len() - MOST_TRACE_LINES / 2;
        let note = TraceLine {
            ms: lines[left_out.start].ms,
            arrow: "--".into(),
            text: format!("{} lines left out", left_out.len()),
        };
        lines.splice(left_out, [note]);
    }
    let ended = trial.started_ms + trial.ran.time.as_millis() as u64;
    for (stream, text) in [("stdout", &trial.ran.stdout), ("stderr", &trial.ran.stderr)] {
        if !text.trim().is_empty() {
            let text = format!("host {stream}: {}", excerpt(text.trim(), 500));
            lines.push(line(ended, "--", text));
        }
    }
    lines
}
