//! Keeps a failure that the mock API cannot make again from counting as drift.
//!
//! The CLI tells many failures apart by the API's words or by the machine, and a recording holds
//! neither. So where a failed run ends differently, its own release is asked too.

use crate::cassette::{Cassette, Run};
use crate::decode::Outcome;
use crate::inspect::Shape;

/// Whether any run that had failed ends differently in `new`.
pub fn is_in_doubt(old: &Cassette, new: &Cassette) -> bool {
    let mut pairs = old.runs.iter().zip(&new.runs);
    pairs.any(|(old, new)| fails_differently(old, new))
}

/// Replaces each run of `old` that its own release does not repeat offline by what it does there.
/// Returns their numbers.
pub fn replace_unrepeatable(old: &mut Cassette, on_own_release: Cassette) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (index, repeated) in on_own_release.runs.into_iter().enumerate() {
        if fails_differently(&old.runs[index], &repeated) {
            old.runs[index] = repeated;
            numbers.push(index + 1);
        }
    }
    numbers
}

fn fails_differently(old: &Run, new: &Run) -> bool {
    let verdicts = old.verdicts();
    let has_failed = match &*verdicts {
        // The text format has no verdict.
        [] => old.exit().is_none_or(|exit| exit.shell_code() != 0),
        all => all.iter().any(|each| each.outcome != Outcome::Completed),
    };
    has_failed && Shape::of(old).ending != Shape::of(new).ending
}
