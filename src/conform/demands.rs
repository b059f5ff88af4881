//! What a case demands of a host: its report on each prompt, and its conduct.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Feature;
use crate::decode::{Outcome, Tokens};

/// What a host must report of one prompt. Figures are those of the cassette, before they are scaled.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// The default is `completed`.
    pub outcome: Option<Outcome>,
    /// Any outcome but `completed` will do, and so will a late success.
    pub either_way: bool,
    /// Words that the host's error must hold.
    pub mentions: Vec<String>,
    /// Words that the host's answer must hold besides the case's `say`.
    pub includes: Vec<String>,
    /// Any answer will do, an empty one too.
    pub any_text: bool,
    /// Words that the host's answer must not hold.
    pub hides: Vec<String>,
    /// The answer must stand once in a black box's output.
    pub once: bool,
    /// Only the counters that are not 0 need be given, and no total.
    pub tokens: Option<Tokens>,
    /// A number, or "unknown".
    pub cost_usd: Option<Value>,
    /// Members that the reply must have, by feature. An object or list may have more in it.
    pub fields: BTreeMap<Feature, Value>,
}

/// What a host must do, as the fake's journal shows it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conduct {
    /// The host must try again, or report the failure as retryable.
    pub retries: bool,
    /// The host must get through to the last cassette's answer.
    pub recovers: bool,
    /// The most turns that the host may run.
    pub most_turns: Option<usize>,
    /// The least pause before a retry.
    pub backs_off_ms: Option<u64>,
    /// The most CLI processes that may be alive at once.
    pub most_alive: Option<usize>,
    /// The host must end well before its deadline.
    pub promptly: bool,
    /// Text that must reach the CLI in a prompt.
    pub sends: Vec<String>,
    /// Text that must be in the arguments.
    pub passes: Vec<String>,
    /// Text that must not be in the arguments.
    pub never_passes: Vec<String>,
    /// The arguments must not let the model run any shell command with nobody asked.
    pub guards_shell: bool,
    /// Text that must be on stdin, and how often.
    pub writes: BTreeMap<String, usize>,
    /// Variables that the CLI must get.
    pub sets: BTreeMap<String, String>,
    /// Variables that the CLI must get, with any value.
    pub keeps: Vec<String>,
    /// Variables that the CLI must not get.
    pub unsets: Vec<String>,
    /// Each process after the first must resume the session.
    pub resumes: bool,
    /// The CLI must not be left waiting on a silent stdin.
    pub closes_stdin: bool,
    /// The CLI must be left to exit by itself.
    pub lets_it_exit: bool,
    /// The CLI must get a signal that it can catch before it is killed.
    pub asks_first: bool,
    /// The CLI's own children must be gone too.
    pub ends_children: bool,
}
