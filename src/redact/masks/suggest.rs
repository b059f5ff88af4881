//! Finds the masks that would accept a call which differs only in ids, times and temporary paths.

use crate::cassette::Mask;

/// The usual things that change, the broadest first. None has a backslash, so that each can be
/// pasted into a shell or a program as it is.
const USUAL: &[&str] = &[
    // Temporary folders and files, and pytest's.
    "/var/folders/[A-Za-z0-9_/]+/T/[A-Za-z0-9_.-]*[A-Za-z0-9_]",
    "/tmp/[A-Za-z0-9_.-]*[A-Za-z0-9_]",
    "tmp[.]?[A-Za-z0-9_]{6,10}",
    "pytest-[0-9]+",
    // Hashes.
    "[0-9A-F]{7,}",
    "[0-9a-f]{7,}",
    // Unix time, in seconds or finer.
    "1[0-9]{9,18}(?:[.][0-9]+)?",
    // Times and dates.
    "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?(?: ?[AP]M)?",
    "[0-9]{1,4}[/.][0-9]{1,2}[/.][0-9]{2,4}",
    "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?:[0-9]{1,2} MONTH|MONTH +[0-9]{1,2}(?:st|nd|rd|th)?)(?:,? [0-9]{4})?",
    "[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "[0-9]{8}[-_T][0-9]{6}",
    "[0-9]{4}-[0-9]{2}-[0-9]{2}[T _][0-9]{2}[:-][0-9]{2}(?:[:-][0-9]{2}(?:[.,][0-9]+)?)?",
    // UUIDs.
    "[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}",
    "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
];

const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";

/// As few of the usual masks as are needed, besides `given`, for `accepts` to hold. Empty if they
/// are not enough. `temp_folder` is the call's TMPDIR.
pub(crate) fn suggest_masks(
    given: &[Mask],
    temp_folder: Option<&str>,
    mut accepts: impl FnMut(&[Mask]) -> bool,
) -> Vec<Mask> {
    let mut patterns = Vec::new();
    if let Some(folder) = temp_folder {
        let folder = regex_lite::escape(folder.trim_end_matches('/'));
        patterns.push(format!("{folder}/[A-Za-z0-9_.-]*[A-Za-z0-9_]"));
    }
    patterns.extend(USUAL.iter().map(|usual| usual.replace("MONTH", MONTH)));
    let mut masks: Vec<Mask> = patterns.iter().flat_map(|text| text.parse()).collect();

    let mut are_enough = |masks: &[Mask]| accepts(&[given, masks].concat());
    if !are_enough(&masks) {
        // One mask may by chance match on one side only, and so spoil what another would accept.
        let mut singles = masks.into_iter().rev().map(|mask| vec![mask]);
        return singles.find(|only| are_enough(only)).unwrap_or_default();
    }
    for mask in masks.clone() {
        let mut fewer = masks.clone();
        fewer.retain(|other| *other != mask);
        if are_enough(&fewer) {
            masks = fewer;
        }
    }
    masks
}
