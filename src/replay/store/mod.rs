//! The state folder beside a shim, which holds the compiled cassettes.
//!
//! Compiling happens once, so that a call only reads a small index and its part of the tape. The
//! layout is private to one build: the shim is a link to, or a copy of, the program that wrote it.

mod history;
pub(crate) mod index;
pub(crate) mod leniency;
pub(crate) mod meta;
mod owner;
pub(crate) mod script;
pub(crate) mod tail;
pub(crate) mod tape;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use history::History;
pub(crate) use meta::{End, Handshake, RecordedAnswer, RunKind, RunMeta, StrategyKind, TurnMeta};
pub(crate) use owner::{Ownership, own};
use serde::{Deserialize, Serialize};
pub(crate) use tape::Recordings;

use crate::cassette::Mask;
use crate::fault::Fault;
use crate::protocol::Auth;
use crate::protocol::args::MCP_COMMAND;
use crate::protocol::environment::is_compared;
use crate::protocol::script::ToolUse;
use crate::versions::VersionProfile;

/// The state folder's name, inside the shim's folder.
const STATE: &str = ".claude-cassette";

/// The manifest's file has the build's stamp in its name, so that no other build finds it.
pub(crate) const MANIFEST_FILE: &str = concat!("plan-", env!("CLAUDE_CASSETTE_BUILD"));

/// The names that `--ignore` has for the host's prompts, and for its replies to the CLI's requests.
pub(crate) const PROMPT_FIELD: &str = "prompt";
pub(crate) const REPLIES_FIELD: &str = "replies";

/// The name that `--ignore` has for a cassette's changes to the working folder.
pub(crate) const EFFECTS_FIELD: &str = "effects";

const LOGIN_FILE: &str = "login";

/// The user's choices of how cassettes are replayed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReplayOptions {
    /// Injected into every run.
    pub faults: Vec<Fault>,
    /// When every run that matches a call is used up, replay the last of them again.
    pub repeat: bool,
    /// Keep the recorded pauses, divided by this. Without it there are none.
    pub speed: Option<f64>,
    /// Fields that need not match: `prompt`, `replies`, `effects`, `hooks`, `mcp-command`, `env`, or the name
    /// of a flag or a variable.
    pub ignore: Vec<String>,
    /// Text that may differ from the recording, besides what a cassette's own masks match.
    pub mask: Vec<Mask>,
    /// The answer of every turn that completes.
    pub say: Option<String>,
    /// The same, as JSON, for a call with `--json-schema`.
    pub structured: Option<String>,
    /// Connect to the call's MCP servers, and make the recorded calls.
    pub live_mcp: bool,
    /// Make the changes to the working folder that the cassettes hold.
    pub effects: bool,
    /// The login. Without it, an API key in the call's environment decides.
    pub auth: Option<Auth>,
    /// The timeout for a reply or a signal, in seconds, where not the default.
    pub patience: Option<f64>,

    /// Behave like this CLI version: its version line, flags, refusals and measured differences.
    pub as_version: Option<semver::Version>,
    /// What this crate's own commands set, and no user can.
    pub internal: InternalOptions,
}

/// The switches that `shim` and `conform` need.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InternalOptions {
    /// Wait for a prompt without a timeout, as the real CLI does.
    pub await_prompts: bool,
    /// Report this version, and change nothing else.
    pub claims_version: Option<semver::Version>,
    /// Also note in the journal what is printed, and how many other calls are alive.
    pub trace: bool,
    /// Load only the settings that a call names. The hooks and rules of the folder in which the
    /// suite happens to run are no part of the host.
    pub only_named_settings: bool,
}

impl ReplayOptions {
    /// The values that `speed` and `patience` may have.
    pub const NUMBER_RANGE: RangeInclusive<f64> = 0.001..=1e6;
}

/// All that the fake needs before it has chosen a run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub options: ReplayOptions,
    /// The version that the fake reports. It is text, because a cassette's header may hold any.
    pub version: String,
    /// Specs of flags that the recordings use and the flag table lacks.
    pub extra_flags: Vec<String>,
    /// Whether any run has faults, of which some act before the run is chosen.
    pub has_faults: bool,
    /// The recorded paths of the files and links that effects write.
    pub effect_paths: BTreeSet<String>,
    /// The `git` that makes the commits of effects. It is found before any of them could plant one.
    pub git: Option<PathBuf>,
    /// Whether any run has masks.
    pub has_masks: bool,
    /// Whether any run decides how a call starts, so that the index is needed before the first turn.
    pub has_odd_starts: bool,
    /// The longest that a recorded host took to send its first prompt.
    pub first_prompt_ms: u64,
    /// How the release of `--as-version` differs from the pinned one.
    pub profile: VersionProfile,
    /// The HOME of the process that compiled the cassettes.
    pub user_home: Option<PathBuf>,
    /// The real paths of that user's config folders, which get no transcript.
    pub user_config_folders: Vec<PathBuf>,
    /// Whether any cassette was recorded from a script.
    pub has_scripted: bool,
    /// The `login` of the first script, if there is one.
    pub script_login: Option<Auth>,
}

