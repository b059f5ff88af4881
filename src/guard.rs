//! The spending guard: keeps a real CLI that a host starts by mistake away from the real API.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::environment::{API_KEYS, BASE_URL, OAUTH_TOKEN, steers_spending};
use crate::offline::{MADE_UP_KEY, MADE_UP_TOKEN};

/// Points `command` at `url`, with no real credential, cloud provider or stored login.
///
/// A credential that was set gets a made-up value, so that a host which checks for one still runs.
pub fn redirect(command: &mut Command, url: &str, scratch: &Path) {
    for (name, _) in env::vars_os() {
        match name.to_str() {
            Some(key) if API_KEYS.contains(&key) => command.env(key, MADE_UP_KEY),
            Some(OAUTH_TOKEN) => command.env(OAUTH_TOKEN, MADE_UP_TOKEN),
            Some(name) if steers_spending(name) => command.env_remove(name),
            _ => command,
        };
    }
    // The user's own settings could name another base URL, and they outrank the environment.
    command.env(BASE_URL, url).env("CLAUDE_CONFIG_DIR", scratch.join("config"));
}
