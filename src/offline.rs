//! The surroundings in which a real CLI can neither spend money nor read the user's settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::api::{Login, Script, StandIn};
use crate::decode::{Json, entries};
use crate::environment::{API_KEYS, BASE_URL, OAUTH_TOKEN, shapes_behaviour, steers_spending};
use crate::invocation::flag_values;

/// Opens nothing anywhere.
pub const MADE_UP_KEY: &str = "sk-ant-api03-made-up-by-claude-cassette";

/// Opens nothing anywhere.
pub const MADE_UP_TOKEN: &str = "sk-ant-oat01-made-up-by-claude-cassette";

const PROJECT_SETTINGS: [(&str, &str); 2] =
    [("project", ".claude/settings.json"), ("local", ".claude/settings.local.json")];
const MANAGED_SETTINGS: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

/// The environment of an offline run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offline {
    /// The scratch HOME, which the runs of one recording share so that sessions resume.
    pub home: PathBuf,
    /// The scratch TMPDIR.
    pub temp: PathBuf,
    fixed: BTreeMap<String, String>,
}

impl Offline {
    /// Makes the scratch folders in `dir`.
    pub fn new(dir: &Path, script: &Script, api: &StandIn) -> io::Result<Self> {
        let (home, temp) = (dir.join("home"), dir.join("tmp"));
        fs::create_dir_all(&home)?;
        fs::create_dir_all(&temp)?;
        let credential = match script.login {
            Login::ApiKey => Some((API_KEYS[0], MADE_UP_KEY)),
            Login::Subscription => Some((OAUTH_TOKEN, MADE_UP_TOKEN)),
            Login::None => None,
        };
        let url = api.url();
        let guards = [
            (BASE_URL, &*url),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
        ];
        let mut fixed = script.env.clone();
        fixed.extend(
            guards.into_iter().chain(credential).map(|(name, value)| (name.into(), value.into())),
        );
        Ok(Offline { home: home.canonicalize()?, temp: temp.canonicalize()?, fixed })
    }

    /// Gives `command` its arguments and whole environment. `host_env` is what the host passed.
    ///
    /// Fails if the call brings settings that would take the CLI past the stand-in.
    pub fn prepare(
        &self,
        command: &mut Command,
        args: &[OsString],
        host_env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<()> {
        let cwd = command.get_current_dir().unwrap_or(Path::new(".")).to_owned();
        let words: Vec<String> = args.iter().map(|arg| arg.to_string_lossy().into()).collect();
        let sources = flag_values(&words, "--setting-sources").pop();
        let asked_for = |source: &str| sources.as_ref().is_some_and(|list| list.contains(source));
        let project =
            PROJECT_SETTINGS.iter().filter(|(source, _)| asked_for(source)).map(|(_, file)| *file);
        let inline = flag_values(&words, "--settings");
        for settings in project.chain(MANAGED_SETTINGS).chain(inline.iter().map(String::as_str)) {
            match fs::read_to_string(cwd.join(settings)) {
                Ok(text) => refuse_redirection(settings, &text)?,
                Err(_) => refuse_redirection("--settings", settings)?,
            }
        }
        if sources.is_none()
            && args != ["--version"]
            && PROJECT_SETTINGS.iter().any(|(_, file)| cwd.join(file).exists())
        {
            command.arg("--setting-sources=user");
        }
        // Tools and MCP servers need PATH.
        let kept = |name: &OsString| {
            name.to_str().is_some_and(|name| name == "PATH" || shapes_behaviour(name))
        };
        command
            .args(args)
            .env_clear()
            .envs([("CLAUDE_CODE_MAX_RETRIES", "0"), ("SHELL", "/bin/bash")]);
        command.envs(host_env.into_iter().filter(|(name, _)| kept(name))).envs(&self.fixed);
        command.env("HOME", &self.home).env("TMPDIR", &self.temp);
        Ok(())
    }
}

/// Fails if these settings choose a credential or an endpoint.
pub(crate) fn refuse_redirection(origin: &str, settings: &str) -> Result<()> {
    let Some(settings) = Json::parse(settings.trim_start_matches('\u{feff}')) else {
        return Ok(());
    };
    let variable =
        entries(settings.get("env")).map(|(name, _)| name).find(|name| steers_spending(name));
    match variable.or(settings.get("apiKeyHelper").map(|_| "apiKeyHelper".into())) {
        Some(key) => bail!("{origin} sets {key}, which could take this offline run to a real API"),
        None => Ok(()),
    }
}
