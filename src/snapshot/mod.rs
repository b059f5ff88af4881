//! What a host sent to the CLI, as a text that is the same in every run and on every machine.
//!
//! `replay --snapshot`, the test helpers and `diff` all show a call through this module.
//! `docs/snapshots.md` lists what counts and what does not.

mod call;
mod compare;
mod file;
mod outline;
mod replies;
mod stable;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use compare::changed_lines;
pub use file::SnapshotFile;
pub use stable::Surroundings;
use stable::{with_numbered_ids, without_ids};

use crate::protocol::args::turn_call;
use crate::replay::journal::Call;

/// The first line of every snapshot.
const TITLE: &str = "# claude-cassette snapshot";

/// Calls as text.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// Its lines, each with an LF.
    pub text: String,
    /// The positions of the masks that matched something.
    pub used_masks: BTreeSet<usize>,
}

/// The snapshot of these calls, which are in the order in which they started.
///
/// Calls that a host makes at once need not overlap, so the clock cannot tell them from calls in a
/// row. Only the calls of one session keep their order. The sessions are sorted by their text.
pub fn render(calls: &[Call], surroundings: &Surroundings) -> Snapshot {
    let resumed: HashSet<String> = calls.iter().filter_map(resumed_session).collect();
    let mut sessions: Vec<String> = Vec::new();
    let mut position_of_session = HashMap::new();
    let mut used_masks = BTreeSet::new();
    for call in calls {
        let rendered = call::render(call, surroundings);
        used_masks.extend(rendered.used_masks);
        let mut text = format!("\ncall\n{}", rendered.text);
        let mut position = sessions.len();
        if let Some(id) = &call.session {
            position = *position_of_session.entry(id).or_insert(position);
            // It shows which call another one resumes.
            if resumed.contains(id) && !text.contains(id) {
                text += &format!("  session from the CLI: {id}\n");
            }
        }
        match sessions.get_mut(position) {
            Some(session) => *session += &text,
            None => sessions.push(text),
        }
    }
    sessions.sort_by_cached_key(|text| without_ids(text));
    Snapshot {
        text: format!("{TITLE}\n{}", with_numbered_ids(&sessions.concat())),
        used_masks,
    }
}

fn resumed_session(call: &Call) -> Option<String> {
    turn_call(&call.argv)?.value("--resume").map(Into::into)
}

/// The lines of one call, without a heading.
pub fn render_call(call: &Call, surroundings: &Surroundings) -> String {
    with_numbered_ids(&call::render(call, surroundings).text)
}
