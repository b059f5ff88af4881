//! One try at a case: skips it, or runs and judges it, and says whether a failure needs confirming.

use anyhow::Result;

use super::case::Origin;
use super::host::Ending;
use super::pace::{self, Pace};
use super::trace::trace;
use super::trial::Trial;
use super::{Case, Check, Evidence, Level, Skip, Suite, judge};
use crate::conform::report::{CaseResult, Finding, Status};
use crate::replay::verify::{Reason, UnusedFault};

/// Load does not hold a host up for this long between two tries.
const LONG_WAIT_MS: u64 = 5000;

pub(super) struct Attempt {
    pub result: CaseResult,
    /// Set for a failure that must come again before it is reported.
    pub doubt: Option<Doubt>,
    /// Whether the host failed, and had run past its deadline.
    pub ran_out_of_time: bool,
}

/// Why a failure may not be the host's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    /// The machine's load, or a case beside this one, may have caused it.
    Load,
    /// The same, for a host that spent the case waiting, as in a hang or a long backoff.
    LoadWhileIdle,
}

impl Suite {
    pub(super) fn attempt(&self, case: &Case, pace: Pace) -> Attempt {
        let mut attempt = Attempt {
            result: CaseResult {
                id: case.id.clone(),
                level: case.level(),
                evidence: Some(case.evidence()),
                why: case.why.clone(),
                right: case.right.clone(),
                seen: case.seen.clone(),
                derived: case.evidence() != Evidence::Recorded,
                ..CaseResult::default()
            },
            doubt: None,
            ran_out_of_time: false,
        };
        match self.run_and_judge(case, pace, &mut attempt) {
            Ok(None) => {}
            Ok(Some(skip)) => {
                attempt.result.status = Status::Skip;
                attempt.result.reason = skip.to_string();
                attempt.result.skip = Some(skip);
            }
            Err(error) => {
                attempt.result.status = Status::Error;
                attempt.result.reason = format!("{error:#}");
            }
        }
        attempt
    }

    /// What is wrong in `trial`, worst first.
    pub(super) fn judge(&self, trial: &Trial) -> Vec<Finding> {
        judge::judge(trial, self.host.mode, &self.features)
    }

    /// Fills in `attempt`, or returns why the case does not apply.
    fn run_and_judge(
        &self,
        case: &Case,
        pace: Pace,
        attempt: &mut Attempt,
    ) -> Result<Option<Skip>> {
        if let Some(skip) = self.skip_before(case)? {
            return Ok(Some(skip));
        }
        let trial = self.try_case_until_sure(case, pace)?;
        match trial.ran.ending {
            Ending::Cancelled => return Ok(Some(Skip::Interrupted)),
            Ending::BackingOff => return Ok(Some(Skip::BackingOff)),
            _ => {}
        }
        let findings = self.judge(&trial);
        if let Some(skip) = self.skip_after(&trial, &findings)? {
            return Ok(Some(skip));
        }
        let result = &mut attempt.result;
        result.duration_ms = trial.ran.time.as_millis() as u64;
        let Some(worst) = findings.first() else {
            let mut unused = trial.unused_faults.iter();
            if let Some(unused) = unused.find(|unused| is_mistake(unused, case.origin)) {
                anyhow::bail!("{unused}");
            }
            return Ok(None);
        };
        result.status = match worst.level {
            Level::Must => Status::Fail,
            Level::Should => Status::Warn,
        };
        result.reason = worst.to_string();
        result.trace = trace(&trial);
        attempt.ran_out_of_time = trial.ran_out_of_time();
        attempt.doubt = doubt_about(&trial, &findings);
        result.findings = findings;
        Ok(None)
    }
}

/// Whether a fault that had no effect shows that its case is wrong.
fn is_mistake(unused: &UnusedFault, origin: Origin) -> bool {
    match origin {
        // It is written for that user's host.
        Origin::User => true,
        // It is for any host, and is skipped for one that its faults cannot reach.
        Origin::Builtin => unused.reason == Reason::NotInRecording,
        Origin::Generated => false,
    }
}

fn doubt_about(trial: &Trial, findings: &[Finding]) -> Option<Doubt> {
    if trial.ran.ending == Ending::Hung {
        // Before its turn a host may be busy starting, and held up by the others that are.
        if trial.turns().is_empty() {
            return Some(Doubt::Load);
        }
        return Some(Doubt::LoadWhileIdle);
    }
    // A host has timers, ports and files of its own. Any of them can make it give up.
    let may_be_load = |finding: &Finding| {
        matches!(
            finding.check,
            Check::Crash
                | Check::NotReached
                | Check::Replies
                | Check::FalseFailure
                | Check::WrongAnswer
                | Check::CliLeftRunning
                | Check::ChildrenLeftRunning
                | Check::NoRetry
                | Check::Reason
        )
    };
    let is_doubtful =
        pace::is_timed(&trial.case) || trial.ran_out_of_time() || findings.iter().any(may_be_load);
    if !is_doubtful {
        return None;
    }
    if trial.pause_ms().is_some_and(|pause| pause > LONG_WAIT_MS) {
        return Some(Doubt::LoadWhileIdle);
    }
    Some(Doubt::Load)
}
