//! What is fixed for the whole of one call of the fake.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::store::{Manifest, ReplayOptions};
use crate::protocol::args::Args;
use crate::protocol::environment::CONFIG_DIR;
use crate::redact::{Homes, Live};
use crate::sys::{HOME_VARIABLE, TEMP_VARIABLES};
use crate::util::home::CONFIG_FOLDER;
use crate::util::path_style::PathStyle;
use crate::versions::VersionProfile;

/// The home folder of a call that has no HOME.
const DEFAULT_HOME: &str = "/home/user";

/// The SDKs set one of these to be told when the session is running and when it is idle.
const STATE_VARIABLES: [&str; 2] = [
    "CLAUDE_CODE_SDK_READS_SESSION_STATE",
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
];

const USUAL_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PATIENCE: Duration = Duration::from_secs(3600);

/// The options of the replay, and how the host started this process.
pub struct Context<'a> {
    pub manifest: &'a Manifest,
    /// Empty for a call that runs no turn.
    pub args: Args,
    /// The id of the fake's process. It is 0 where there is none, as under `show`.
    pub pid: u32,
    pub cwd: PathBuf,
    /// The git worktree that the session is in. It is also `cwd` where the fake has made it.
    pub worktree: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// What the placeholders of a cassette stand for in this call.
    pub live: Live,
    pub shells: Shells,
    has_scratch_home: bool,
}

/// The shells that the CLI finds, for its tools and for command hooks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shells {
    Unix,
    Windows {
        git_bash: Option<PathBuf>,
        powershell: PathBuf,
    },
}

impl<'a> Context<'a> {
    /// `is_scratch` says whether a HOME is the spending guard's.
    pub fn new(
        manifest: &'a Manifest,
        cwd: PathBuf,
        env: BTreeMap<String, String>,
        is_scratch: impl Fn(&Path) -> bool,
    ) -> Self {
        let home = home_in(&env);
        let has_scratch_home = is_scratch(Path::new(home));
        let homes = Homes {
            call: home.into(),
            user: manifest
                .user_home
                .as_ref()
                .map(|home| home.to_string_lossy().into()),
            is_scratch: has_scratch_home,
        };
        Context {
            manifest,
            args: Args::default(),
            pid: 0,
            live: Live::new(&cwd, &env, homes),
            cwd,
            env,
            worktree: None,
            shells: Shells::Unix,
            has_scratch_home,
        }
    }

    /// The same call, as if it had been started in `cwd` with these variables.
    pub fn restarted(&self, cwd: PathBuf, env: BTreeMap<String, String>) -> Self {
        let mut context = Context::new(self.manifest, cwd, env, |_| self.has_scratch_home);
        context.pid = self.pid;
        context.shells = self.shells.clone();
        context.args = self.args.clone();
        context.args.anchor_files(&self.cwd);
        context
    }

    /// The folder that events and transcripts name as the session's.
    pub fn session_folder(&self) -> &Path {
        self.worktree.as_ref().unwrap_or(&self.cwd)
    }

    pub fn path_style(&self) -> PathStyle {
        PathStyle::of(&self.cwd)
    }

    pub fn options(&self) -> &'a ReplayOptions {
        &self.manifest.options
    }

    pub fn profile(&self) -> &'a VersionProfile {
        &self.manifest.profile
    }

    /// A variable's value. The CLI takes an empty one for none.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.env.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    /// The home folder, if the call has the variable for it. Windows does not read HOME.
    pub fn named_home(&self) -> Option<&str> {
        self.variable(HOME_VARIABLE)
    }

    pub fn temp_folder(&self) -> Option<&str> {
        TEMP_VARIABLES.iter().find_map(|name| self.variable(name))
    }

    pub fn home(&self) -> &str {
        home_in(&self.env)
    }

    /// The folder of the CLI's settings, login and transcripts.
    pub fn config_folder(&self) -> PathBuf {
        match self.variable(CONFIG_DIR) {
            Some(folder) => self.cwd.join(folder),
            None => self.cwd.join(self.home()).join(CONFIG_FOLDER),
        }
    }

    /// Whether the host gets `session_state_changed` events.
    pub fn wants_states(&self) -> bool {
        let is_set = |name: &&str| self.variable(name).is_some();
        self.args.format().is_stream() && STATE_VARIABLES.iter().any(is_set)
    }

    /// How long to wait for what the recorded host sent after `recorded_ms`.
    pub fn patience(&self, recorded_ms: u64) -> Duration {
        if let Some(seconds) = self.options().patience {
            return Duration::from_secs_f64(seconds);
        }
        Duration::from_millis(recorded_ms.saturating_mul(2)).clamp(USUAL_PATIENCE, LONGEST_PATIENCE)
    }

    /// The same for a prompt. A shim waits for one without a limit, as the real CLI does.
    pub fn patience_for_prompt(&self, recorded_ms: u64) -> Option<Duration> {
        if self.options().internal.await_prompts {
            return None;
        }
        Some(self.patience(recorded_ms))
    }
}

fn home_in(env: &BTreeMap<String, String>) -> &str {
    match env.get(HOME_VARIABLE) {
        Some(home) if !home.is_empty() => home,
        _ => DEFAULT_HOME,
    }
}
