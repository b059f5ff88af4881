//! Judges a trial: first what the host said, then what it did.

mod conduct;
mod reply;
#[cfg(test)]
mod tests;

use super::host::{Ending, MOST_OUTPUT};
use super::trial::Trial;
use super::{Check, Features, Level, Mode};
use crate::conform::report::Finding;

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
    match &trial.ran.ending {
        Ending::Hung => judge.fail(
            Check::Hang,
            format!("the host to end within {:.1} s", trial.limit.as_secs_f64()),
            "it was still running, and was stopped",
        ),
        Ending::Flooded => judge.fail(
            Check::Flood,
            "a report on the turn",
            format!(
                "over {} MiB of output, and the host was stopped",
                MOST_OUTPUT >> 20
            ),
        ),
        Ending::Cancelled => {
            judge.fail(Check::Hang, "the host to finish", "the run was interrupted")
        }
        Ending::Exited(exit) => {
            judge.replies(exit);
            judge.conduct();
        }
    }
    judge
        .findings
        .sort_by_key(|finding| (std::cmp::Reverse(finding.level), finding.check));
    judge.findings
}

impl Judge<'_> {
    /// Adds a finding at the case's level.
    fn fail(&mut self, check: Check, expected: impl Into<String>, observed: impl Into<String>) {
        self.findings.push(Finding {
            check,
            expected: expected.into(),
            observed: observed.into(),
            level: self.trial.case.level(),
        });
    }

    /// Adds a finding that only warns, whatever the case's level.
    fn warn(&mut self, check: Check, expected: impl Into<String>, observed: impl Into<String>) {
        self.findings.push(Finding {
            check,
            expected: expected.into(),
            observed: observed.into(),
            level: Level::Should,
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
