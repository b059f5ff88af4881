//! Compares two sequences, in a time that grows in step with their length.

use std::time::{Duration, Instant};

use similar::{Algorithm, Change, DiffOp};

/// The shortest list of changes is slow to find for long and unlike sequences. After this long,
/// what is left of them is listed as replaced.
const SEARCH_LIMIT: Duration = Duration::from_secs(1);

/// Every item of both sequences, marked as deleted, inserted or equal.
pub fn changes(old: &[String], new: &[String]) -> Vec<Change<String>> {
    let operations = operations(old, new).into_iter();
    operations
        .flat_map(|operation| operation.iter_changes(old, new))
        .collect()
}

/// The same as ranges of both.
pub fn operations<T: Eq + Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let deadline = Instant::now() + SEARCH_LIMIT;
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}
