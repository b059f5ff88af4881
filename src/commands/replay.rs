//! `replay`, `shim` and `verify`.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::tell;
use crate::fault::Fault;
use crate::harness::fixture::Fixture;
use crate::harness::launch;
use crate::protocol::Auth;
use crate::replay::compile::CassetteInput;
use crate::replay::store::ReplayOptions;
use crate::sys;
use crate::util::exit_code;
use crate::util::text::counted;

#[derive(clap::Args)]
pub struct Cassettes {
    /// Paths, or names of built-ins, played in order [default: hello, for any number of calls]
    #[arg(value_name = "CASSETTE")]
    cassettes: Vec<String>,
    /// Bend every run. `list` shows the faults
    #[arg(long = "fault", value_name = "NAME[=VALUE]")]
    faults: Vec<Fault>,
    /// Be this release: its version line, flags, refusals and measured differences
    #[arg(long, value_name = "V")]
    as_version: Option<semver::Version>,
    /// Once all that match a call are played, play the last of them again
    #[arg(long)]
    repeat: bool,
    /// Keep the recorded pauses, X times as fast [default: no pauses]
    #[arg(long, value_name = "X", value_parser = positive)]
    speed: Option<f64>,
    /// Match calls without this: `prompt`, `replies`, `hooks`, `mcp-command`, `env`, or the name of a flag or a variable
    #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
    ignore: Vec<String>,
    /// The answer of every turn that completes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    say: Option<String>,
    /// The structured output, for calls with --json-schema
    #[arg(long, value_name = "JSON", value_parser = compact_json)]
    structured: Option<String>,
    /// Start or dial the call's MCP servers, and make the recorded calls against them
    #[arg(long)]
    live_mcp: bool,
    /// The login [default: api-key if the call has ANTHROPIC_API_KEY, else subscription]
    #[arg(long, value_enum)]
    auth: Option<Auth>,
    /// How long to wait for what the host should send next [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    patience: Option<f64>,
}

pub(super) fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.001..=1e6).contains(number))
        .ok_or("it must be a number from 0.001 to 1000000")
}

pub(super) fn compact_json(text: &str) -> Result<String, String> {
    let json: crate::decode::Json<'_> = serde_json::from_str(text)
        .map_err(|error| format!(r#"it must be JSON text, such as '{{"a":1}}': {error}"#))?;
    Ok(json.to_owned().get().to_owned())
}

impl Cassettes {
    pub fn into_parts(self, await_prompts: bool) -> Result<(Vec<CassetteInput>, ReplayOptions)> {
        let mut play = ReplayOptions {
            faults: self.faults,
            repeat: self.repeat,
            speed: self.speed,
            ignore: self.ignore,
            say: self.say,
            structured: self.structured,
            live_mcp: self.live_mcp,
            auth: self.auth,
            await_prompts: await_prompts && self.patience.is_none(),
            patience: self.patience,
            as_version: self.as_version,
            ..ReplayOptions::default()
        };
        Ok((CassetteInput::named(&self.cassettes, &mut play)?, play))
    }
}

/// Run a command with the fake as `claude`, then verify its calls
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 125 if a call matched no recording, a run was not played, every call was refused or an option did nothing, and otherwise as the command did.

Examples:
  claude-cassette replay api/overloaded hello -- python app.py
  claude-cassette replay --say 'Paris' -- claude -p 'The capital of France?'
  claude-cassette replay summary.jsonl --fault cut -- npm test"
)]
pub struct Replay {
    #[command(flatten)]
    cassettes: Cassettes,
    /// The host and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Replay {
    pub fn run(self) -> Result<u8> {
        let (tracks, play) = self.cassettes.into_parts(false)?;
        let (stage, mut host) = (
            Fixture::set(tracks, play)?,
            launch::host_command(&self.command)?,
        );
        stage.cover(&mut host)?;
        let ended = launch::run_host(sys::die_with_parent(&mut host))?;
        Ok(if told(&stage.verify()?.messages()) {
            exit_code::UNMATCHED
        } else {
            ended.exit.shell_code()
        })
    }
}

/// Prints the problems, each once, and says whether there were any.
fn told(problems: &[String]) -> bool {
    let mut seen = std::collections::HashSet::new();
    problems
        .iter()
        .filter(|problem| seen.insert(*problem))
        .for_each(|problem| tell(&format!("verification failed: {problem}")));
    !problems.is_empty()
}

/// Leave a working DIR/claude for an IDE, a dev server or a test fixture, and print its path
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claude-cassette shim /tmp/fake hello --repeat && PATH=/tmp/fake:$PATH npm run dev"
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
        let (tracks, play) = self.cassettes.into_parts(true)?;
        writeln!(
            out,
            "{}",
            crate::replay::install::build(&self.dir, tracks, play, &env::current_exe()?)?.display()
        )?;
        Ok(exit_code::FINE)
    }
}

/// Check the calls of a shim: none unmatched, no run unplayed, no option unused, and at least one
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
            writeln!(
                out,
                "{}",
                serde_json::to_string(&report.in_full(&self.dir)?)?
            )?;
        } else if !told(&report.messages()) {
            writeln!(out, "ok, {}", counted(report.calls, "call"))?;
        }
        Ok(code)
    }
}
