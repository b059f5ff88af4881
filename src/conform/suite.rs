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
use super::{Case, Features, Host, Level, Mode};
use crate::conform::report::{CaseResult, Status, TraceLine, excerpt};
use crate::replay::HOW_TO_POINT_AN_SDK;
use crate::replay::journal::Direction;
use crate::replay::verify::{Reason, UnusedFault};
use crate::sys;
use crate::util::parallel;

/// Beyond its deadline, a host gets this long to end its CLI. Some wait twice 5 s.
const USUAL_PATIENCE: Duration = Duration::from_secs(12);

/// The first turn may have to compile or import a lot.
const FIRST_TURN_PATIENCE: Duration = Duration::from_secs(22);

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
    /// Decides every answer and figure.
    pub seed: u64,
    /// The release that the fake is, where a case names none.
    pub as_version: Option<Version>,
    /// How many cases run at once.
    pub jobs: usize,
    /// How long past its deadline a host may run before it counts as hung.
    pub patience: Duration,
    /// Set this to stop the run.
    pub cancelled: Arc<AtomicBool>,
    /// What every deadline is stretched by, from how long a plain turn takes here.
    pub(super) slack: Duration,
    pub(super) program: PathBuf,
    pub(super) scratch: TempDir,
}

impl Suite {
    /// `program` is a binary of this package.
    pub fn new(host: Host, mut features: Features, program: &Path) -> Result<Self> {
        features.add("deadline", host.has_placeholder("{timeout_ms}"));
        // On the same file system as the shims, so that each of them is a link and not a copy.
        let scratch = sys::private_temp_dir()?;
        let local = scratch.path().join("program");
        sys::install_program(program, &local)?;
        Ok(Suite {
            host,
            features,
            seed: fastrand::u64(..1_000_000),
            as_version: None,
            // Most of a case is waiting.
            jobs: 3 * parallel::cores(),
            patience: USUAL_PATIENCE,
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
        let patience = self.patience;
        self.patience = if patience == USUAL_PATIENCE {
            FIRST_TURN_PATIENCE
        } else {
            patience
        };
        let trial = self.try_case(&Case::plain("plain"));
        self.patience = patience;
        let trial = trial?;
        self.features.observe(&trial.spawns);
        if let Some(why) = self.why_unfit(&trial) {
            return Ok(Some(why));
        }
        let crowding = self.jobs.div_ceil(parallel::cores()) as u32;
        let idle_wait = trial.spawns.iter().any(|call| call.waited_on_stdin);
        self.slack = (trial.ran.time * if idle_wait { 1 } else { crowding + 1 })
            .min(Duration::from_secs(20));

        let probes = ["api/server-error", "api/rate-limited", "api/overloaded"].map(|name| Case {
            play: vec![name.into(), "hello".into()],
            ..Case::plain(name)
        });
        let retried = parallel::map(&probes, self.jobs, |case| {
            self.try_case(case)
                .is_ok_and(|trial| trial.turns().len() > 1)
        });
        self.features.add("retries", retried.contains(&true));
        Ok(None)
    }

    fn why_unfit(&self, trial: &Trial) -> Option<String> {
        let finding = judge(trial, self.host.mode, &self.features)
            .into_iter()
            .next();
        let output = excerpt(
            format!("{}\n{}", trial.ran.stdout.trim(), trial.ran.stderr.trim()).trim(),
            600,
        );
        let mode_hint = match self.host.mode {
            Mode::Adapter if trial.replies().is_empty() => {
                "\nThe command was run as an adapter. For a program that takes a prompt and prints the answer, add --black-box."
            }
            _ => "",
        };
        if trial.spawns.is_empty() {
            let ending = finding
                .map(|finding| {
                    format!(" ({})", finding.observed.lines().next().unwrap_or_default())
                })
                .unwrap_or_default();
            let blocked = if trial.guard_complaint.is_some() {
                " A real CLI tried to reach the API, and was blocked."
            } else {
                ""
            };
            return Some(format!(
                "the host never called the fake{}.{blocked}{mode_hint}\n{HOW_TO_POINT_AN_SDK}",
                excerpt(&ending, 400)
            ));
        }
        let finding = finding?;
        let said = trial
            .spawns
            .iter()
            .flat_map(|spawn| &spawn.timeline)
            .filter(|line| line.direction == Direction::Stderr);
        let said: String = said
            .take(3)
            .map(|line| format!("\n  the fake said: {}", line.text))
            .collect();
        let printed = if output.is_empty() {
            String::new()
        } else {
            format!("\n  the host printed: {output}")
        };
        Some(format!(
            "the host cannot do a plain turn.\n  expected: {}\n  observed: {}{said}{printed}{mode_hint}",
            finding.expected, finding.observed
        ))
    }

    /// Runs `cases` in parallel, and tells `done` of each.
    pub fn run(&self, cases: &[Case], done: impl Fn(&CaseResult) + Sync) -> Vec<CaseResult> {
        let builtin = Case::builtin().unwrap_or_default();
        // The cases that wait go first, so that the others fill the time.
        let mut order: Vec<_> = cases.iter().enumerate().collect();
        order.sort_by_key(|(_, case)| {
            !case
                .needs
                .iter()
                .any(|need| matches!(&**need, "deadline" | "idle"))
        });
        let mut results = parallel::map(&order, self.jobs, |(position, case)| {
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
        });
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
            level: case.level,
            why: case.why.clone(),
            right: case.right.clone(),
            seen: case.seen.clone(),
            derived: !case.is_recorded(),
            ..CaseResult::default()
        };
        if let Some(reason) = self.features.lacks(&case.needs).or(self
            .is_cancelled()
            .then(|| "the run was interrupted".into()))
        {
            return CaseResult {
                status: Status::Skip,
                reason,
                ..result
            };
        }
        let trial = match self.try_case(case) {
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
    pub fn has(&self, feature: &str) -> bool {
        self.features.has(feature)
    }
}

fn trace(trial: &Trial) -> Vec<TraceLine> {
    let line = |at_ms: u64, arrow: &str, text: String| TraceLine {
        ms: at_ms.saturating_sub(trial.started_ms),
        arrow: arrow.into(),
        text,
    };
    let mut lines = Vec::new();
    for spawn in &trial.spawns {
        lines.push(line(
            spawn.started_ms,
            ">>",
            format!(
                "claude {}",
                excerpt(&crate::util::text::command_line(&spawn.argv), 300)
            ),
        ));
        let events = spawn
            .timeline
            .iter()
            .filter(|traced| !traced.text.starts_with("stream_event"));
        lines.extend(events.map(|traced| {
            line(
                traced.at_ms,
                traced.direction.arrow(),
                excerpt(&traced.text, 200),
            )
        }));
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
    let output = [
        ("host stdout", &trial.ran.stdout),
        ("host stderr", &trial.ran.stderr),
    ]
    .into_iter()
    .filter(|(_, text)| !text.trim().is_empty());
    lines.extend(output.map(|(stream, text)| {
        line(
            ended,
            "--",
            format!("{stream}: {}", excerpt(text.trim(), 500)),
        )
    }));
    lines
}
