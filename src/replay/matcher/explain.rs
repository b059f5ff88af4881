//! Finds the recorded turn that is nearest to a call which matches none.

use std::cmp::Reverse;

use super::Matcher;
use crate::replay::failure::{Difference, HostFailure};
use crate::replay::store::Recordings;
use crate::replay::store::index::Row;
use crate::replay::store::{RunKind, StrategyKind};
use crate::util::text::excerpt;

/// A recorded turn, and how the live call differs from it.
struct Candidate {
    run_name: String,
    played: bool,
    differences: Vec<Difference>,
}

impl Candidate {
    /// Fewer differences are nearer, then a turn that is unplayed, then values that start alike.
    fn distance(&self) -> (usize, bool, Reverse<usize>) {
        let common: usize = self.differences.iter().map(Difference::common_start).sum();
        (self.differences.len(), self.played, Reverse(common))
    }
}

impl Matcher<'_> {
    /// Why [`choose`](Self::choose) found nothing among `rows`.
    pub fn explain(&self, rows: &[Row], recordings: &mut impl Recordings) -> HostFailure {
        // Of a run's turns, the nearest is the one with as many prompts, or else the last.
        let nearest = rows
            .chunk_by(|a, b| a.run == b.run)
            .filter_map(|turns| turns.get(self.turn()).or(turns.last()))
            .filter(|row| {
                row.kind != RunKind::Subcommand && row.strategy == StrategyKind::AsRecorded
            })
            .filter_map(|row| self.candidate(row, recordings))
            .min_by_key(Candidate::distance);
        match nearest {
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

    fn candidate(&self, row: &Row, recordings: &mut impl Recordings) -> Option<Candidate> {
        let run = recordings.run(row)?;
        let mut differences = self.differences(&run, row, recordings);
        let format = self.context.args.format();
        if !row.format.serves(format) {
            differences.push(Difference {
                what: "output-format".into(),
                ignore: None,
                recorded: Some(row.format.flags().into()),
                live: Some(format.flags().into()),
            });
        }
        Some(Candidate {
            run_name: run.name,
            played: row.played,
            differences,
        })
    }
}
