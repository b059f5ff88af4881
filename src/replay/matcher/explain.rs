//! Finds the recorded turn that is nearest to a call which matches none.

use std::cmp::Reverse;

use super::Matcher;
use crate::redact::suggest_masks;
use crate::replay::failure::{Difference, HostFailure};
use crate::replay::store::Recordings;
use crate::replay::store::index::Row;
use crate::replay::store::{RunKind, StrategyKind};
use crate::util::text::excerpt;

const MOST_TRIED_WITH_MASKS: usize = 20;

/// A recorded turn, and how the live call differs from it.
#[derive(Clone)]
struct Candidate {
    run_name: String,
    row: Row,
    differences: Vec<Difference>,
}

impl Candidate {
    /// Fewer differences are nearer, then a turn that is unplayed, then values that start alike.
    fn distance(&self) -> (usize, bool, Reverse<usize>) {
        let common: usize = self.differences.iter().map(Difference::common_start).sum();
        (self.differences.len(), self.row.played, Reverse(common))
    }
}

impl Matcher<'_> {
    /// Why [`choose`](Self::choose) found nothing among `rows`.
    pub fn explain(&self, rows: &[Row], recordings: &mut impl Recordings) -> HostFailure {
        // Of a run's turns, the nearest is the one with as many prompts, or else the last.
        let mut candidates: Vec<_> = rows
            .chunk_by(|a, b| a.run == b.run)
            .filter_map(|turns| turns.get(self.turn()).or(turns.last()))
            .filter(|row| {
                row.kind != RunKind::Subcommand && row.strategy == StrategyKind::AsRecorded
            })
            .filter_map(|row| self.candidate(row, recordings))
            .collect();
        candidates.sort_by_cached_key(Candidate::distance);
        // Random text makes the distance a poor guide, so a run that masks would accept comes first.
        let maskable = candidates
            .iter()
            .filter(|candidate| !candidate.row.played || self.context.options().repeat)
            .take(MOST_TRIED_WITH_MASKS)
            .find_map(|candidate| self.with_suggested_masks(candidate, recordings));
        match maskable.or(candidates.into_iter().next()) {
            Some(candidate) if !candidate.differences.is_empty() => HostFailure::Unmatched {
                nearest: candidate.run_name,
                differences: candidate.differences,
            },
            _ => {
                let prompt = self.prompts.and_then(|prompts| prompts.get(self.turn()));
                let prompt = excerpt(prompt.map_or("", |prompt| prompt.redacted), 60);
                HostFailure::AllPlayed { prompt }
            }
        }
    }

    /// The candidate with the masks that would make it match, if there are any.
    fn with_suggested_masks(
        &self,
        candidate: &Candidate,
        recordings: &mut impl Recordings,
    ) -> Option<Candidate> {
        let row = &candidate.row;
        if candidate.differences.is_empty() || !row.format.serves(self.context.args.format()) {
            return None;
        }
        let mut run = recordings.run(row)?;
        let given = run.masks.clone();
        let masks = suggest_masks(&given, self.context.temp_folder(), |masks| {
            run.masks = masks.into();
            self.differences(&run, row, recordings).is_empty()
        });
        if masks.is_empty() {
            return None;
        }
        let mut candidate = candidate.clone();
        candidate.differences[0].masks = masks;
        Some(candidate)
    }

    fn candidate(&self, row: &Row, recordings: &mut impl Recordings) -> Option<Candidate> {
        let run = recordings.run(row)?;
        let mut differences = self.differences(&run, row, recordings);
        let format = self.context.args.format();
        if !row.format.serves(format) {
            differences.push(Difference {
                what: "output-format".into(),
                ignore: None,
                masks: Vec::new(),
                recorded: Some(row.format.flags().into()),
                live: Some(format.flags().into()),
            });
        }
        Some(Candidate {
            run_name: run.name,
            row: *row,
            differences,
        })
    }
}
