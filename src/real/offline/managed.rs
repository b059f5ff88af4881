//! An administrator's settings. They outrank all others, so an offline run cannot override them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::pin::{parse_settings, redirects};
use crate::sys;

const FOLDERS: [&str; 3] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    r"C:\Program Files\ClaudeCode",
];

/// Fails if this machine's managed settings choose a credential or an endpoint.
pub(super) fn refuse_redirection() -> Result<()> {
    let mut sources = sys::settings_in_registry();
    for file in FOLDERS.into_iter().flat_map(files_in) {
        if let Ok(text) = fs::read_to_string(&file) {
            sources.push((file.display().to_string(), text));
        }
    }
    for (place, text) in sources {
        let Some(settings) = parse_settings(&text) else {
            continue;
        };
        let variables = settings
            .get("env")
            .and_then(|env| env.as_object())
            .into_iter()
            .flatten();
        let mut names = settings.keys().chain(variables.map(|(name, _)| name));
        if let Some(name) = names.find(|name| redirects(name)) {
            bail!("{place} sets {name}, which could take an offline run to a real API");
        }
    }
    Ok(())
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(folder);
    let mut files = vec![folder.join("managed-settings.json")];
    for entry in fs::read_dir(folder.join("managed-settings.d"))
        .into_iter()
        .flatten()
        .flatten()
    {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            files.push(entry.path());
        }
    }
    files
}
