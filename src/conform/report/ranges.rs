//! The ranges of releases in a report of `conform --as-version all`.

use std::collections::BTreeSet;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::Status;

/// Consecutive releases on which the host does the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReleaseRange {
    /// The first.
    pub from: Version,
    /// The last.
    pub to: Version,
    /// How the host does on them.
    pub support: Support,
    /// Why a plain turn does not work on the last of them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cases that fail on them, but not on every release.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failing: BTreeSet<String>,
}

/// How a host does on a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    /// No case fails that passes on another release.
    Works,
    /// The host turns it away, as for a minimum version.
    RefusedByHost,
    /// The release does not take the host's call.
    RefusedByCli,
    /// A plain turn fails, or a case that passes on another release.
    Fails,
}

impl ReleaseRange {
    /// Such as "2.1.8 to 2.1.100".
    pub(super) fn span(&self) -> String {
        if self.from == self.to {
            return self.from.to_string();
        }
        format!("{} to {}", self.from, self.to)
    }

    /// The status in whose colour it is shown.
    pub(super) fn status(&self) -> Status {
        match self.support {
            Support::Works => Status::Pass,
            Support::RefusedByHost | Support::RefusedByCli => Status::Skip,
            Support::Fails => Status::Fail,
        }
    }

    pub(super) fn description(&self) -> String {
        let reason = &self.reason;
        match self.support {
            Support::Works => "works".into(),
            Support::RefusedByHost => format!("the host refuses it: {reason}"),
            Support::RefusedByCli => format!("it refuses the host's call: {reason}"),
            Support::Fails if self.failing.is_empty() => format!("a plain turn fails: {reason}"),
            Support::Fails => {
                let ids: Vec<_> = self.failing.iter().map(String::as_str).collect();
                format!("fails {}", ids.join(", "))
            }
        }
    }
}

/// The ranges of two shards as one list. Each shard covers all releases, with its own cases.
pub fn joined_ranges(ours: &[ReleaseRange], theirs: &[ReleaseRange]) -> Vec<ReleaseRange> {
    if ours.is_empty() || theirs.is_empty() {
        return [ours, theirs].concat();
    }
    let mut joined = Vec::new();
    for one in ours {
        for other in theirs {
            let mut overlap = one.clone();
            overlap.from = overlap.from.max(other.from.clone());
            overlap.to = overlap.to.min(other.to.clone());
            if !other.failing.is_empty() {
                overlap.support = Support::Fails;
                overlap.failing.extend(other.failing.iter().cloned());
            }
            if overlap.from <= overlap.to {
                joined.push(overlap);
            }
        }
    }
    joined
}
