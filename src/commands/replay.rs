//! `replay`, `shim` and `verify`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::tell;
use crate::cassette::Mask;
use crate::fault::Fault;
use crate::harness::launch;
use crate::protocol::Auth;
use crate::protocol::script::Script;
use crate::record::{Engine, EngineChoice, Play, RealCli};
use crate::replay::compile::CassetteInput;
use crate::replay::install;
use crate::replay::store::ReplayOptions;
use crate::replay::verify::was_shown_here;
use crate::snapshot::SnapshotFile;
use crate::sys;
use crate::util::exit_code;
use crate::util::text::counted;

#[derive(clap::Args)]
pub struct Cassettes {
    /// Cassettes, .toml scripts or names of built-ins, played in order [default: hello, for any number of calls]
    #[arg(value_name = "CASSETTE")]
    cassettes: Vec<String>,
    /// Inject this fault into every run. `list` shows the faults
    #[arg(long = "fault", value_name = "NAME[=VALUE]")]
    faults: Vec<Fault>,
    /// Behave like this CLI version: its version line, flags, refusals and measured differences
    #[arg(long, value_name = "V")]
    as_version: Option<semver::Version>,
    /// When every run that matches a call is used up, replay the last of them again
    #[arg(long)]
    repeat: bool,
    /// Keep the recorded pauses, X times as fast [default: no pauses]
    #[arg(long, value_name = "X", value_parser = positive)]
    speed: Option<f64>,
    /// Ignore this when matching calls: `prompt`, `replies`, `effects`, `hooks`, `mcp-command`, `env`, or the name of a flag or a variable
    #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
    ignore: Vec<String>,
    /// Text that may differ from the recording. The live value takes its place in the answer
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    mask: Vec<Mask>,
    /// Make the recorded changes to files and commits, and run the project's hooks
    #[arg(long)]
    effects: bool,
    /// The answer of every turn that completes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    say: Option<String>,
    /// The structured output of a call with --json-schema, and the answer of any other
    #[arg(long, value_name = "JSON", value_parser = compact_json)]
    structured: Option<String>,
    /// Start or dial the call's MCP servers, and make the recorded calls against them
    #[arg(long)]
    live_mcp: bool,
    /// The kind of login to report [default: the one in the call's variables and settings, else subscription]
    #[arg(long, value_enum)]
    auth: Option<Auth>,
    /// Timeout for what the host should send next [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    patience: Option<f64>,
}

pub(super) fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| ReplayOptions::NUMBER_RANGE.contains(number))
        .ok_or("it must be a number from 0.001 to 1000000")
}

pub(super) fn compact_json(text: &str) -> Result<String> {
    let json: crate::decode::Json<'_> = serde_json::from_str(text)
        .map_err(|error| anyhow!(r#"it must be JSON text, such as '{{"a":1}}': {error}"#))?;
    Ok(json.to_owned().get().to_owned())
}

impl Cassettes {
    /// The names, and the options.
    fn into_parts(self) -> (Vec<String>, ReplayOptions) {
        let options = ReplayOptions {
            faults: self.faults,
            repeat: self.repeat,
            speed: self.speed,
            ignore: self.ignore,
            mask: self.mask,
            effects: self.effects,
            say: self.say,
            structured: self.structured,
            live_mcp: self.live_mcp,
            auth: self.auth,
            patience: self.patience,
            as_version: self.as_version,
            ..ReplayOptions::default()
        };
        (self.cassettes, options)
    }
}

// What a test plays, and whether on the fake or on the real CLI.
#[derive(clap::Args)]
pub struct Test {
    #[command(flatten)]
    cassettes: Cassettes,
    /// Run the script on the real CLI, offline, saving nothing. CLAUDE_CASSETTE_REAL=V does this for every script
    #[arg(long)]
    real: bool,
    /// With --real: the CLI at this path
    #[arg(
        long,
        value_name = "PATH",
        requires = "real",
        conflicts_with = "release"
    )]
    claude: Option<PathBuf>,
    /// With --real: a published release to fetch through npm [default: CLAUDE_CASSETTE_REAL, or the pinned release]
    #[arg(long, value_name = "V", requires = "real")]
    release: Option<semver::Version>,
    /// Stay on the fake, whatever CLAUDE_CASSETTE_REAL says
    #[arg(long, conflicts_with_all = ["real", "claude", "release"])]
    fake: bool,
}

