//! Measures how long a host pauses before it retries.
//!
//! A busy machine can hold up a host that does not pause for longer than a case asks for. Load never
//! shortens a pause, so one that is short beside the load is measured again, and the shortest counts.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::pace::Pace;
use super::trial::Trial;
use super::{Case, Suite};

const FEWEST_MEASUREMENTS: usize = 3;
const MOST_MEASUREMENTS: usize = 25;

/// Load is taken to hold up a retry by at most this many times the slowest start of a process.
const STARTS_PER_RETRY: u64 = 4;

/// A pause that exceeds all that by this much needs only one measurement.
const CLEAR_PAUSE_MS: u64 = 800;

impl Suite {
    /// Runs `case`, and runs it again while its pause before a retry may be due to load alone.
    pub(super) fn try_case_until_sure(&self, case: &Case, pace: Pace) -> Result<Trial> {
        let mut trial = self.try_case(case, pace)?;
        let Some(least) = case.conduct.backs_off_ms else {
            return Ok(trial);
        };
        let mut shortest = u64::MAX;
        let mut slowest_start = 0;
        for measurements in 1..MOST_MEASUREMENTS {
            let Some(pause) = trial.pause_ms() else {
                break;
            };
            shortest = shortest.min(pause);
            slowest_start = slowest_start.max(self.time_a_start_ms()?);
            let mut beyond_doubt = least + STARTS_PER_RETRY * slowest_start;
            if measurements < FEWEST_MEASUREMENTS {
                beyond_doubt += CLEAR_PAUSE_MS;
            }
            if shortest < least || shortest >= beyond_doubt || self.is_cancelled() {
                break;
            }
            trial = self.try_case(case, pace)?;
        }
        Ok(trial)
    }

    /// How long a process that does nothing takes to start and end just now.
    fn time_a_start_ms(&self) -> Result<u64> {
        let started = Instant::now();
        Command::new(&self.program).arg("--version").output()?;
        Ok(started.elapsed().as_millis() as u64)
    }
}

impl Trial {
    /// The longest time between two tries or calls in a row, from the first try to the second.
    pub(super) fn pause_ms(&self) -> Option<u64> {
        let [first, second, ..] = self.turns()[..] else {
            return None;
        };
        let mut moments = vec![first.at_ms];
        let starts = self.calls.iter().map(|call| call.started_ms);
        moments.extend(starts.filter(|start| (first.at_ms + 1..=second.at_ms).contains(start)));
        // What a new process takes to get to its turn is no pause.
        if moments.len() == 1 {
            moments.push(second.at_ms);
        }
        moments.sort_unstable();
        moments.windows(2).map(|pair| pair[1] - pair[0]).max()
    }
}
