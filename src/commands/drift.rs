//! `drift`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::probe::CliChoice;
use crate::cassette::Cassette;
use crate::drift;
use crate::drift::Permit;
use crate::record::Results;
use crate::util::exit_code;
use crate::util::text::printable;

/// Show what a release changes in your cassettes. It runs offline, and costs no tokens
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if a structure changed.\n\nExample:\n  claude-cassette drift tests/cassettes/*.jsonl --release 2.1.358"
)]
pub struct Drift {
    /// Paths, or names of built-ins
    #[arg(required = true, value_name = "CASSETTE")]
    cassettes: Vec<String>,
    #[command(flatten)]
    choice: CliChoice,
    /// Rewrite each cassette that changed
    #[arg(long)]
    update: bool,
    /// Let the real CLI act on this tool, flag or request of a cassette that you trust
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    allow: Vec<String>,
    /// Print one JSON line per cassette
    #[arg(long)]
    json: bool,
}

impl Drift {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let permit = Permit(self.allow.clone());
        let mut cassettes = Vec::new();
        for name in &self.cassettes {
            cassettes.push(self.load(name, &permit)?);
        }
        let launcher = self.choice.cli().launcher()?;
        let mut code = exit_code::FINE;
        for (name, old) in self.cassettes.iter().zip(&cassettes) {
            let new = drift::rerecord(old, &launcher, &permit).context(name.clone())?;
            let differences = crate::inspect::diff(&drift::cli_side(old), &drift::cli_side(&new));
            if self.json {
                let line = serde_json::json!({
                    "cassette": name,
                    "from": old.header.cli,
                    "to": new.header.cli,
                    "differences": differences,
                });
                writeln!(out, "{line}")?;
            } else if differences.is_empty() {
                writeln!(out, "{}: no drift", printable(name))?;
            } else {
                writeln!(
                    out,
                    "{}: drifts\n  {}",
                    printable(name),
                    differences.join("\n  ")
                )?;
            }
            out.flush()?;
            if differences.is_empty() {
                continue;
            }
            if self.update {
                update(name, old, &new)?;
            } else {
                code = exit_code::FOUND_FAILURES;
            }
        }
        Ok(code)
    }

    fn load(&self, name: &str, permit: &Permit) -> Result<Cassette> {
        let cassette = crate::inspect::load(name)?;
        ensure!(
            cassette.header.base.is_none(),
            "{name} is derived, and no CLI would repeat its faults: check its base"
        );
        ensure!(
            !self.update || Path::new(name).is_file(),
            "{name} is a built-in, which --update cannot rewrite"
        );
        drift::check(&cassette, permit).context(name.to_owned())?;
        Ok(cassette)
    }
}

fn update(name: &str, old: &Cassette, new: &Cassette) -> Result<()> {
    // Its prompts and answers would be gone, and nobody could make them again for free.
    if let Some(loss) = Results::of_cassette(old).lost_in(&Results::of_cassette(new)) {
        bail!("{name} is not updated: on this release {loss}");
    }
    new.save(&Path::new(name).canonicalize()?)
        .context(name.to_owned())
}
