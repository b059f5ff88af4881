//! The times that a host is given, and is held to. All grow with the time that it takes to start.

use std::time::Duration;

use super::trial::Trial;
use super::{Case, Feature};

/// The deadline in a case that waits for it to pass.
const SHORT_TIMEOUT: Duration = Duration::from_millis(1200);
const LONG_TIMEOUT: Duration = Duration::from_secs(8);

/// A host that ends within this time has not waited for [`LONG_TIMEOUT`].
const PROMPT_END: Duration = Duration::from_millis(6400);

/// The most that is allowed for the load of other cases. A case that needs more is tried again alone.
const MOST_FOR_LOAD: Duration = Duration::from_millis(500);

/// The members of a request that must not expire before a healthy turn has begun.
pub(super) const TIMERS: [&str; 3] = ["idle_timeout_ms", "cancel_after_ms", "interrupt_after_ms"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pace {
    /// The time within which the host is expected to have begun its turn.
    pub slack: Duration,
}

impl Pace {
    /// The pace of the host in `plain` when it shares each core with `others`.
    pub fn of(plain: &Trial, others: u32) -> Pace {
        let turn_ms = plain.turns().first().map_or(0, |turn| turn.at_ms);
        let until_turn = Duration::from_millis(turn_ms.saturating_sub(plain.started_ms));
        Pace {
            slack: until_turn + (until_turn * others).min(MOST_FOR_LOAD),
        }
    }

    /// A pace with room to spare, for a second try.
    pub fn relaxed(self) -> Pace {
        Pace {
            slack: self.slack.mul_f64(1.5) + Duration::from_secs(1),
        }
    }

    /// The host's deadline.
    pub fn timeout(self, case: &Case) -> Duration {
        if case.requires(Feature::Deadline) && !case.conduct.promptly {
            SHORT_TIMEOUT + self.slack
        } else {
            LONG_TIMEOUT + 3 * self.slack
        }
    }

    /// The time from its first call after which a host has waited for its deadline.
    pub fn late_after(self) -> Duration {
        PROMPT_END + 2 * self.slack
    }

    /// `{long}` in a fault is a number of seconds that outlasts an idle limit. `{short}` is a quarter of it.
    pub fn fill(self, fault: &str) -> String {
        let long = 1.3 + 1.5 * self.slack.as_secs_f64();
        fault
            .replace("{long}", &format!("{long:.2}"))
            .replace("{short}", &format!("{:.2}", long / 4.0))
    }
}

/// Whether the case sets a time against the host.
pub(super) fn is_timed(case: &Case) -> bool {
    let pauses = |fault: &String| fault.starts_with("stall") || fault.starts_with("hang-after");
    case.requires(Feature::Deadline)
        || case.conduct.promptly
        || case.faults.iter().any(pauses)
        || TIMERS.iter().any(|key| case.request.contains_key(*key))
}
