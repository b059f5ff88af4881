//! `probe`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use semver::Version;

use crate::probe;
use crate::record::RealCli;
use crate::util::exit_code;
use crate::util::text::printable;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct CliChoice {
    /// The real CLI
    #[arg(long, value_name = "PATH")]
    claude: Option<PathBuf>,
    /// A published release to fetch through npm
    #[arg(long, value_name = "V")]
    release: Option<Version>,
}

impl CliChoice {
    pub fn is_release(&self) -> bool {
        self.release.is_some()
    }

    pub fn cli(self) -> RealCli {
        match self.release {
            Some(version) => RealCli::Release(version),
            None => RealCli::Path(self.claude.unwrap_or_default()),
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claude-cassette probe --release 2.1.100 --only api_error_status.529"
)]
pub struct Probe {
    #[command(flatten)]
    choice: CliChoice,
    /// Measure just this fact
    #[arg(long, value_name = "FACT", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Probe {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let launcher = self.choice.cli().launcher()?;
        let progress = indicatif::ProgressBar::new_spinner().with_message("probing the flags");
        progress.enable_steady_tick(std::time::Duration::from_millis(120));
        let facts = probe::measure(
            &launcher,
            &crate::versions::Groups::embedded()?.expand(&self.only),
            |known| progress.set_message(format!("probing: {known} facts so far")),
        );
        progress.finish_and_clear();
        let facts = facts?;
        ensure!(
            !facts.is_empty(),
            "there is no such fact: `claude-cassette matrix --list` names them"
        );
        if self.json {
            writeln!(out, "{}", serde_json::json!({"facts": facts}))?;
        } else {
            for (fact, value) in &facts {
                writeln!(out, "{}", printable(&format!("{fact:<46} {value}")))?;
            }
        }
        Ok(exit_code::FINE)
    }
}