impl Manifest {
    /// Whether the real path `folder` is a config folder of the user who runs the test.
    pub fn is_user_config_folder(&self, folder: &Path) -> bool {
        let folder = in_lower_case(folder);
        let mut own = self.user_config_folders.iter();
        own.any(|own| in_lower_case(own) == folder)
    }

    /// The command for a hint. It must not suggest a billed recording in place of a scripted one.
    pub fn record_command(&self) -> String {
        let script = if self.has_scripted {
            " --script SCRIPT"
        } else {
            ""
        };
        let effects = if self.options.effects {
            " --effects"
        } else {
            ""
        };
        format!("`claude-cassette record -o FILE{script}{effects} -- COMMAND`")
    }
}

/// Windows and macOS ignore case, and a folder that is yet to be made has no real name to compare.
fn in_lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

impl ReplayOptions {
    pub(crate) fn ignores_prompts(&self) -> bool {
        self.ignores(PROMPT_FIELD)
    }

    pub(crate) fn ignores_replies(&self) -> bool {
        self.ignores(REPLIES_FIELD)
    }

    /// Whether `--ignore` covers a field, which may be the name of any flag or variable.
    pub(crate) fn ignores(&self, field: &str) -> bool {
        self.ignore.iter().any(|ignored| match ignored.as_str() {
            "env" => is_compared(field),
            "mcp-config" => field == ignored || field == MCP_COMMAND,
            _ => field == ignored,
        })
    }
}

/// The state folder of one shim.
#[derive(Debug, Clone)]
pub(crate) struct StateDir(pub PathBuf);

impl StateDir {
    pub fn in_folder(shim_dir: &Path) -> Self {
        StateDir(shim_dir.join(STATE))
    }

    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// The login that `auth login` or `auth logout` left.
    pub fn stored_login(&self) -> Option<Auth> {
        serde_json::from_slice(&fs::read(self.file(LOGIN_FILE)).ok()?).ok()
    }

    pub fn store_login(&self, login: Auth) -> io::Result<()> {
        fs::write(self.file(LOGIN_FILE), serde_json::to_vec(&login)?)
    }

    pub fn manifest(&self) -> io::Result<Manifest> {
        match fs::read(self.file(MANIFEST_FILE)) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && self.file("index").exists() =>
            {
                Err(io::Error::other(
                    "its state is from another build of claude-cassette",
                ))
            }
            Err(error) => Err(error),
        }
    }
}

/// Holds the [`GivenFault`]s. Only verification reads it.
pub(crate) const FAULTS_FILE: &str = "faults";

/// A fault that must have an effect in at least one of its runs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GivenFault {
    pub fault: Fault,
    /// The cassette that it belongs to, or `None` if it is for all of them.
    pub cassette: Option<String>,
    pub runs: std::ops::Range<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DeferredCall {
    pub id: String,
    pub call: ToolUse,
    /// Whether this process has resumed the call, and a hook has put it off once more.
    #[serde(skip)]
    pub was_resumed: bool,
}

/// What a session keeps from one call to the next.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    /// The working folder of the call that wrote this.
    pub cwd: PathBuf,
    /// What the recording calls the session, where a run of the user's was played in it.
    pub recorded_name: Option<String>,
    /// The title that the host gave it.
    pub title: Option<String>,
    /// Marks its masked values in the state folder, if it has any.
    pub masks_key: Option<String>,
    /// The git worktree that it was in, to which a resume goes back.
    pub worktree: Option<PathBuf>,
    pub history: History,
    /// The call of a script that a hook has put off, until the session goes on.
    pub deferred: Option<DeferredCall>,
    /// The latest running totals.
    pub totals: Option<String>,
    /// The `usage` of the model's latest message, which shows how full the context is.
    pub last_usage: Option<serde_json::Value>,
    /// The turns so far, in earlier calls too.
    pub turns: u32,
    /// Whether the fake wrote a transcript, without which the session is then deleted.
    pub has_transcript: bool,
    /// Whether a played error has said that there is no such session.
    pub is_lost: bool,
    /// Whether this call is the first that the fake has had in a session that began elsewhere.
    #[serde(skip)]
    pub is_foreign: bool,
}
