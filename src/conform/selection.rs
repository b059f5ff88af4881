//! Chooses the cases of a run.

use anyhow::{Result, ensure};
use glob::Pattern;

use super::Case;
use super::shard::Shard;
use crate::util::text::suggestion;

/// The cases that match a filter, if there is one, and no exclusion, and are in this shard.
///
/// A pattern that matches no case is an error, since it would change nothing in silence.
pub fn select(
    all: &[Case],
    filters: &[Pattern],
    exclusions: &[Pattern],
    shard: Shard,
) -> Result<Vec<Case>> {
    for pattern in filters.iter().chain(exclusions) {
        ensure!(
            all.iter().any(|case| matches(pattern, case)),
            "no case matches `{pattern}`{}",
            suggestion(pattern.as_str(), all.iter().map(|case| &case.id))
        );
    }
    let is_wanted = |case: &&Case| {
        let matches_any = |patterns: &[Pattern]| patterns.iter().any(|one| matches(one, case));
        (filters.is_empty() || matches_any(filters)) && !matches_any(exclusions)
    };
    let wanted: Vec<&Case> = all.iter().filter(is_wanted).collect();
    ensure!(!wanted.is_empty(), "--exclude leaves no case to run");
    let of_shard = wanted.into_iter().skip(shard.index).step_by(shard.count);
    Ok(of_shard.cloned().collect())
}

/// A pattern is for the whole id, or is the name of a topic.
fn matches(pattern: &Pattern, case: &Case) -> bool {
    pattern.matches(&case.id) || case.id.split('/').next() == Some(pattern.as_str())
}
