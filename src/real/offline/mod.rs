//! Runs a real CLI as its host would meet it, but on the mock API and without the user's own files.
//!
//! Settings outrank the environment, and come from many places. So there are three defences:
//!
//! 1. [`Pin`] adds `--settings`, which outrank a project's, and keeps the host's own from undoing them.
//! 2. The CLI's config file names the mock API as its proxy. The pin undoes that, so it acts only
//!    where the CLI has dropped the pin, as it does with settings that are not valid.
//! 3. [`Backstop`] notices model output that the mock API did not serve.

mod backstop;
mod managed;
mod pin;
pub mod proxy;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::Result;
pub use backstop::{Backstop, Escaped};
pub use pin::Pin;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::protocol::Auth;
use crate::protocol::environment;
use crate::protocol::environment::{
    API_KEYS, BASE_URL, CONFIG_DIR, MADE_UP_TOKEN, MAX_RETRIES, OAUTH_TOKEN, steers_spending,
};
use crate::protocol::script::Script;
use crate::real::mock_api::MockApi;
use crate::sys;
use crate::util::home;
use crate::util::home::{CONFIG_FILE, CONFIG_FOLDER};

/// A dummy API key, which no real service accepts.
pub const MADE_UP_KEY: &str = "sk-ant-api03-made-up-by-claude-cassette";

const LOGIN_OF_THE_FAKE: &str = "only the fake can have this login: the real CLI runs offline with \
    `api-key`, `auth-token`, `subscription`, `oauth-token` or `signed-out`";

/// The retries that a host inherits in an offline run. The CLI reads it as 0, and its spelling
/// tells it from a 0 that the host has set.
pub const NO_RETRIES_BY_DEFAULT: &str = "00";

/// The surroundings of the offline runs of one recording.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offline {
    /// The scratch HOME. The runs share it, so that sessions resume.
    pub home: PathBuf,
    /// The scratch folder for the CLI's temporary files.
    pub temp: PathBuf,
    /// The variables that no host can change: the script's, the endpoint and the credential.
    fixed: BTreeMap<String, String>,
    /// The user's own home and config folders, in which the CLI must not run.
    users_own: Vec<PathBuf>,
}

impl Offline {
    /// Makes the scratch folders `home` and `tmp` in `dir`, unless they are there.
    ///
    /// `guard` is the address of the host's spending guard, which a stray CLI must still reach.
    pub fn new(
        dir: &Path,
        script: &Script,
        api: &MockApi,
        guard: Option<SocketAddr>,
    ) -> io::Result<Self> {
        let dir = sys::canonicalize(dir)?;
        let home = dir.join("home");
        let temp = dir.join("tmp");
        fs::create_dir_all(home.join(CONFIG_FOLDER))?;
        fs::create_dir_all(&temp)?;
        let config = json!({ "env": proxy::send_everything_to(api.address(), guard) });
        fs::write(
            home.join(CONFIG_FOLDER).join(CONFIG_FILE),
            config.to_string(),
        )?;

        let mut fixed = script.env.clone();
        fixed.insert(BASE_URL.into(), api.url());
        fixed.insert(
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC".into(),
            "1".into(),
        );
        fixed.insert("DISABLE_AUTOUPDATER".into(), "1".into());
        match script.login {
            Auth::ApiKey => fixed.insert(API_KEYS[0].into(), MADE_UP_KEY.into()),
            Auth::AuthToken => fixed.insert(API_KEYS[1].into(), MADE_UP_KEY.into()),
            Auth::Subscription | Auth::OauthToken => {
                fixed.insert(OAUTH_TOKEN.into(), MADE_UP_TOKEN.into())
            }
            Auth::SignedOut => None,
            _ => return Err(io::Error::other(LOGIN_OF_THE_FAKE)),
        };
        Ok(Offline {
            home,
            temp,
            fixed,
            users_own: users_own_folders(),
        })
    }

    /// Gives `command` its arguments and its whole environment. `host_env` is what the host passed.
    ///
    /// Returns the pin, through which each line of streamed input must go.
    pub fn prepare(
        &self,
        command: &mut Command,
        args: &[OsString],
        host_env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Pin> {
        managed::refuse_redirection()?;
        let variables = self.environment(host_env.into_iter().collect());
        let cwd = command.get_current_dir().unwrap_or(Path::new("."));
        let pin = Pin::new(&environment::as_text(variables.clone()), cwd);
        command
            .args(pin.arguments(args, &self.temp)?)
            .env_clear()
            .envs(variables);
        Ok(pin)
    }

    /// The host's variables, without those that choose who is billed.
    pub fn environment(&self, host: BTreeMap<OsString, OsString>) -> BTreeMap<OsString, OsString> {
        let with_one_spelling = |(name, value)| (sys::variable_name(name), value);
        let host: BTreeMap<_, _> = host.into_iter().map(with_one_spelling).collect();
        let folders = self.folders(&host);
        let mut variables = BTreeMap::from_iter(sys::system_variables());
        variables.insert(MAX_RETRIES.into(), "0".into());
        for name in sys::TEMP_VARIABLES.iter().chain(&["CLAUDE_CODE_TMPDIR"]) {
            variables.insert(name.into(), self.temp.clone().into());
        }
        for (name, value) in host {
            let is_the_default = name == MAX_RETRIES && value == NO_RETRIES_BY_DEFAULT;
            if !is_the_default && !steers_spending(&name.to_string_lossy()) {
                variables.insert(name, value);
            }
        }
        variables.extend(
            self.fixed
                .iter()
                .map(|(name, value)| (sys::variable_name(name.into()), value.into())),
        );
        variables.extend(
            folders
                .into_iter()
                .map(|(name, path)| (name.into(), path.into())),
        );
        variables
    }

    /// HOME and the config folder. A host that made its own looks for the transcript there.
    fn folders(&self, host: &BTreeMap<OsString, OsString>) -> Vec<(&'static str, PathBuf)> {
        let chosen = |name: &str| {
            let path = PathBuf::from(host.get(std::ffi::OsStr::new(name))?);
            let real_path = sys::canonicalize(&path).unwrap_or_else(|_| path.clone());
            let is_usable = !path.as_os_str().is_empty() && !self.users_own.contains(&real_path);
            is_usable.then_some(path)
        };
        let home = chosen(sys::HOME_VARIABLE).unwrap_or_else(|| self.home.clone());
        let mut folders = sys::home_variables(&home);
        if let Some(config) = chosen(CONFIG_DIR) {
            folders.push((CONFIG_DIR, config));
        } else if home == self.home {
            // The config file directly in HOME is the guard's, for a CLI that bypasses the recorder.
            folders.push((CONFIG_DIR, home.join(CONFIG_FOLDER)));
        }
        folders
    }
}

fn users_own_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(env::var_os(CONFIG_DIR).map(PathBuf::from));
    for home in [env::home_dir(), home::user_home()].into_iter().flatten() {
        let home = sys::canonicalize(&home).unwrap_or(home);
        folders.push(home.join(CONFIG_FOLDER));
        folders.push(home);
    }
    folders
        .into_iter()
        .map(|folder| sys::canonicalize(&folder).unwrap_or(folder))
        .collect()
}
