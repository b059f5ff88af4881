//! Follows the fake's journal while a host runs, to tell a host that hangs from one that backs off.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Cancellation;
use super::host::{Ending, Intervention};
use crate::replay::journal::{self, Call};

const INTERVAL: Duration = Duration::from_millis(250);

/// A host that is still at it after this long is not waited for.
const LONGEST_RUN: Duration = Duration::from_secs(300);

/// Calls such as `--version` count too, so there may be several for each turn.
const CALLS_PER_TURN: usize = 4;

/// When a host is stopped.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Limits {
    /// The time before the first call.
    pub start: Duration,
    /// The time after each call and turn.
    pub silence: Duration,
    /// What is added to that while the host may be pausing before a retry.
    pub backoff: Duration,
    /// Whether the case's turn fails, so that a host may pause with its CLI still open.
    pub turn_fails: bool,
    pub turns: usize,
}

pub(super) struct Watch<'a> {
    dir: &'a Path,
    limits: Limits,
    /// The signal that is still to be sent.
    cancel_by: Option<Cancellation>,
    started: Instant,
    looked: Instant,
    /// When the CLI of the first turn was first seen to be gone. SIGKILL leaves no other trace.
    pub first_cli_gone_ms: Option<u64>,
}

impl<'a> Watch<'a> {
    /// `dir` is the fake's folder.
    pub fn start(dir: &'a Path, limits: Limits, cancel_by: Option<Cancellation>) -> Self {
        Watch {
            dir,
            limits,
            cancel_by,
            started: Instant::now(),
            looked: Instant::now(),
            first_cli_gone_ms: None,
        }
    }

    /// What is to be done to the host now, if anything.
    pub fn look(&mut self) -> Option<Intervention> {
        if self.looked.elapsed() < INTERVAL {
            return None;
        }
        self.looked = Instant::now();
        let calls = journal::spawns(self.dir).unwrap_or_default();
        // A host may set its handlers only after the spawn, so it is given a moment for that.
        let is_under_way =
            calls.iter().any(|call| !call.turns.is_empty()) && silence_after(&calls) > INTERVAL;
        if is_under_way && let Some(how) = self.cancel_by.take() {
            return Some(Intervention::Cancel(how));
        }
        self.reason_to_stop(&calls).map(Intervention::Stop)
    }

    fn reason_to_stop(&mut self, calls: &[Call]) -> Option<Ending> {
        let (fakes, children) = journal::survivors(self.dir).unwrap_or_default();
        let Some(last) = calls.last() else {
            return (self.started.elapsed() > self.limits.start).then_some(Ending::Hung);
        };
        let first_with_turn = calls.iter().find(|call| !call.turns.is_empty());
        if first_with_turn.is_some_and(|call| !fakes.contains(&call.pid)) {
            self.first_cli_gone_ms.get_or_insert_with(journal::now_ms);
        }

        let turns: usize = calls.iter().map(|call| call.turns.len()).sum();
        let most_calls = CALLS_PER_TURN * self.limits.turns.max(super::case::MOST_TRIES);
        if turns > self.limits.turns || calls.len() > most_calls {
            return Some(Ending::Endless);
        }
        let has_failed_turn =
            self.limits.turn_fails && last.turns.last().is_some_and(|turn| turn.has_ended);
        let may_be_pausing = children.is_empty() && (fakes.is_empty() || has_failed_turn);
        let mut limit = self.limits.silence;
        if may_be_pausing {
            limit += self.limits.backoff;
        }
        if silence_after(calls) > limit {
            return Some(Ending::Hung);
        }
        let longest = self.limits.start + self.limits.backoff + LONGEST_RUN;
        (self.started.elapsed() > longest).then_some(Ending::BackingOff)
    }
}

/// The time since the host last started a call or a turn.
fn silence_after(calls: &[Call]) -> Duration {
    let latest_ms = |call: &Call| call.turns.last().map_or(call.started_ms, |turn| turn.at_ms);
    let last_ms = calls.iter().map(latest_ms).max().unwrap_or_default();
    Duration::from_millis(journal::now_ms().saturating_sub(last_ms))
}
