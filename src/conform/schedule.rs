//! The order in which cases run, which of them run again, and when a run ends early.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::attempt::{Attempt, Doubt};
use super::report::CaseResult;
use super::{Case, Suite, pace};
use crate::util::parallel;

/// Attempts by the position of their case.
type Attempts = BTreeMap<usize, Attempt>;

impl Suite {
    /// Runs `cases` in parallel, and calls `done` with each result.
    ///
    /// A failure that the load or another case may have caused is reported only if it comes again.
    pub fn run(&self, cases: &[Case], done: impl Fn(&CaseResult) + Sync) -> Vec<CaseResult> {
        self.run_until(cases, done, |_| false)
    }

    /// Like [`Suite::run`], but starts no case after a result for which `ends_run` holds.
    /// Cases that were not run, or whose failure was not confirmed, have no result.
    pub fn run_until(
        &self,
        cases: &[Case],
        done: impl Fn(&CaseResult) + Sync,
        ends_run: impl Fn(&CaseResult) -> bool + Sync,
    ) -> Vec<CaseResult> {
        // The load of cases must not decide a skip, so the turns that decide one are run first.
        for case in cases {
            self.can_reach(case);
        }
        // The cases that wait go first, so that the others fill the time.
        let mut waiting = Vec::from_iter(0..cases.len());
        waiting.sort_by_key(|position| !pace::is_timed(&cases[*position]));

        let run = Run {
            suite: self,
            cases,
            done: &done,
            ends_run: &ends_run,
            has_ended: AtomicBool::new(false),
        };
        let mut settled = Attempts::new();
        while !waiting.is_empty() && !run.has_ended.load(Relaxed) {
            let mut attempts = run.first_tries(&waiting);
            waiting.retain(|position| !attempts.contains_key(position));
            // An idle host takes long and adds no load, so those cases need not wait for each other.
            run.try_again(&mut attempts, Doubt::LoadWhileIdle, self.jobs);
            run.try_again(&mut attempts, Doubt::Load, 1);
            attempts.retain(|_, attempt| attempt.doubt.is_none());
            settled.extend(attempts);
        }
        settled.into_values().map(|one| one.result).collect()
    }
}

struct Run<'a> {
    suite: &'a Suite,
    cases: &'a [Case],
    done: &'a (dyn Fn(&CaseResult) + Sync),
    ends_run: &'a (dyn Fn(&CaseResult) -> bool + Sync),
    has_ended: AtomicBool,
}

impl Run<'_> {
    /// Tries each case once, until a result would end the run.
    fn first_tries(&self, positions: &[usize]) -> Attempts {
        let may_have_ended = AtomicBool::new(false);
        let tries = parallel::map(positions, self.suite.jobs, |position| {
            if may_have_ended.load(Relaxed) {
                return None;
            }
            let attempt = self.suite.attempt(&self.cases[*position], self.suite.pace);
            if (self.ends_run)(&attempt.result) {
                may_have_ended.store(true, Relaxed);
            }
            if attempt.doubt.is_none() {
                self.settle(&attempt.result);
            }
            Some((*position, attempt))
        });
        tries.into_iter().flatten().collect()
    }

    /// Replaces the attempts that have this doubt by second tries with more time.
    fn try_again(&self, attempts: &mut Attempts, doubt: Doubt, jobs: usize) {
        let mut positions = Vec::from_iter(attempts.keys().copied());
        positions.retain(|position| attempts[position].doubt == Some(doubt));
        if positions.is_empty() || self.has_ended.load(Relaxed) || self.suite.is_cancelled() {
            return;
        }
        let pace = self.suite.current_pace().relaxed();
        let tries = parallel::map(&positions, jobs, |position| {
            if self.has_ended.load(Relaxed) {
                return None;
            }
            let mut attempt = self.suite.attempt(&self.cases[*position], pace);
            attempt.doubt = None;
            self.settle(&attempt.result);
            Some((*position, attempt))
        });
        attempts.extend(tries.into_iter().flatten());
    }

    /// Takes a result that will not change.
    fn settle(&self, result: &CaseResult) {
        (self.done)(result);
        if (self.ends_run)(result) {
            self.has_ended.store(true, Relaxed);
        }
    }
}
