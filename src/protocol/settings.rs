//! The CLI's settings, and where they come from.

use std::path::PathBuf;

use serde_json::Value;

use super::args::Args;
use crate::decode::Json;

/// One source's settings.
#[derive(Debug, Clone, PartialEq)]
pub struct SettingsFile {
    /// Where they come from.
    pub source: Source,
    /// The folder at which a rule's `/pattern` starts.
    pub folder: PathBuf,
    /// A JSON object.
    pub value: Value,
}

/// Where settings come from, lowest precedence first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// `settings.json` in the config folder.
    User,
    /// `.claude/settings.json` in the working folder.
    Project,
    /// `.claude/settings.local.json` in the working folder or at the root of its repository.
    Local,
    /// `--settings`, or the `settings` of the host's `initialize` request.
    Flag,
}

impl Source {
    /// The name that the CLI's events use.
    pub fn name(self) -> &'static str {
        match self {
            Source::User => "userSettings",
            Source::Project => "projectSettings",
            Source::Local => "localSettings",
            Source::Flag => "flagSettings",
        }
    }
}

/// A field of `initialize` that stands for a flag. The CLI reads it only if the call announces it.
pub fn launch_field<'a>(args: &Args, initialize: Option<Json<'a>>, name: &str) -> Option<Json<'a>> {
    if !announces(args, name) {
        return None;
    }
    initialize?.get(name)
}

/// Whether the call says that its `initialize` has this field in place of the flag.
pub fn announces(args: &Args, name: &str) -> bool {
    let names = args.value("--initialize-fields").unwrap_or_default();
    names.split(',').any(|field| field == name)
}
