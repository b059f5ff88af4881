//! The spending guard: keeps a real CLI that a host starts by mistake away from the real API.

use std::path::Path;
use std::process::Command;
use std::{env, io};

use crate::api::StandIn;
use crate::environment::{API_KEYS, BASE_URL, OAUTH_TOKEN, steers_spending};
use crate::offline::{MADE_UP_KEY, MADE_UP_TOKEN};

/// For messages about a host that passed the fake by.
pub const HOW_TO_POINT_AN_SDK: &str =
    "The fake is `claude` on PATH, and its path is in CLAUDE_CASSETTE_BIN. \
The SDKs start their own bundled CLI unless they are given that path:
  Python:     ClaudeAgentOptions(cli_path=os.environ.get(\"CLAUDE_CASSETTE_BIN\"))
  TypeScript: { pathToClaudeCodeExecutable: process.env.CLAUDE_CASSETTE_BIN }";

/// A loopback API that refuses every request, and remembers that there was one.
pub struct Guard(StandIn);

impl Guard {
    /// Starts the server. It stops when this is dropped.
    pub fn start() -> io::Result<Self> {
        StandIn::refusing(&format!("claude-cassette blocked this request. {HOW_TO_POINT_AN_SDK}"))
            .map(Guard)
    }

    /// Puts `command` behind the guard. `scratch` is a folder for the real CLI's own files.
    pub fn cover(&self, command: &mut Command, scratch: &Path) {
        redirect(command, &self.0.url(), scratch);
    }

    /// What to tell the user, if anything tried to reach the API.
    pub fn complaint(&self) -> Option<String> {
        let tried = !self.0.served().is_empty();
        tried.then(|| format!("a real CLI or API client tried to reach the API, and was blocked.\n{HOW_TO_POINT_AN_SDK}"))
    }
}

/// Points `command` at `url`, with no real credential, cloud provider or stored login.
///
/// An API key that was set gets a made-up value, so that a host which checks for one still runs.
pub fn redirect(command: &mut Command, url: &str, scratch: &Path) {
    let own: Vec<_> =
        command.get_envs().filter_map(|(name, value)| value.map(|_| name.to_owned())).collect();
    for name in env::vars_os().map(|(name, _)| name).chain(own) {
        match name.to_str() {
            Some(key) if API_KEYS.contains(&key) => command.env(key, MADE_UP_KEY),
            Some(name) if steers_spending(name) => command.env_remove(name),
            _ => command,
        };
    }
    // A real CLI with no login at all would fail without a request, and so without being noticed.
    command.env(OAUTH_TOKEN, MADE_UP_TOKEN);
    // The user's own settings could name another base URL, and they outrank the environment.
    command.env(BASE_URL, url).env("CLAUDE_CONFIG_DIR", scratch.join("config"));
}
