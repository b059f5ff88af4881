//! Turns the CLI's running totals into what each turn spent.
//!
//! A result's `usage` counts only that turn's main thread. Its `modelUsage` and `total_cost_usd`
//! include subagents, but are running totals. So a turn spent what they grew by.

use std::array;

use serde::{Deserialize, Serialize};

use super::usage::{BILLED_COUNTERS, Counters, Counts, all_input};
use super::verdict::Problems;
use super::{Cursor, Json, ModelUsage, Tokens, TurnResult, Verdict};

/// The first release whose totals go on from those of the session that it resumes.
const FIRST_CARRYING_RELEASE: [u64; 3] = [2, 1, 277];

/// A session's running totals. Keep them to decode a run that resumes it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    counts: Counts,
    cost_usd: Option<f64>,
}

impl Default for Totals {
    fn default() -> Self {
        Totals {
            counts: Counts::default(),
            cost_usd: Some(0.0),
        }
    }
}

/// Whether this release starts a resumed process from the session's totals.
///
/// The version is read by hand, because the decoder alone does not depend on `semver`.
pub(crate) fn carries_totals_over_resume(version: &str) -> Option<bool> {
    let mut parts = version.split(['.', '-', ' ']).map(str::parse::<u64>);
    let mut next = || parts.next()?.ok();
    Some([next()?, next()?, next()?] >= FIRST_CARRYING_RELEASE)
}

#[derive(Debug)]
pub(super) struct Ledger {
    pub totals: Totals,
    /// Whether the release carries totals over a resume, once it has said which it is.
    pub carries_totals: Option<bool>,
    position: Position,
}

/// What came before the next result.
#[derive(Debug)]
enum Position {
    /// Nothing: the session is new.
    Fresh,
    /// An earlier process, whose totals the caller gave.
    Resumed,
    /// A result of this process.
    AfterResult { session_id: Option<String> },
}

/// Counters of which some may be absent or unreadable.
type Reading = [Option<u64>; 5];

/// The figures in one result.
#[derive(Clone, Copy)]
struct Figures {
    /// What the main thread spent in this turn.
    main_thread: Counts,
    /// The running totals over all models.
    running: Reading,
    running_cost: Option<f64>,
}

/// What one turn spent.
pub(super) struct Spent {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
}

impl Figures {
    fn of(result: &TurnResult<'_>, seen: Counts, problems: &mut Problems) -> Self {
        let mut main_thread = seen;
        if let Some(usage) = &result.usage {
            let reading = read(usage.counters(), format_args!("usage"), problems);
            main_thread = reading.map(|count| count.unwrap_or(0));
        }
        let by_model = result.model_usage.iter().map(|(model, usage)| {
            read(
                usage.counters(),
                format_args!("modelUsage.{model}"),
                problems,
            )
        });
        let running = sum(by_model);
        Figures {
            main_thread,
            running,
            running_cost: problems.read("total_cost_usd", result.total_cost_usd, dollars),
        }
    }

    /// Whether the running totals are at least `growth` above `earlier`. One that is unreadable passes.
    fn grew_from(&self, earlier: &Totals, growth: Counts) -> bool {
        for (i, total) in self.running.into_iter().enumerate().take(BILLED_COUNTERS) {
            if let Some(total) = total
                && total < earlier.counts[i].saturating_add(growth[i])
            {
                return false;
            }
        }
        match (self.running_cost, earlier.cost_usd) {
            (Some(now), Some(then)) => now >= then,
            _ => true,
        }
    }
}

impl Ledger {
    pub(super) fn new(after: Option<Totals>) -> Self {
        let position = if after.is_some() {
            Position::Resumed
        } else {
            Position::Fresh
        };
        Ledger {
            totals: after.unwrap_or_default(),
            carries_totals: None,
            position,
        }
    }

    /// New releases restart their totals with the conversation, so that this result has none.
    pub(super) fn conversation_reset(&mut self, result: &TurnResult<'_>) {
        if result.model_usage.is_empty() {
            self.totals = Totals::default();
        }
    }

