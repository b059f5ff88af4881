//! Adds up a turn's API messages, each once, though the CLI repeats its counts on every block.

use std::collections::HashMap;
use std::mem;

use super::limits::RECENT_MESSAGES;
use super::usage::Counts;
use super::{Json, Usage};

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub total: Counts,
    /// The largest counts of each message, in two generations, so that old ones can be forgotten.
    recent: HashMap<String, Counts>,
    older: HashMap<String, Counts>,
}

impl Tally {
    pub fn count(&mut self, message_id: &str, usage: &Usage<'_>) {
        if self.recent.len() == RECENT_MESSAGES {
            self.older = mem::take(&mut self.recent);
        }
        let earlier = || self.older.get(message_id).copied().unwrap_or_default();
        let counts = self.recent.entry(message_id.to_owned()).or_insert_with(earlier);
        for ((largest, total), (_, field)) in
            counts.iter_mut().zip(&mut self.total).zip(usage.counters())
        {
            let growth = field.and_then(Json::count).unwrap_or(0).saturating_sub(*largest);
            *largest += growth;
            *total = total.saturating_add(growth);
        }
    }
}
