//! `matrix`.

use std::io::Write;

use anyhow::Result;
use semver::Version;

use super::tell;
use crate::probe::Shown;
use crate::util::exit_code;
use crate::versions::{Contract, Table, render};

#[derive(clap::Args)]
#[command(
    after_help = "With no facts, cassette or command line, it checks the group of facts named `default`.

Examples:
  claude-cassette matrix --require=--json-schema --require api_error_status
  claude-cassette matrix --require zero_tools_fault=no --require=--tools
  claude-cassette matrix --check-floor 2.1.0 -- claude -p --effort high"
)]
pub struct Matrix {
    /// A flag, a behaviour or a group. FACT=no asks for its absence
    #[arg(long, value_name = "FACT", allow_hyphen_values = true)]
    require: Vec<String>,
    /// Require this cassette's flags and requests, and the fields, events and behaviours particular to its turns
    #[arg(long, value_name = "CASSETTE")]
    cassette: Vec<String>,
    /// With --cassette: also require the fields and events that its release prints in any turn
    #[arg(long, requires = "cassette")]
    every_field: bool,
    /// Show every fact
    #[arg(long, conflicts_with = "check_floor")]
    list: bool,
    /// Exit with 1 if this minimum version admits a release that lacks what is required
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
        let shown = self.shown_in_cassettes()?;
        let mut contract = Contract::new(&self.required_names(&shown)?)?;
        if !self.cassette.is_empty() {
            contract.note_incidental(&Vec::from_iter(shown.incidental))?;
            contract.uncounted.unmeasured.extend(shown.unmeasured);
        }
        contract.is_catalogue = self.list;
        let text = if self.json {
            format!("{}\n", render::json(&contract))
        } else if self.markdown {
            render::markdown_table(&contract)
        } else if self.html {
            render::html(&contract)
        } else {
            render::table(&contract)
        };
        write!(out, "{text}")?;
        out.flush()?;
        match &self.check_floor {
            Some(declared) => Ok(check(&contract, declared)),
            None => Ok(exit_code::FINE),
        }
    }

    fn shown_in_cassettes(&self) -> Result<Shown> {
        if self.cassette.is_empty() {
            return Ok(Shown::default());
        }
        let mut runs = Vec::new();
        for name in &self.cassette {
            runs.extend(crate::inspect::load(name)?.runs);
        }
        Shown::in_runs(&runs)
    }

    /// The names of the facts and groups that the options ask for.
    fn required_names(&self, shown: &Shown) -> Result<Vec<String>> {
        let mut names = self.require.clone();
        names.extend_from_slice(&shown.needed);
        if self.every_field {
            names.extend(shown.incidental.iter().cloned());
        }
        if let [first, rest @ ..] = &*self.command {
            let starts_with_program = !first.starts_with('-') && first != "auth";
            let args = if starts_with_program {
                rest
            } else {
                &self.command
            };
            names.extend(Contract::names_for(args)?);
        }
        if self.list {
            let table = Table::embedded(|fact| !fact.starts_with("values:"));
            names.extend(table.facts.into_keys());
        }
        if names.is_empty() {
            names.push("default".into());
        }
        Ok(names)
    }
}

fn check(contract: &Contract, declared: &Version) -> u8 {
    let coverage = contract.coverage(&contract.requirements);
    let Some(floor) = &coverage.floor else {
        return exit_code::FOUND_FAILURES;
    };
    let releases = &contract.table.releases;
    let Some(admitted) = releases.iter().find(|release| *release >= declared) else {
        tell(&format!(
            "{declared} is newer than the data, so it is unmeasured. {floor} would do"
        ));
        return exit_code::FINE;
    };
    let lacking = contract.lacking(admitted);
    if !lacking.is_empty() {
        tell(&format!(
            "a minimum of {declared} is too low: it admits {admitted}, which fails {}",
            lacking.join(", ")
        ));
        return exit_code::FOUND_FAILURES;
    }
    let last_bad = coverage.bad_ranges.iter().rfind(|bad| bad.to < *admitted);
    let enough = last_bad
        .and_then(|bad| releases.iter().find(|next| **next > bad.to))
        .unwrap_or(floor);
    let mut message = format!("a minimum of {declared} is high enough");
    if enough < admitted {
        message += &format!(", and higher than it need be: {enough} would do");
    }
    tell(&message);
    exit_code::FINE
}
