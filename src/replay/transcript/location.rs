//! Where the CLI keeps transcripts.

use std::path::{Path, PathBuf};

use crate::protocol::environment::CONFIG_DIR;
use crate::replay::context::Context;

/// A longer key is cut, and gets a hash.
const LONGEST_KEY: usize = 200;

/// The folder that holds one folder of transcripts for each working folder.
pub fn projects_folder(context: &Context<'_>) -> PathBuf {
    context.config_folder().join("projects")
}

/// Whether the call has a config folder at all. Without one the CLI takes the account's own.
pub fn names_a_config_folder(context: &Context<'_>) -> bool {
    context.variable(CONFIG_DIR).is_some() || context.named_home().is_some()
}

/// The name of the folder for the sessions in `cwd`, which is a real path.
pub fn project_key(cwd: &Path) -> String {
    let mut key = String::new();
    let mut hash = 0_i32;
    for unit in cwd.to_string_lossy().encode_utf16() {
        let letter = u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
        key.push(letter.map_or('-', char::from));
        hash = hash.wrapping_mul(31).wrapping_add(unit.into());
    }
    if key.len() <= LONGEST_KEY {
        return key;
    }
    format!("{}-{}", &key[..LONGEST_KEY], base36(hash.unsigned_abs()))
}

pub fn session_file(project: &Path, session_id: &str) -> PathBuf {
    project.join(format!("{session_id}.jsonl"))
}

pub fn subagent_file(session_file: &Path, agent_id: &str) -> PathBuf {
    let folder = session_file.with_extension("").join("subagents");
    folder.join(format!("agent-{agent_id}.jsonl"))
}

fn base36(number: u32) -> String {
    let mut digits = if number < 36 {
        String::new()
    } else {
        base36(number / 36)
    };
    digits.extend(char::from_digit(number % 36, 36));
    digits
}
