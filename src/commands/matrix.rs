//! `matrix`.

use std::io::Write;

use anyhow::Result;
use semver::Version;

use super::tell;
use crate::util::exit_code;
use crate::versions::{Contract, Table, render};

/// Say which releases have what a host needs, from measured data
#[derive(clap::Args)]
#[command(
    after_help = "With no facts, cassette or command line, it takes the default contract.

Examples:
  claude-cassette matrix --require=--json-schema --require api_error_status
  claude-cassette matrix --require zero_tools_fault=no --require=--tools
  claude-cassette matrix --check-floor 2.1.0 -- claude -p --effort high"
)]
pub struct Matrix {
    /// A flag, a behaviour or a group. FACT=no asks for its absence
    #[arg(long, value_name = "FACT", allow_hyphen_values = true)]
    require: Vec<String>,
    /// Require the flags of this cassette's calls
    #[arg(long, value_name = "CASSETTE")]
    cassette: Vec<String>,
    /// Show every fact
    #[arg(long, conflicts_with = "check_floor")]
    list: bool,
    /// Exit with 1 if this minimum admits a release below the floor
    #[arg(long, value_name = "V")]
    check_floor: Option<Version>,
    /// Print one JSON object
    #[arg(long, group = "format")]
    json: bool,
    /// Print a Markdown table
    #[arg(long, group = "format")]
    markdown: bool,
    /// Print an HTML grid of releases against facts
    #[arg(long, group = "format")]
    html: bool,
    /// Require the flags of this command line
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Matrix {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let mut names = self.require.clone();
        for name in &self.cassette {
            for run in crate::inspect::load(name)?.runs {
                names.extend(Contract::names_for(&run.start.argv)?);
            }
        }
        if let Some(first) = self.command.first() {
            names.extend(Contract::names_for(
                &self.command[usize::from(!first.starts_with('-') && first != "auth")..],
            )?);
        }
        if self.list {
            names.extend(
                Table::embedded(|fact| !fact.starts_with("values:"))
                    .facts
                    .into_keys(),
            );
        }
        let mut contract = Contract::new(&if names.is_empty() {
            vec!["default".into()]
        } else {
            names
        })?;
        contract.is_catalogue = self.list;
        let text = match (self.json, self.markdown, self.html) {
            (true, ..) => format!("{}\n", render::json(&contract)),
            (_, true, _) => render::markdown_table(&contract),
            (.., true) => render::html(&contract),
            _ => render::table(&contract),
        };
        write!(out, "{text}").and_then(|()| out.flush())?;
        Ok(self
            .check_floor
            .map_or(exit_code::FINE, |declared| check(&contract, &declared)))
    }
}

fn check(contract: &Contract, declared: &Version) -> u8 {
    let coverage = contract.coverage(&contract.requirements);
    let Some(floor) = &coverage.floor else {
        return exit_code::FOUND_FAILURES;
    };
    let admitted = contract
        .table
        .releases
        .iter()
        .find(|release| *release >= declared);
    match admitted.map(|release| (release, contract.lacking(release))) {
        None => tell(&format!(
            "{declared} is newer than the data, so it is unmeasured. {floor} would do"
        )),
        Some((release, lacking)) if !lacking.is_empty() => {
            tell(&format!(
                "a minimum of {declared} is too low: it admits {release}, which fails {}",
                lacking.join(", ")
            ));
            return exit_code::FOUND_FAILURES;
        }
        Some((release, _)) => {
            let below = coverage.bad_ranges.iter().rfind(|bad| bad.to < *release);
            let enough = below
                .and_then(|bad| contract.table.releases.iter().find(|next| **next > bad.to))
                .unwrap_or(floor);
            let remark = if enough < release {
                format!(", and higher than it need be: {enough} would do")
            } else {
                String::new()
            };
            tell(&format!("a minimum of {declared} is high enough{remark}"));
        }
    }
    exit_code::FINE
}
