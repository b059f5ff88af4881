//! Keeps what the offline run cannot make again from counting as drift.
//!
//! The CLI tells many failures apart by the API's words or by the machine, and a script may set a
//! variable whose value is not saved. A recording holds none of these. So where such a run comes
//! out differently, its own release is asked too.

use crate::cassette::{Cassette, Run};
use crate::decode::Outcome;
use crate::inspect::Shape;

/// Why a run does not come out offline as it was recorded, even on its own release.
pub enum Unrepeatable {
    Failure,
    /// The names of the script's variables that the run has no value for.
    Variables(Vec<String>),
}

impl std::fmt::Display for Unrepeatable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Unrepeatable::Failure => {
                f.write_str("ends differently offline, even on the release that recorded it")
            }
            Unrepeatable::Variables(names) => write!(
                f,
                "was recorded with {}, which a cassette does not keep",
                names.join(", ")
            ),
        }
    }
}

/// Whether a run may differ in `new` for another reason than the release.
pub fn is_in_doubt(old: &Cassette, new: &Cassette) -> bool {
    let mut pairs = old.runs.iter().zip(&new.runs);
    pairs.any(|(old_run, new_run)| explain(old, old_run, new_run).is_some())
}

/// Replaces each run of `old` that its own release does not repeat offline by what it does there.
/// Returns their numbers, each with its cause.
pub fn replace_unrepeatable(
    old: &mut Cassette,
    on_own_release: Cassette,
) -> Vec<(usize, Unrepeatable)> {
    let mut replaced = Vec::new();
    for (index, repeated) in on_own_release.runs.into_iter().enumerate() {
        if let Some(cause) = explain(old, &old.runs[index], &repeated) {
            old.runs[index] = repeated;
            replaced.push((index + 1, cause));
        }
    }
    replaced
}

/// What, apart from the release, could have made `new` differ from the cassette's run `old`.
fn explain(cassette: &Cassette, old: &Run, new: &Run) -> Option<Unrepeatable> {
    if fails_differently(old, new) {
        return Some(Unrepeatable::Failure);
    }
    let mut unsaved = cassette.header.script_env.clone().unwrap_or_default();
    unsaved.retain(|name| !old.start.env.contains_key(name));
    if unsaved.is_empty() || !super::impact::can_break_a_host(old, new, cassette.header.source) {
        return None;
    }
    Some(Unrepeatable::Variables(unsaved))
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
