//! Judges a trial: how the host ended, what it said, and what it did.

mod conduct;
mod crash;
mod fields;
mod reply;
#[cfg(test)]
mod tests;
mod text;

use crash::{Disorder, disorder};
pub(super) use text::is_shortened;

use super::host::{Ending, MOST_OUTPUT};
use super::trial::Trial;
use super::{Check, Features, Level, Mode};
use crate::conform::report::{Finding, excerpt};
use crate::decode::Outcome;
use crate::sys::Exit;
use crate::util::text::counted;

struct Judge<'a> {
    trial: &'a Trial,
    mode: Mode,
    features: &'a Features,
    findings: Vec<Finding>,
}

/// What is wrong in `trial`, worst first.
pub(super) fn judge(trial: &Trial, mode: Mode, features: &Features) -> Vec<Finding> {
    let mut judge = Judge {
        trial,
        mode,
        features,
        findings: Vec::new(),
    };
    judge.ending();
    let mut findings = judge.findings;
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.level), finding.check));
    findings
}

impl Judge<'_> {
    fn ending(&mut self) {
        let trial = self.trial;
        let most_turns = trial.case.most_turns(trial.prompts);
        // Such a host is stopped unless it ends first, so nothing else is judged either way.
        if trial.turns().len() > most_turns {
            let expected = format!("at most {}", counted(most_turns, "turn"));
            return self.fail(Check::TooManyTurns, expected, "it ran more");
        }
        match &trial.ran.ending {
            Ending::Exited(exit) => self.exited(exit),
            Ending::Endless => self.fail(
                Check::TooManyTurns,
                "the host to give up",
                format!("{}, and it was stopped", counted(trial.calls.len(), "call")),
            ),
            Ending::Flooded => self.fail(
                Check::Flood,
                "a report on the turn",
                format!(
                    "over {} MiB of output, and the host was stopped",
                    MOST_OUTPUT >> 20
                ),
            ),
            Ending::Hung | Ending::BackingOff | Ending::Cancelled => self.fail(
                Check::Hang,
                "the host to end",
                format!("it was stopped after {:.1} s", trial.ran.time.as_secs_f64()),
            ),
        }
    }

    fn exited(&mut self, exit: &Exit) {
        let calls = self.trial.calls.iter();
        let cli_exits: Vec<&Exit> = calls.filter_map(|call| call.exit.as_ref()).collect();
        match disorder(exit, &self.trial.ran.stderr, &cli_exits) {
            Some(Disorder::Crash(how)) => {
                let observed = format!("a crash: {}", excerpt(&how, 300));
                self.fail(Check::Crash, "an orderly end", observed);
            }
            // A host that is told to end owes no report, and Python's own is a traceback.
            _ if self.trial.case.cancel_by.is_some() => {}
            Some(Disorder::UncaughtError(what)) => {
                self.replies(exit);
                let observed = format!("an uncaught error: {}", excerpt(&what, 300));
                self.warn(Check::UncaughtError, "a message and an exit code", observed);
            }
            None => self.replies(exit),
        }
        self.conduct();

        let level = self.trial.case.level();
        let has_failed = self.findings.iter().any(|finding| finding.level == level);
        if !has_failed && !self.met_the_case() {
            let observed = match self.trial.case.cancel_by {
                Some(signal) => format!("it ended with {exit} before {signal}"),
                None => format!("it ended with {exit} before any turn"),
            };
            self.fail(
                Check::NotReached,
                "the host to run the case's turn",
                observed,
            );
        }
    }

    /// Whether the host got as far as what the case is about.
    fn met_the_case(&self) -> bool {
        let case = &self.trial.case;
        if case.cancel_by.is_some() {
            return self.trial.ran.signalled_after.is_some();
        }
        // A fault can strike before the turn, at the reply to `initialize`.
        let met_a_fault = case.faults.len() > self.trial.unused_faults.len();
        if met_a_fault || !self.trial.turns().is_empty() {
            return true;
        }
        // A login, a release or a flag can be refused before any turn, by the host or by the CLI.
        let may_be_refused = case.auth.is_some()
            || case.expects(Outcome::UnsupportedCli)
            || case.as_version.is_some()
            || !case.flags.is_empty();
        may_be_refused && !case.expects(Outcome::Completed) && !self.trial.calls.is_empty()
    }

    /// Adds a finding at the case's level.
    fn fail(&mut self, check: Check, expected: impl Into<String>, observed: impl Into<String>) {
        self.add(
            self.trial.case.level(),
            check,
            expected.into(),
            observed.into(),
        );
    }

    /// Adds a finding that only warns, whatever the case's level.
    fn warn(&mut self, check: Check, expected: impl Into<String>, observed: impl Into<String>) {
        self.add(Level::Should, check, expected.into(), observed.into());
    }

    fn add(&mut self, level: Level, check: Check, expected: String, observed: String) {
        self.findings.push(Finding {
            check,
            expected,
            observed,
            level,
        });
    }

    /// Whether the host tried again and so reached the case's last cassette.
    fn reached_last_cassette(&self) -> bool {
        if self.trial.prompts != 1 {
            return false;
        }
        match (&*self.trial.case.play, &*self.trial.turns()) {
            ([_, .., cassette], [_, .., turn]) => turn.cassette == *cassette,
            _ => false,
        }
    }
}