    /// Returns what this result's turn spent, and advances the totals.
    ///
    /// `seen` is the sum of the turn's messages, which is used if the result has no counts.
    pub(super) fn settle(
        &mut self,
        result: &TurnResult<'_>,
        session_id: Option<&str>,
        seen: Counts,
        problems: &mut Problems,
    ) -> Spent {
        let figures = Figures::of(result, seen, problems);
        let Figures {
            main_thread,
            running,
            running_cost: cost,
        } = figures;
        if result.model_usage.is_empty() && cost == Some(0.0) {
            // A failure outside the loop reports zeros, and leaves the totals as they were.
            return Spent {
                tokens: Tokens::from_counts(main_thread),
                cost_usd: cost,
            };
        }

        let before = if self.continues(&figures, session_id) {
            self.totals
        } else {
            stated_baseline(result, running, main_thread).unwrap_or_default()
        };
        let spent: Counts = array::from_fn(|i| match running[i] {
            Some(total) => total.saturating_sub(before.counts[i]),
            None => main_thread[i],
        });
        if cost.is_some() && before.cost_usd.is_none() {
            problems.note(
                "total_cost_usd",
                "a running total that follows an unreadable one",
            );
        }
        self.totals = Totals {
            counts: array::from_fn(|i| before.counts[i].saturating_add(spent[i])),
            cost_usd: cost.or_else(|| cost_of(result.model_usage.iter().map(|(_, usage)| usage))),
        };
        self.position = Position::AfterResult {
            session_id: session_id.map(str::to_owned),
        };
        let turn_cost = cost
            .zip(before.cost_usd)
            .map(|(now, then)| difference(now, then));
        Spent {
            tokens: Tokens::from_counts(spent),
            cost_usd: turn_cost,
        }
    }

    /// Whether these figures go on from the ledger's totals. If not, the CLI has started its own anew.
    fn continues(&self, figures: &Figures, session_id: Option<&str>) -> bool {
        let least_growth = match &self.position {
            Position::Fresh => return false,
            Position::Resumed if self.carries_totals == Some(false) => return false,
            // A background task's result may add nothing, because the result before it was held
            // back until the task had ended.
            Position::AfterResult {
                session_id: earlier,
            } if earlier.as_deref() == session_id => Counts::default(),
            Position::Resumed | Position::AfterResult { .. } => figures.main_thread,
        };
        figures.grew_from(&self.totals, least_growth)
    }
}

/// Older releases count nothing for a request that was interrupted or broke off, though it is billed.
///
/// `seen` is what the main thread's messages added up to.
pub(super) fn add_uncounted_request(verdict: &mut Verdict, seen: Counts, problems: &mut Problems) {
    let counted = verdict.tokens.counts();
    if all_input(seen) <= all_input(counted) {
        return;
    }
    verdict.tokens = Tokens::from_counts(array::from_fn(|i| counted[i].max(seen[i])));
    if verdict.cost_usd == Some(0.0) {
        verdict.cost_usd = None;
    } else if verdict.cost_usd.is_some() {
        problems.note(
            "total_cost_usd",
            "a cost that leaves out the request that was cut off",
        );
    }
}

/// The totals before this turn, worked out from the turn's own share, which new releases state.
fn stated_baseline(
    result: &TurnResult<'_>,
    running: Reading,
    main_thread: Counts,
) -> Option<Totals> {
    if (0..BILLED_COUNTERS).all(|i| running[i].is_none_or(|total| total <= main_thread[i])) {
        return None;
    }
    let mut by_model: Vec<(_, ModelUsage<'_>)> = Vec::new();
    Cursor::new(result.model_usage_since_last_result?.raw()).by_name(&mut by_model)?;
    let shares = || by_model.iter().map(|(_, usage)| usage);
    let share = sum(shares().map(|usage| usage.counters().map(|(_, field)| field?.count())));
    let earlier = |i: usize| {
        running[i]
            .unwrap_or(0)
            .saturating_sub(share[i].unwrap_or(main_thread[i]))
    };
    let total_cost = cost_of(result.model_usage.iter().map(|(_, usage)| usage));
    let cost_usd = total_cost
        .zip(cost_of(shares()))
        .map(|(total, own)| difference(total, own));
    Some(Totals {
        counts: array::from_fn(earlier),
        cost_usd,
    })
}

fn read(
    counters: Counters<'_>,
    parent: std::fmt::Arguments<'_>,
    problems: &mut Problems,
) -> Reading {
    counters.map(|(name, field)| problems.read(format_args!("{parent}.{name}"), field, Json::count))
}

/// Adds up each counter over the models where it could be read.
fn sum(readings: impl Iterator<Item = Reading>) -> Reading {
    readings.fold(Reading::default(), |total, next| {
        array::from_fn(|i| {
            [total[i], next[i]]
                .into_iter()
                .flatten()
                .reduce(u64::saturating_add)
        })
    })
}

/// `None` if there is no model, or the cost of one cannot be read.
fn cost_of<'a>(models: impl Iterator<Item = &'a ModelUsage<'a>>) -> Option<f64> {
    let mut total = None;
    for usage in models {
        *total.get_or_insert(0.0) += dollars(usage.cost_usd?)?;
    }
    total.filter(|total: &f64| total.is_finite())
}

fn dollars(json: Json<'_>) -> Option<f64> {
    json.number().filter(|cost| *cost >= 0.0).map(f64::abs)
}

/// Rounds away the noise of subtracting floats, far below the price of one token.
fn difference(now: f64, then: f64) -> f64 {
    let rounded = ((now - then).max(0.0) * 1e12).round() / 1e12;
    if then == 0.0 || !rounded.is_finite() {
        now
    } else {
        rounded
    }
}
