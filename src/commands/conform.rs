//! `conform`.

use std::io::Write;
use std::path::PathBuf;
use std::slice;
use std::str::FromStr;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use semver::Version;

use super::host::{HostOptions, has_colour, progress_bar};
use super::tell;
use crate::conform::releases::{PLAIN_TURN, Survey};
use crate::conform::report::{CaseResult, Format, Report, Status, terminal};
use crate::conform::shard::Shard;
use crate::conform::{Case, KnownFailing, Level, Suite, report, select};
use crate::util::exit_code;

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
    /// Start no more cases after one has failed the run
    #[arg(long, conflicts_with = "write_known_failing")]
    fail_fast: bool,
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
    /// Make the fake behave like this CLI version, or like each of several. `all` finds the ranges of releases on which the host works
    #[arg(long, value_name = "V", value_delimiter = ',')]
    as_version: Vec<AsVersion>,
    /// Print the JSON report in place of the table
    #[arg(long)]
    json: bool,
}

/// One value of `--as-version`.
#[derive(Clone, PartialEq)]
enum AsVersion {
    All,
    One(Version),
}

impl FromStr for AsVersion {
    type Err = semver::Error;

    fn from_str(text: &str) -> Result<Self, semver::Error> {
        match text {
            "all" => Ok(AsVersion::All),
            _ => text.parse().map(AsVersion::One),
        }
    }
}

impl Conform {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        self.check_options()?;
        let mut all = Case::builtin()?;
        for path in &self.cases {
            Case::add_own(&mut all, path)?;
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
            let (_sweeper, mut suite) = self.host.suite()?;
            suite.seed = report.seed;
            suite.as_version = version.cloned();
            self.run_on(&mut suite, &cases, &known, &mut report)?;
            if suite.is_cancelled() {
                return Ok(exit_code::INTERRUPTED);
            }
            let mut results = report.cases.iter();
            if results.any(|result| self.ends_run(result, version, &known)) {
                tell("--fail-fast ended the run. Cases that are not listed were not judged.");
                break;
            }
        }
        let has_judged = report.cases.iter().any(|case| case.status != Status::Skip);
        if self.write_known_failing
            && let Some(path) = &self.known_failing
        {
            known = KnownFailing::write(path, &all, &report.cases)?;
        }
        for result in &mut report.cases {
            self.apply_policy(result, &known);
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

    /// Gives a result the status that the list and `--strict` call for.
    fn apply_policy(&self, result: &mut CaseResult, known: &KnownFailing) {
        known.apply(result);
        if self.strict && result.status == Status::Warn {
            result.status = Status::Fail;
        }
    }

    /// Whether `--fail-fast` ends the run at this result. `version` is for one that names none.
    fn ends_run(
        &self,
        result: &CaseResult,
        version: Option<&Version>,
        known: &KnownFailing,
    ) -> bool {
        if !self.fail_fast {
            return false;
        }
        let mut result = result.clone();
        result.version = result.version.or(version.cloned());
        self.apply_policy(&mut result, known);
        matches!(result.status, Status::Fail | Status::Error)
    }

    /// Finds the mistakes that would otherwise show only after a long run.
    fn check_options(&self) -> Result<()> {
        for path in &self.report {
            Format::of(path)?;
        }
        ensure!(
            !self.is_survey() || self.as_version.len() == 1,
            "--as-version takes `all` or a list of versions, not both"
        );
        ensure!(
            !self.is_survey() || !self.fail_fast,
            "--fail-fast cannot go with --as-version all, which needs every result"
        );
        for version in self.versions().into_iter().flatten() {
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
        let mut versions = Vec::new();
        for value in &self.as_version {
            if let AsVersion::One(version) = value {
                versions.push(Some(version));
            }
        }
        if versions.is_empty() {
            versions.push(None);
        }
        versions
    }

    fn is_survey(&self) -> bool {
        self.as_version.contains(&AsVersion::All)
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

    /// Adds the results of one suite to the report.
    fn run_on(
        &self,
        suite: &mut Suite,
        cases: &[Case],
        known: &KnownFailing,
        report: &mut Report,
    ) -> Result<()> {
        let results = match suite.warm_up()? {
            Some(reason) => vec![CaseResult {
                id: PLAIN_TURN.into(),
                status: Status::Error,
                reason,
                ..CaseResult::default()
            }],
            None if self.is_survey() => {
                let survey = self.survey(suite, cases)?;
                report.releases = survey.ranges;
                survey.results
            }
            None => self.run_cases(suite, cases, known)?,
        };
        for mut result in results {
            result.version = result.version.or(suite.as_version.clone());
            result.rerun = self.rerun_command(&result, report.seed);
            if let Some(version) = &result.version
                && (self.is_survey() || self.as_version.len() > 1)
            {
                result.id = format!("{}@{version}", result.id);
            }
            report.cases.push(result);
        }
        Ok(())
    }

    fn survey(&self, suite: &Suite, cases: &[Case]) -> Result<Survey> {
        let level = if self.strict {
            Level::Should
        } else {
            Level::Must
        };
        // The number of runs is not known in advance, so there is no bar.
        let progress = ProgressBar::new_spinner();
        let survey = suite.survey(cases, level, |step| progress.set_message(step.to_owned()));
        progress.finish_and_clear();
        survey
    }

    fn run_cases(
        &self,
        suite: &Suite,
        cases: &[Case],
        known: &KnownFailing,
    ) -> Result<Vec<CaseResult>> {
        let progress = progress_bar(cases.len() as u64)?;
        let show = |result: &CaseResult| {
            progress.set_message(result.id.clone());
            progress.inc(1);
        };
        let version = suite.as_version.as_ref();
        let results = suite.run_until(cases, show, |result| self.ends_run(result, version, known));
        progress.finish_and_clear();
        Ok(results)
    }

    fn rerun_command(&self, result: &CaseResult, seed: u64) -> String {
        let mut options = vec![format!("--seed={seed}")];
        if result.id != PLAIN_TURN {
            options.push(format!("--filter={}", glob::Pattern::escape(&result.id)));
        }
        if let Some(version) = &result.version {
            options.push(format!("--as-version={version}"));
        }
        if self.strict {
            options.push("--strict".into());
        }
        for path in &self.cases {
            options.push(format!("--cases={}", path.display()));
        }
        self.host.rerun_command("conform", &options)
    }
}
