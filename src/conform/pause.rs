//! Measures how long a host pauses before it retries.
//!
//! A busy machine can hold up a host that does not pause for longer than a case asks for. Load never
//! shortens a pause, so a short one is measured several times, and the shortest counts.

use anyhow::Result;

use super::trial::Trial;
use super::{Case, Suite};

const MOST_MEASUREMENTS: usize = 8;

/// A pause that exceeds the required one by this much is not put down to load.
const LONGEST_DELAY_FROM_LOAD_MS: u64 = 300;

impl Suite {
    /// Runs `case`, and runs it again while its pause before a retry may be due to load alone.
    pub(super) fn try_case_until_sure(&self, case: &Case) -> Result<Trial> {
        let mut trial = self.try_case(case)?;
        for _ in 1..MOST_MEASUREMENTS {
            if !trial.pause_may_be_load() || self.is_cancelled() {
                break;
            }
            trial = self.try_case(case)?;
        }
        Ok(trial)
    }
}

impl Trial {
    /// The time from the first try to the second, less what a new process took to start.
    pub(super) fn pause_ms(&self) -> Option<u64> {
        let [first, second, ..] = self.turns()[..] else {
            return None;
        };
        let mut retried_ms = second.at_ms;
        for call in &self.calls {
            let first_turn_ms = call.turns.first().map(|turn| turn.at_ms);
            if first_turn_ms == Some(second.at_ms) {
                retried_ms = call.started_ms;
            }
        }
        Some(retried_ms.saturating_sub(first.at_ms))
    }

    fn pause_may_be_load(&self) -> bool {
        let (Some(least), Some(pause)) = (self.case.conduct.backs_off_ms, self.pause_ms()) else {
            return false;
        };
        pause >= least && pause - least < LONGEST_DELAY_FROM_LOAD_MS
    }
}
