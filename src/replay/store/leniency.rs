//! The fields in which a live call may differ from a recorded run, because the recording does not
//! show what the host chose.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::meta::{Handshake, RunKind, RunMeta};
use crate::cassette::{Header, Source};
use crate::protocol::args::fields_of_initialize;
use crate::protocol::environment::is_compared;

/// The offline recorder gives the CLI this variable and value, unless the host has its own.
pub(crate) const RECORDER_DEFAULT: (&str, &str) = ("CLAUDE_CODE_MAX_RETRIES", "0");

/// What a live call may have in a field, besides the recorded value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leniency {
    /// No value.
    Absent,
    /// Any value.
    Present,
    /// Any value, or none.
    Anything,
}

impl Leniency {
    pub fn allows(self, has_value: bool) -> bool {
        match self {
            Leniency::Absent => !has_value,
            Leniency::Present => has_value,
            Leniency::Anything => true,
        }
    }
}

/// The lenient fields of a run of the cassette with this header.
pub(crate) fn of_run(run: &RunMeta, header: &Header) -> BTreeMap<String, Leniency> {
    let mut fields = BTreeMap::new();
    if header.source == Source::Scripted {
        for (name, value) in run.options.iter().filter(|(name, _)| is_compared(name)) {
            let leniency = match &header.script_env {
                // The script's value takes the place of the host's.
                Some(names) if names.contains(name) => Leniency::Anything,
                Some(_) if (&**name, &**value) == RECORDER_DEFAULT => Leniency::Absent,
                Some(_) => continue,
                // The cassette does not say whether the host or the script set it.
                None => Leniency::Absent,
            };
            fields.insert(name.clone(), leniency);
        }
    }
    if run.kind == RunKind::FailsAtStart {
        // A session that was not found is as good as any other, and a host may draw its id anew.
        if run.options.contains_key("resume") {
            fields.insert("resume".into(), Leniency::Present);
        }
        // The CLI may have ended before the host's `initialize` reached the recorder.
        if run.handshake == Handshake::Missing {
            fields.extend(fields_of_initialize().map(|field| (field.into(), Leniency::Anything)));
        }
    }
    fields
}
