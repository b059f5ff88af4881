//! The live ids of sessions and commits, which take the recorded ones' place in files and output.

use std::fs;
use std::io::{self, Write};

use crate::redact::MaskedValue;
use crate::replay::context::Context;
use crate::replay::store::StateDir;
use crate::sys;

/// Has a line for each session and commit that has been played: its recorded id and its live one.
const IDS_FILE: &str = "live-ids";

/// The lengths to which git cuts a hash by itself.
pub(super) const SHORT_HASHES: std::ops::RangeInclusive<usize> = 7..=12;

/// Makes the live id of a session or a commit take the recorded one's place, as a masked value
/// does, in this call and in later ones.
pub fn note_id(
    context: &Context<'_>,
    state: &StateDir,
    recorded: &str,
    live: &str,
) -> io::Result<()> {
    learn_id(context, recorded, live);
    if recorded == live {
        return Ok(());
    }
    let line = format!("\n{recorded} {live}\n");
    sys::append_privately(&state.file(IDS_FILE))?.write_all(line.as_bytes())
}

/// Takes up the ids that earlier turns and calls have noted.
pub fn recall_ids(context: &Context<'_>, state: &StateDir) {
    let text = fs::read_to_string(state.file(IDS_FILE)).unwrap_or_default();
    for (recorded, live) in text.lines().filter_map(|line| line.split_once(' ')) {
        learn_id(context, recorded, live);
    }
}

fn learn_id(context: &Context<'_>, recorded: &str, live: &str) {
    let mut forms = vec![(recorded, live)];
    if !crate::util::uuid::is_uuid(recorded) {
        forms.extend(SHORT_HASHES.filter_map(|end| recorded.get(..end).zip(live.get(..end))));
    }
    let values = forms.into_iter().map(|(recorded, live)| MaskedValue {
        recorded: recorded.into(),
        live: live.into(),
    });
    context.live.recall_masked(values.collect());
}
