//! Counts the skipped cases that a host would get if it claimed more.

use std::cmp::Reverse;

use serde::Serialize;

use super::Report;
use crate::conform::{Feature, Mode, Need, Skip};

/// A feature that the host lacks, and what it would bring.
#[derive(Serialize)]
pub(super) struct Unclaimed {
    pub feature: Feature,
    /// How many skipped cases need nothing else.
    pub cases: usize,
    /// What the host must do to have it.
    pub how: String,
}

impl Report {
    /// The features that would add a case, those that add most first.
    pub(super) fn unclaimed(&self) -> Vec<Unclaimed> {
        let mut unclaimed = Vec::new();
        let mut add = |feature, how: String, gained: &[Feature]| {
            let cases = self.cases_needing_only(gained);
            if cases > 0 {
                unclaimed.push(Unclaimed {
                    feature,
                    cases,
                    how,
                });
            }
        };
        let mode = if self.black_box {
            Mode::BlackBox
        } else {
            Mode::Adapter
        };
        let mut of_an_adapter = vec![Feature::Adapter];
        for (feature, meaning) in Feature::claimable() {
            if feature.is_possible_in(mode) {
                add(feature, format!("the host {meaning}"), &[feature]);
            } else {
                of_an_adapter.push(feature);
            }
        }
        if self.black_box {
            let how = "the command has `{timeout_ms}` in it";
            add(Feature::Deadline, how.into(), &[Feature::Deadline]);
            let how = "an adapter with every feature takes the place of --black-box";
            add(Feature::Adapter, how.into(), &of_an_adapter);
        }
        unclaimed.sort_by_key(|unclaimed| Reverse(unclaimed.cases));
        unclaimed
    }

    fn cases_needing_only(&self, features: &[Feature]) -> usize {
        let is_met = |need: &Need| need.alternatives().iter().any(|one| features.contains(one));
        let would_run = |skip: &Option<Skip>| match skip {
            Some(Skip::Needs(unmet)) => unmet.iter().all(is_met),
            _ => false,
        };
        self.cases
            .iter()
            .filter(|case| would_run(&case.skip))
            .count()
    }
}
