//! `drift`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::probe::CliChoice;
use super::tell;
use crate::cassette::Cassette;
use crate::drift::baseline::{self, Unrepeatable};
use crate::drift::{self, Findings, Permit};
use crate::real::download::{self, Launcher};
use crate::record::Results;
use crate::util::exit_code;
use crate::util::text::printable;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if a change can break a host: a verdict, an exit, or a lost or retyped field or event.\n\nExample:\n  claude-cassette drift tests/cassettes/*.jsonl --release 2.1.358"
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
        let may_download = self.choice.is_release();
        let launcher = self.choice.cli().launcher()?;
        let mut code = exit_code::FINE;
        for (name, old) in self.cassettes.iter().zip(&cassettes) {
            let comparison =
                compare(old, &launcher, may_download, &permit).context(name.clone())?;
            if self.json {
                print_json(name, old, &comparison, out)?;
            } else {
                print_text(name, &comparison, out)?;
            }
            out.flush()?;
            if comparison.differences.is_empty() {
                continue;
            }
            if self.update {
                update(name, old, &comparison)?;
            } else if !comparison.findings.breaking.is_empty() {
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
        ensure!(
            !self.update || !cassette.header.effects,
            "{name} has effects, which --update would lose: record it again with `record --effects`"
        );
        drift::check(&cassette, permit).context(name.to_owned())?;
        Ok(cassette)
    }
}

/// What a release makes of one cassette.
struct Comparison {
    /// The cassette as that release records it.
    new: Cassette,
    /// The lines that `diff` would print.
    differences: Vec<String>,
    findings: Findings,
    /// The numbers of the runs for which an offline run on their own release stood in.
    unrepeatable: Vec<(usize, Unrepeatable)>,
}

fn compare(
    old: &Cassette,
    launcher: &Launcher,
    may_download: bool,
    permit: &Permit,
) -> Result<Comparison> {
    let new = drift::rerecord(old, launcher, permit)?;
    let mut expected = old.clone();
    let mut unrepeatable = Vec::new();
    if baseline::is_in_doubt(old, &new)
        && let Some(repeated) = on_own_release(old, &new, may_download, permit)?
    {
        unrepeatable = baseline::replace_unrepeatable(&mut expected, repeated);
    }
    let old_output = drift::cli_side(&expected);
    let new_output = drift::cli_side(&new);
    Ok(Comparison {
        new,
        differences: crate::inspect::diff(&old_output, &new_output),
        findings: Findings::between(&old_output, &new_output),
        unrepeatable,
    })
}

/// What the release that recorded `old` makes of it offline, if that release is at hand.
fn on_own_release(
    old: &Cassette,
    new: &Cassette,
    may_download: bool,
    permit: &Permit,
) -> Result<Option<Cassette>> {
    if old.header.cli.is_some() && old.header.cli == new.header.cli {
        return Ok(Some(new.clone()));
    }
    match own_release(old, may_download) {
        Some(launcher) => drift::rerecord(old, &launcher, permit).map(Some),
        None => Ok(None),
    }
}

/// The published release that recorded `cassette`, if it is in the cache or may be fetched.
fn own_release(cassette: &Cassette, may_download: bool) -> Option<Launcher> {
    let version = cassette.header.cli.as_deref()?.parse().ok()?;
    if !may_download && !download::cached_folder(&version).ok()?.exists() {
        return None;
    }
    let fetched = download::fetch(&version);
    if let Err(error) = &fetched {
        tell(&format!(
            "the change counts as drift without a try on its own release: {error:#}"
        ));
    }
    fetched.ok()
}

fn print_json(
    name: &str,
    old: &Cassette,
    comparison: &Comparison,
    out: &mut dyn Write,
) -> Result<()> {
    let unrepeatable = comparison.unrepeatable.iter().map(|(number, _)| number);
    let line = serde_json::json!({
        "cassette": name,
        "from": old.header.cli,
        "to": comparison.new.header.cli,
        "differences": comparison.differences,
        "breaking": comparison.findings.breaking,
        "added": comparison.findings.added,
        "other": comparison.findings.other,
        "unrepeatable_runs": Vec::from_iter(unrepeatable),
    });
    Ok(writeln!(out, "{line}")?)
}

fn print_text(name: &str, comparison: &Comparison, out: &mut dyn Write) -> Result<()> {
    let findings = &comparison.findings;
    let verdict = if findings.breaking.is_empty() {
        "no drift"
    } else {
        "drifts"
    };
    writeln!(out, "{}: {verdict}", printable(name))?;
    for (heading, lines) in [
        ("can break a host", &findings.breaking),
        ("added", &findings.added),
        ("harmless, or due to the offline run", &findings.other),
    ] {
        if !lines.is_empty() {
            writeln!(out, "  {heading}:\n    {}", lines.join("\n    "))?;
        }
    }
    for (number, cause) in &comparison.unrepeatable {
        let note = format!("run {number} {cause}, so the two offline runs were compared");
        writeln!(out, "  {}", printable(&note))?;
    }
    Ok(())
}

fn update(name: &str, old: &Cassette, comparison: &Comparison) -> Result<()> {
    if let Some((number, cause)) = comparison.unrepeatable.first() {
        bail!("{name} is not updated: run {number} {cause}");
    }
    let new = &comparison.new;
    // Its prompts and answers would be gone, and nobody could make them again for free.
    if let Some(loss) = Results::of_cassette(old).lost_in(&Results::of_cassette(new)) {
        bail!("{name} is not updated: on this release {loss}");
    }
    new.save(&crate::sys::canonicalize(name)?)
        .context(name.to_owned())
}
