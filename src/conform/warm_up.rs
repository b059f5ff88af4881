//! Plain turns that show a host's pace and habits: how it calls the CLI, and on which releases.

use std::time::Duration;

use anyhow::Result;
use semver::Version;

use super::case::ALLOW_OLD_CLI;
use super::host::Ending;
use super::pace::Pace;
use super::trial::Trial;
use super::{Case, Conduct, Expect, Feature, Invocation, Mode, Suite};
use crate::conform::report::{Finding, UsualStderr, excerpt};
use crate::decode::Outcome;
use crate::replay::HOW_TO_POINT_AN_SDK;
use crate::replay::journal::Direction;
use crate::sys::Exit;
use crate::util::parallel;
use crate::util::parallel::locked;

/// The id of the first turn of all, which may have to build or download the host.
pub(super) const FIRST_TURN: &str = "first-turn";

/// For a host whose deadline covers its own start, and was too short for it.
const SLOW_START: Pace = Pace {
    slack: Duration::from_secs(40),
};

/// How a plain turn goes on some release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    Works,
    /// The release does not take the host's arguments.
    RefusedByCli,
    /// The host turns the release away, or cannot read what it prints.
    RefusedByHost,
}

impl Suite {
    /// Runs plain turns, to learn the host's pace and habits.
    ///
    /// Returns why the host cannot do one, if it cannot: no case would mean anything then.
    pub fn warm_up(&mut self) -> Result<Option<String>> {
        let first = self.try_first_turn()?;
        for call in &first.invocations {
            self.features.observe(call);
        }
        if let Some(why) = self.why_unfit(&first) {
            return Ok(Some(why));
        }
        self.plain_calls.clone_from(&first.invocations);
        if !self.plain_calls.iter().any(Invocation::runs_any_command) {
            self.features.add(Feature::NoShell);
        }

        // The first turn's time may be that of a build, so a second one sets the pace.
        let second = self.try_case(&Case::plain("plain"), Pace::of(&first, 0))?;
        self.usual_stderr = UsualStderr::of(&second.ran.stderr);
        self.pace = Pace::of(&second, self.jobs_per_core());
        let last_call = self.plain_calls.last();
        let session_id = last_call.and_then(|call| call.args.value("--session-id"));
        let mut later_ids = second
            .invocations
            .iter()
            .map(|call| call.args.value("--session-id"));
        if session_id.is_some() && later_ids.any(|id| id == session_id) {
            self.features.add(Feature::FixedSessionId);
        }
        Ok(None)
    }

    fn try_first_turn(&self) -> Result<Trial> {
        let case = Case::plain(FIRST_TURN);
        let trial = self.try_case(&case, Pace::default())?;
        let has_exited = matches!(trial.ran.ending, Ending::Exited(_));
        if has_exited && trial.ran_out_of_time() && !self.judge(&trial).is_empty() {
            return self.try_case(&case, SLOW_START);
        }
        Ok(trial)
    }

    /// Whether the host tries again after any of the API's temporary failures.
    pub(super) fn host_retries(&self) -> bool {
        let cases = [
            ("api/server-error", Outcome::ServerError),
            ("api/rate-limited", Outcome::RateLimited),
            ("api/overloaded", Outcome::Overloaded),
        ];
        let cases = cases.map(|(name, outcome)| Case {
            play: vec![name.into(), "hello".into()],
            expect: vec![Expect {
                outcome: Some(outcome),
                ..Expect::default()
            }],
            // The host is stopped once it has shown that it retries.
            conduct: Conduct {
                most_turns: Some(1),
                ..Conduct::default()
            },
            ..Case::plain(name)
        });
        let retried = parallel::map(&cases, self.jobs, |case| {
            self.try_case(case, self.pace)
                .is_ok_and(|trial| trial.turns().len() > 1)
        });
        retried.contains(&true)
    }

    /// Runs a plain turn on `release`, unless that has been done.
    pub(super) fn admission(&self, release: &Version) -> Result<Admission> {
        let mut known = locked(&self.admissions);
        if let Some(admission) = known.get(release) {
            return Ok(*admission);
        }
        let mut case = Case::plain("plain");
        case.as_version = Some(release.clone());
        case.request.insert(ALLOW_OLD_CLI.into(), true.into());
        let trial = self.try_case(&case, self.pace.relaxed())?;
        let last_exit = trial.calls.last().and_then(|call| call.exit.as_ref());
        let admission = if self.judge(&trial).is_empty() {
            Admission::Works
        } else if last_exit == Some(&Exit::Code(1)) {
            Admission::RefusedByCli
        } else {
            Admission::RefusedByHost
        };
        known.insert(release.clone(), admission);
        Ok(admission)
    }

    fn why_unfit(&self, trial: &Trial) -> Option<String> {
        let findings = self.judge(trial);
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
