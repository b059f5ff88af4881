//! Follows the sessions of one cassette, so that a run knows which one it resumes.

use std::collections::HashMap;

use crate::replay::store::{RunKind, RunMeta};

/// The sessions of the runs that have ended.
#[derive(Default)]
pub(super) struct Sessions {
    /// The last totals of each. The empty id stands for the latest, which `--continue` takes.
    totals: HashMap<String, Option<String>>,
    /// The id of the latest that `--name` gave each title, which is in lower case.
    titled: HashMap<String, String>,
    /// The [`RunMeta::session_name`] of each.
    names: HashMap<String, String>,
    /// The latest session that each call began, by a hash of the call.
    openings: HashMap<u64, Opening>,
}

struct Opening {
    name: String,
    /// The last run that had started when the call ended.
    overlaps_up_to: u32,
}

impl Sessions {
    /// Fills in what the run knows of the session that it resumes.
    pub fn describe_resumed(&self, run: &mut RunMeta) {
        let Some(resumed) = &run.resumes else {
            return;
        };
        run.resumes_outside = !self.totals.contains_key(resumed);
        // Where `resumed` is a title, the run's own id is the session's, unless the run forks it.
        let of_title = self.titled.get(&resumed.trim().to_lowercase());
        let ids = [Some(resumed), run.session_id.as_ref(), of_title];
        let totals = ids.into_iter().flatten().find_map(|id| self.totals.get(id));
        run.resumed_totals = totals.cloned().flatten();
        if let Some(value) = run.options.get_mut("resume") {
            value.clone_from(self.names.get(resumed).unwrap_or(resumed));
        }
    }

    /// Takes a run that has ended, and returns the name of its session.
    ///
    /// Equal calls that ran at the same time get one name, because a replay may hand them each
    /// other's run. `call` is a hash of the options and the first prompt.
    pub fn add(
        &mut self,
        run: &RunMeta,
        totals: Option<String>,
        call: u64,
        last_started: u32,
    ) -> Option<String> {
        if run.kind != RunKind::FailsAtStart {
            let mut id = run.session_id.clone().unwrap_or_default();
            for (left_at, next) in &run.resets {
                self.totals.insert(id, left_at.clone());
                id = next.clone();
            }
            self.totals.insert(id, totals.clone());
            self.totals.insert(String::new(), totals);
        }
        let id = run.session_id.as_ref()?;
        if let Some(title) = run.options.get("name") {
            self.titled.insert(title.trim().to_lowercase(), id.clone());
        }
        if let Some(name) = self.names.get(id) {
            return Some(name.clone());
        }
        let name = match self.openings.get(&call) {
            Some(twin) if run.number <= twin.overlaps_up_to => twin.name.clone(),
            _ => id.clone(),
        };
        self.openings.insert(
            call,
            Opening {
                name: name.clone(),
                overlaps_up_to: last_started,
            },
        );
        self.names.insert(id.clone(), name.clone());
        Some(name)
    }
}