impl Test {
    /// Sets up the `claude` in a temporary folder.
    pub(super) fn start(self, inline: Option<Script>) -> Result<Engine> {
        let choice = if self.real {
            let release = self.release.map(RealCli::Release);
            EngineChoice::Real(self.claude.map(RealCli::Path).or(release))
        } else if self.fake {
            EngineChoice::Fake
        } else {
            EngineChoice::ByVariable
        };
        let (names, options) = self.cassettes.into_parts();
        let play = Play {
            names,
            inline,
            options,
            choice,
        };
        play.start()
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 125 if a call matched no recording, a run was not played, every call was refused, an option did nothing or the snapshot differs, and otherwise as the command did.

Examples:
  claude-cassette replay api/overloaded hello -- python app.py
  claude-cassette replay --say 'Paris' -- claude -p 'The capital of France?'
  claude-cassette replay summary.jsonl --fault cut -- npm test
  claude-cassette replay --snapshot tests/app.snap -- python app.py
  claude-cassette replay edit.toml --real -- python app.py"
)]
pub struct Replay {
    #[command(flatten)]
    test: Test,
    /// Compare what the host sent with this file
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// Write the snapshot, if the run passes verification
    #[arg(long, requires = "snapshot")]
    update_snapshot: bool,
    /// The host and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Replay {
    pub fn run(self) -> Result<u8> {
        let file = match &self.snapshot {
            Some(path) if self.update_snapshot => Some(SnapshotFile::to_update(path)?),
            Some(path) => Some(SnapshotFile::to_compare(path)?),
            None => None,
        };
        let engine = self.test.start(None)?;
        let mut host = launch::host_command(&self.command)?;
        engine.cover(&mut host)?;
        let ended = launch::run_host(sys::die_with_parent(&mut host))?;
        let snapshot = match file {
            Some(file) => Some((file, engine.snapshot()?)),
            None => None,
        };
        let mut problems = engine.verify()?.messages();
        for problem in &mut problems {
            if was_shown_here(engine.dir(), problem) {
                *problem = "a call could not be served, for the reason above".into();
            }
        }
        if let Some((file, sent)) = snapshot
            && problems.is_empty()
        {
            if !self.update_snapshot {
                problems.extend(file.mismatch(&sent));
            } else if ended.interrupted {
                problems.push("the run was interrupted, so its snapshot is not written".into());
            } else if file.update(&sent)? {
                tell(&format!("wrote the snapshot {}", file.path.display()));
            }
        }
        if !problems.is_empty() {
            tell_problems(&problems);
            return Ok(exit_code::UNMATCHED);
        }
        Ok(ended.exit.shell_code())
    }
}

/// Prints each problem once.
fn tell_problems(problems: &[String]) {
    let mut seen = std::collections::HashSet::new();
    for problem in problems {
        if seen.insert(problem) {
            tell(&format!("verification failed: {problem}"));
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claude-cassette shim /tmp/fake hello --repeat && PATH=/tmp/fake:$PATH npm run dev\n\n\
                  In PowerShell:\n  claude-cassette shim fake hello --repeat; $env:PATH = \"$PWD\\fake;$env:PATH\"; npm run dev"
)]
pub struct Shim {
    /// The folder. An earlier shim in it is replaced
    dir: PathBuf,
    #[command(flatten)]
    cassettes: Cassettes,
}

impl Shim {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        ensure!(
            !self.dir.is_file(),
            "{} is a file: the shim's folder comes first, and then the cassettes",
            self.dir.display()
        );
        let (names, mut options) = self.cassettes.into_parts();
        let inputs = CassetteInput::named(&names, &mut options)?;
        // An IDE or a dev server may start the CLI long before it has a prompt.
        options.internal.await_prompts = options.patience.is_none();
        let shim = install::build(&self.dir, inputs, options, &sys::this_program()?)?;
        writeln!(out, "{}", shim.display())?;
        Ok(exit_code::FINE)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette verify /tmp/fake --json | jq '.calls[].argv'")]
pub struct Verify {
    /// The shim's folder
    dir: PathBuf,
    /// Print the problems and the journal of every call
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let report = crate::replay::verify::verify(&self.dir)?;
        let code = if report.problems.is_empty() {
            exit_code::FINE
        } else {
            exit_code::UNMATCHED
        };
        if self.json {
            let json = serde_json::to_string(&report.in_full(&self.dir)?)?;
            writeln!(out, "{json}")?;
        } else if report.problems.is_empty() {
            writeln!(out, "ok, {}", counted(report.calls, "call"))?;
        } else {
            tell_problems(&report.messages());
        }
        Ok(code)
    }
}
