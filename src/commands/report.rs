//! `report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::conform::report::{self, Report, joined_ranges};
use crate::util::exit_code;
use crate::util::text::without_bom;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette report python.json node.json -o both.html")]
pub struct Merge {
    /// JSON reports of `conform`
    #[arg(required = true, value_name = "FILE")]
    reports: Vec<PathBuf>,
    /// The report to write: .json, .xml (JUnit), .md or .html
    #[arg(long, short, required = true, value_name = "FILE")]
    output: Vec<PathBuf>,
}

impl Merge {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let mut hosts: Vec<Report> = Vec::new();
        for path in &self.reports {
            let text = crate::util::file_error::read_text(path)?;
            let report: Report = serde_json::from_str(without_bom(&text))
                .with_context(|| format!("{} is not a JSON report", path.display()))?;
            match hosts.iter_mut().find(|host| are_shards(host, &report)) {
                Some(host) => {
                    host.cases.extend(report.cases);
                    host.releases = joined_ranges(&host.releases, &report.releases);
                }
                None => hosts.push(report),
            }
        }
        for host in &mut hosts {
            host.cases.sort_by(|a, b| a.id.cmp(&b.id));
            let name = report::excerpt(&host.host, 80);
            writeln!(out, "{name}: {}", host.summary())?;
        }
        for path in &self.output {
            report::save(&hosts, path)?;
        }
        Ok(exit_code::FINE)
    }
}

/// Whether the reports are of the same host, and share no case.
fn are_shards(one: &Report, other: &Report) -> bool {
    let is_in_other = |id: &str| other.cases.iter().any(|case| case.id == id);
    one.host == other.host && !one.cases.iter().any(|case| is_in_other(&case.id))
}
