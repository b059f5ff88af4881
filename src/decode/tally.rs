//! Adds up a turn's API messages, each once, though the CLI repeats its counts on every block.

use std::collections::HashMap;
use std::mem;

use super::limits::RECENT_MESSAGES;
use super::usage::Counts;
use super::{Json, Usage};

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub total: Counts,
    /// The part of `total` that is not from subagents.
    pub main_thread: Counts,
    /// The largest counts of each message, in two generations, so that old ones can be forgotten.
    recent: HashMap<String, Counts>,
    older: HashMap<String, Counts>,
}

/// Who asked for a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Thread {
    Main,
    Subagent,
}

impl Tally {
    pub(super) fn count(&mut self, message_id: &str, usage: &Usage<'_>, thread: Thread) {
        if self.recent.len() == RECENT_MESSAGES {
            self.older = mem::take(&mut self.recent);
        }
        let earlier = || self.older.get(message_id).copied().unwrap_or_default();
        let counts = self
            .recent
            .entry(message_id.to_owned())
            .or_insert_with(earlier);
        for (i, (_, field)) in usage.counters().into_iter().enumerate() {
            let growth = field
                .and_then(Json::count)
                .unwrap_or(0)
                .saturating_sub(counts[i]);
            counts[i] += growth;
            self.total[i] = self.total[i].saturating_add(growth);
            if thread == Thread::Main {
                self.main_thread[i] = self.main_thread[i].saturating_add(growth);
            }
        }
    }
}
