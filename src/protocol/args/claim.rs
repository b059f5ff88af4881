//! A spare: a process that is started with `--await-claim`, before its session's folder and options
//! are known. The host's `claim_session` request brings them.

use std::path::Path;

use super::Args;
use crate::decode::{Json, items};

const FLAG: &str = "--await-claim";

/// The texts of a claim, and the flags that they stand for.
const TEXTS: [(&str, &str); 3] = [
    ("append_system_prompt", "--append-system-prompt"),
    ("permission_mode", "--permission-mode"),
    ("title", "--name"),
];

/// The flags whose value is JSON, or else a file that the CLI reads at its start.
const JSON_OR_FILE: [&str; 3] = ["--agents", "--mcp-config", "--settings"];

impl Args {
    /// Whether this is a spare that has not been claimed.
    pub fn awaits_claim(&self) -> bool {
        self.has(FLAG)
    }

    /// The arguments that would have started the session which this claim asks for.
    pub fn claimed(&self, claim: Json<'_>) -> Args {
        let mut args = self.clone();
        args.flags.retain(|(flag, _)| flag != FLAG);
        let mut add = |flag: &str, value: &str| args.flags.push((flag.into(), Some(value.into())));
        for (field, flag) in TEXTS {
            if let Some(text) = claim.text_at(field) {
                add(flag, &text);
            }
        }
        for folder in items(claim.get("additional_directories")).filter_map(Json::text) {
            add("--add-dir", &folder);
        }
        if let Some(agents) = claim.get("agents").filter(|agents| !agents.is_null()) {
            add("--agents", agents.raw());
        }
        args
    }

    /// Makes the names of the files that are read at the start absolute, before the process leaves `cwd`.
    pub fn anchor_files(&mut self, cwd: &Path) {
        for (flag, value) in &mut self.flags {
            if let Some(value) = value
                && JSON_OR_FILE.contains(&flag.as_str())
                && !value.trim_start().starts_with('{')
            {
                *value = cwd.join(&*value).to_string_lossy().into();
            }
        }
    }
}

/// The message with which the CLI refuses to be a spare.
pub(super) fn refusal(args: &Args, _cwd: &Path) -> Option<String> {
    if !args.awaits_claim() {
        return None;
    }
    if !args.streams_input() || !args.format().is_stream() {
        return Some("Error: --await-claim requires --print with --input-format=stream-json and --output-format=stream-json.".into());
    }
    if ["--continue", "--resume", "--fork-session"]
        .iter()
        .any(|flag| args.has(flag))
    {
        return Some(
            "Error: --await-claim cannot be combined with --continue, --resume or --fork-session."
                .into(),
        );
    }
    None
}
