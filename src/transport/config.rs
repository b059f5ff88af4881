//! What holds for every turn of a transport.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::subscription;
use crate::protocol::environment::BIN_VARIABLE;
use crate::sys;

/// The CLI, its environment, and the limits.
#[derive(Debug, Clone)]
pub struct Config {
    /// The default is `claude` on PATH. On Windows, npm's `claude.cmd` is followed to what it starts.
    pub program: PathBuf,
    /// Added to this process's environment.
    pub env: Vec<(OsString, OsString)>,
    /// Bill only the subscription. Variables that choose a key or a cloud provider are removed. If
    /// settings or a stored login still choose one, the turn fails as `auth` and no prompt is sent.
    pub subscription: bool,
    /// Facts of the version matrix that the CLI must have. The default is the default contract.
    pub requires: Vec<String>,
    /// How many CLI processes may be alive at once. The default is 8. The short calls of the
    /// preflight count as part of the turn that they precede.
    pub concurrency: usize,
    /// The limit for one turn with its retries, from when it gets its slot. The default is 30 minutes.
    pub total_timeout: Duration,
    /// The limit without progress. A running tool, a subagent, a compaction and a pending
    /// permission all count as progress. The default is 5 minutes.
    pub idle_timeout: Duration,
    /// How long the CLI gets at each step of ending: after EOF, an interrupt or SIGTERM. The default is 5 s.
    pub grace: Duration,
    /// How often a 429, 529 or 5xx is tried again. The default is 3.
    pub retries: u32,
    /// The pause before the first retry. It doubles each time, with jitter. The default is 2 s.
    pub backoff: Duration,
    /// Makes a struct literal end in `..Default::default()`, so that a new field breaks no caller.
    #[doc(hidden)]
    pub _non_exhaustive: (),
}

impl Default for Config {
    fn default() -> Self {
        Config {
            program: "claude".into(),
            env: Vec::new(),
            subscription: false,
            requires: vec!["default".into()],
            concurrency: 8,
            total_timeout: Duration::from_secs(30 * 60),
            idle_timeout: Duration::from_secs(5 * 60),
            grace: Duration::from_secs(5),
            retries: 3,
            backoff: Duration::from_secs(2),
            _non_exhaustive: (),
        }
    }
}

impl Config {
    /// The default, but with the program that `CLAUDE_CASSETTE_BIN` names, if that is set.
    pub fn from_env() -> Self {
        let mut config = Config::default();
        if let Some(program) = std::env::var_os(BIN_VARIABLE) {
            config.program = program.into();
        }
        config
    }

    pub(super) fn command(&self) -> Command {
        let mut added = self.env.iter();
        let own_path = added.rfind(|(name, _)| sys::variable_name(name.clone()) == "PATH");
        let own_path = own_path.map(|(_, value)| value.as_os_str());
        let mut command = sys::program_command(self.program.as_os_str(), own_path);
        // Some releases refuse to start inside another session.
        command
            .envs(self.env.iter().cloned())
            .env_remove("CLAUDECODE");
        if self.subscription {
            subscription::remove_other_payers(&mut command, &self.env);
        }
        command
    }
}
