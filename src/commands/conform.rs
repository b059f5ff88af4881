//! `conform`.

use std::io::Write;
use std::path::PathBuf;
use std::slice;

use anyhow::{Result, ensure};
use semver::Version;

use super::host::{HostOptions, has_colour, progress_bar};
use super::tell;
use crate::conform::report::{CaseResult, Format, Report, Status, terminal};
use crate::conform::shard::Shard;
use crate::conform::{Case, KnownFailing, report, select};
use crate::util::exit_code;
use crate::util::exit_code::INTERRUPTED;

/// Judge a host against the known failures of programs that spawn the CLI
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude-cassette conform
  claude-cassette conform --black-box -- my-app {prompt}
  claude-cassette conform --features tokens,cost_usd --report report.html -- python adapter.py")]
pub struct Conform {
    #[command(flatten)]
    host: HostOptions,
    /// Run the cases whose id or topic matches
    #[arg(long, value_name = "GLOB")]
    filter: Vec<glob::Pattern>,
    /// Leave out the cases whose id or topic matches
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<glob::Pattern>,
    /// Make a warning fail the run
    #[arg(long)]
    strict: bool,
    /// Run one part of the cases
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Also run your own cases
    #[arg(long, value_name = "FILE")]
    cases: Vec<PathBuf>,
    /// Write a report: .json, .xml (JUnit), .md or .html
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// The host's name in reports [default: its command]
    #[arg(long)]
    name: Option<String>,
    /// A list of known results. A listed failure is excused, and a change fails the run
    #[arg(long, value_name = "FILE")]
    known_failing: Option<PathBuf>,
    /// Bring that list up to date with this run
    #[arg(long, requires = "known_failing")]
    write_known_failing: bool,
    /// Make the fake behave like this CLI version, or like each of several
    #[arg(long, value_name = "V", value_delimiter = ',')]
    as_version: Vec<Version>,
    /// Print the JSON report in place of the table
    #[arg(long)]
    json: bool,
}

impl Conform {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        self.check_options()?;
        let mut all = Case::builtin()?;
        for path in &self.cases {
            all.extend(Case::load(path)?);
        }
        let mut known = self.load_known_failing(&all)?;
        let shard = self.shard.unwrap_or_default();
        let cases = select(&all, &self.filter, &self.exclude, shard)?;

        let mut report = Report {
            host: self.name.clone().unwrap_or_else(|| self.host.name()),
            seed: self.host.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
            black_box: self.host.black_box,
            ..Report::default()
        };
        for version in self.versions() {
            let Some(results) = self.run_on(version, &cases, report.seed)? else {
                return Ok(INTERRUPTED);
            };
            report.cases.extend(results);
        }
        let has_judged = report.cases.iter().any(|case| case.status != Status::Skip);
        if self.write_known_failing
            && let Some(path) = &self.known_failing
        {
            known = KnownFailing::write(path, &all, &report.cases)?;
        }
        for result in &mut report.cases {
            known.apply(result);
            if self.strict && result.status == Status::Warn {
                result.status = Status::Fail;
            }
        }

        self.print(&report, out)?;
        for path in &self.report {
            report::save(slice::from_ref(&report), path)?;
        }
        if report.failed() {
            return Ok(exit_code::FOUND_FAILURES);
        }
        // A shard may well get only cases that do not apply.
        ensure!(
            has_judged || shard.count > 1,
            "nothing was judged: every case was skipped"
        );
        Ok(exit_code::FINE)
    }

    /// Finds the mistakes that would otherwise show only after a long run.
    fn check_options(&self) -> Result<()> {
        for path in &self.report {
            Format::of(path)?;
        }
        for version in &self.as_version {
            crate::versions::VersionProfile::of(version)?;
        }
        Ok(())
    }

    fn load_known_failing(&self, cases: &[Case]) -> Result<KnownFailing> {
        let Some(path) = &self.known_failing else {
            return Ok(KnownFailing::default());
        };
        if self.write_known_failing && !path.exists() {
            return Ok(KnownFailing::default());
        }
        Ok(KnownFailing::load(path, cases)?)
    }

    /// The versions to run on. `None` stands for the default.
    fn versions(&self) -> Vec<Option<&Version>> {
        if self.as_version.is_empty() {
            return vec![None];
        }
        self.as_version.iter().map(Some).collect()
    }

    fn print(&self, report: &Report, out: &mut dyn Write) -> Result<()> {
        if self.json {
            write!(out, "{}", Format::Json.render(slice::from_ref(report))?)?;
        } else if let [only] = &*report.cases
            && only.id == PLAIN_TURN
        {
            tell(&only.reason);
        } else {
            write!(out, "{}", terminal::render(report, has_colour()))?;
        }
        Ok(())
    }

    /// The results on one release. `None` if the run was interrupted.
    fn run_on(
        &self,
        version: Option<&Version>,
        cases: &[Case],
        seed: u64,
    ) -> Result<Option<Vec<CaseResult>>> {
        let (_sweeper, mut suite) = self.host.suite()?;
        suite.seed = seed;
        suite.as_version = version.cloned();
        let mut results = match suite.warm_up()? {
            Some(reason) => vec![CaseResult {
                id: PLAIN_TURN.into(),
                status: Status::Error,
                reason,
                ..CaseResult::default()
            }],
            None => {
                let progress = progress_bar(cases.len() as u64)?;
                let results = suite.run(cases, |result| {
                    progress.set_message(result.id.clone());
                    progress.inc(1);
                });
                progress.finish_and_clear();
                results
            }
        };
        for result in &mut results {
            let mut options = vec![format!("--seed={seed}")];
            if result.id != PLAIN_TURN {
                options.push(format!("--filter={}", result.id));
            }
            if let Some(version) = version {
                options.push(format!("--as-version={version}"));
            }
            for path in &self.cases {
                options.push(format!("--cases={}", path.display()));
            }
            result.version = version.cloned();
            result.rerun = self.host.rerun_command("conform", &options);
            if self.as_version.len() > 1
                && let Some(version) = version
            {
                result.id = format!("{}@{version}", result.id);
            }
        }
        if suite.is_cancelled() {
            return Ok(None);
        }
        Ok(Some(results))
    }
}

/// The id of the one result of a host that cannot do a plain turn.
const PLAIN_TURN: &str = "plain-turn";
