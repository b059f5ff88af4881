//! `record` and `fetch`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use semver::Version;

use super::tell;
use crate::cassette::Mask;
use crate::protocol::script::Script;
use crate::real::download;
use crate::record::{RealCli, Recording};
use crate::sys;
use crate::util::exit_code;

const LIVE_WARNING: &str = "recording live: the real CLI runs on your own login and environment, \
and its turns are billed as usual";

#[derive(clap::Args)]
pub struct Source {
    /// The cassette to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The real CLI [default: `claude` on PATH, or with --script the pinned release]
    #[arg(long, value_name = "PATH", conflicts_with = "release")]
    claude: Option<PathBuf>,
    /// A published release to fetch through npm
    #[arg(long, value_name = "V")]
    release: Option<Version>,
    /// Run offline against the mock API. Without this, the CLI uses your login
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Text that may differ when the cassette is replayed. The cassette keeps it
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    mask: Vec<Mask>,
    /// Also save what each turn changes in its working folder: files and commits
    #[arg(long)]
    effects: bool,
}

impl Source {
    pub fn recording(self) -> Result<Recording> {
        let script = self.script.as_deref().map(Script::load).transpose()?;
        let cli = match (self.claude, self.release) {
            (Some(path), _) => RealCli::Path(path),
            (None, Some(version)) => RealCli::Release(version),
            (None, None) => RealCli::default_for(script.as_ref())
                .context("there is no `claude` on PATH: give --claude or --release")?,
        };
        Ok(Recording {
            output: self.output,
            cli,
            script,
            masks: self.mask,
            effects: self.effects,
            keeps_failures_apart: false,
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude-cassette record -o summary.jsonl -- python app.py
  claude-cassette record -o busy.jsonl --release 2.1.358 --script busy.toml -- python app.py")]
pub struct Record {
    #[command(flatten)]
    source: Source,
    /// The host and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Record {
    pub fn run(self) -> Result<u8> {
        let recording = self.source.recording()?;
        if recording.script.is_none() {
            tell(LIVE_WARNING);
        }
        let (exit, report) = recording.run(&sys::this_program()?, &self.command)?;
        for note in report.notes() {
            tell(&note);
        }
        let Some(failure) = report.failure() else {
            return Ok(exit.shell_code());
        };
        tell(&failure);
        Ok(if exit.shell_code() == 0 {
            exit_code::UNMATCHED
        } else {
            exit.shell_code()
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette fetch 2.1.358 2.0.0")]
pub struct Fetch {
    /// The releases
    #[arg(required = true, value_name = "V")]
    releases: Vec<Version>,
}

impl Fetch {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        for version in &self.releases {
            let program = download::fetch(version)?.pop().unwrap_or_default();
            writeln!(out, "{}", program.display())?;
        }
        Ok(exit_code::FINE)
    }
}
