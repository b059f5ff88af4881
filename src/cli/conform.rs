//! `conform`, `fuzz` and `report`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use semver::Version;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::replay::{compact_json, positive};
use super::tell;
use crate::conform::{Case, Features, Host, KnownFailing, Mode, Suite, Unfit};
use crate::report::{self, CaseResult, Format, Report, Status, terminal};
use crate::shard::Shard;
use crate::text::{command_line, counted, suggestion};
use crate::{exit_code, fuzz, process};

/// As a shell reports a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
struct HostOptions {
    /// The command takes `{prompt}`, or a prompt on stdin, and prints the answer. Without this it is an adapter
    #[arg(long, requires = "command")]
    black_box: bool,
    /// What the host claims to do, or `all`. `list` shows the features
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    features: Vec<String>,
    /// For a host that sends its own schema: a healthy answer, with "{answer}" in it
    #[arg(long, value_name = "JSON", value_parser = compact_json)]
    structured: Option<String>,
    /// Repeat the answers and figures of an earlier run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to run at once [default: three per core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// How long past its deadline the host may run before it counts as hung [default: 12]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    patience: Option<f64>,
    /// The host [default: the reference transport]
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// Ends whatever a host left behind, on every way out.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        process::kill_adopted();
    }
}

impl HostOptions {
    fn suite(&self) -> Result<(Sweeper, Suite)> {
        let program = env::current_exe()?;
        let mode = if self.black_box { Mode::BlackBox } else { Mode::Adapter };
        let (command, claimed) = match &*self.command {
            [] => (vec![program.clone().into(), "adapter".into()], &["all".into()][..]),
            command => (command.into(), &*self.features),
        };
        let features = Features::claimed(claimed, mode).map_err(anyhow::Error::msg)?;
        let mut suite = Suite::new(
            Host { command, mode, structured: self.structured.clone() },
            features,
            &program,
        )?;
        suite.seed = self.seed.unwrap_or(suite.seed);
        suite.jobs = self.jobs.map_or(suite.jobs, Into::into);
        suite.patience = self.patience.map_or(suite.patience, Duration::from_secs_f64);
        process::adopt_orphans();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, suite.cancelled.clone())?;
        }
        Ok((Sweeper, suite))
    }

    fn name(&self) -> String {
        if self.command.is_empty() {
            "reference transport".into()
        } else {
            command_line(self.command.iter().map(|word| word.to_string_lossy()))
        }
    }

    /// The command line that runs this host again with `options`.
    fn again(&self, verb: &str, options: &[String]) -> String {
        let mut words: Vec<String> = ["claude-cassette", verb].map(Into::into).into();
        words.extend(self.black_box.then(|| "--black-box".into()));
        words.extend(
            (!self.features.is_empty()).then(|| format!("--features={}", self.features.join(","))),
        );
        words.extend(
            self.structured
                .iter()
                .flat_map(|json| ["--structured".into(), json.clone()])
                .chain(options.iter().cloned()),
        );
        let host =
            if self.command.is_empty() { String::new() } else { format!(" -- {}", self.name()) };
        command_line(words) + &host
    }
}

/// Runs the plain turn. Returns why the host cannot do it, if it cannot.
fn unfit(suite: &mut Suite) -> Result<Option<String>> {
    suite.warm_up().map(|()| None).or_else(|error| Ok(Some(error.downcast::<Unfit>()?.to_string())))
}

fn progress_bar(length: u64) -> Result<ProgressBar> {
    Ok(ProgressBar::new(length)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?))
}

fn has_colour() -> bool {
    io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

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
    /// A list of cases that may fail. A listed case that passes fails the run
    #[arg(long, value_name = "FILE")]
    known_failing: Option<PathBuf>,
    /// Bring that list up to date with this run
    #[arg(long, requires = "known_failing")]
    write_known_failing: bool,
    /// Run the host on this release, or on each of several
    #[arg(long, value_name = "V", value_delimiter = ',')]
    as_version: Vec<Version>,
    /// Print the JSON report in place of the table
    #[arg(long)]
    json: bool,
}

impl Conform {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        self.report.iter().try_for_each(|path| Format::of(path).map(drop))?;
        self.as_version.iter().try_for_each(|version| crate::matrix::Era::of(version).map(drop))?;
        let mut all = Case::builtin()?;
        for path in &self.cases {
            all.extend(Case::load(path)?);
        }
        let known =
            self.known_failing.as_deref().filter(|path| !self.write_known_failing || path.exists());
        let mut known =
            known.map(|path| KnownFailing::load(path, &all)).transpose()?.unwrap_or_default();
        let cases = self.select(all)?;

        let mut report = Report {
            host: self.name.clone().unwrap_or_else(|| self.host.name()),
            seed: self.host.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
            cases: Vec::new(),
        };
        for version in
            self.as_version.iter().map(Some).chain(self.as_version.is_empty().then_some(None))
        {
            let Some(results) = self.run_on(version, &cases, report.seed)? else {
                return Ok(INTERRUPTED);
            };
            report.cases.extend(results);
        }
        if let Some(path) = self.known_failing.as_ref().filter(|_| self.write_known_failing) {
            known = known.updated(&report.cases);
            fs::write(path, known.text())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        report.cases.iter_mut().for_each(|result| known.apply(result));
        let reports = [report];
        match &*reports[0].cases {
            _ if self.json => write!(out, "{}", Format::Json.render(&reports)?)?,
            [only] if only.id == PLAIN_TURN => tell(&only.reason),
            _ => write!(out, "{}", terminal::render(&reports[0], has_colour()))?,
        }
        self.report.iter().try_for_each(|path| report::save(&reports, path))?;
        Ok(if reports[0].failed() { exit_code::FOUND_FAILURES } else { exit_code::FINE })
    }

    fn select(&self, mut cases: Vec<Case>) -> Result<Vec<Case>> {
        let picks = |pattern: &glob::Pattern, case: &Case| {
            pattern.matches(&case.id) || case.id.split('/').next() == Some(pattern.as_str())
        };
        for pattern in &self.filter {
            let hint = || suggestion(pattern.as_str(), cases.iter().map(|case| &case.id));
            ensure!(
                cases.iter().any(|case| picks(pattern, case)),
                "no case matches `{pattern}`{}",
                hint()
            );
        }
        cases.retain(|case| {
            self.filter.is_empty() || self.filter.iter().any(|pattern| picks(pattern, case))
        });
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        Ok(cases.into_iter().skip(index).step_by(count).collect())
    }

    /// The results on one release. `None` if the run was interrupted.
    fn run_on(
        &self,
        version: Option<&Version>,
        cases: &[Case],
        seed: u64,
    ) -> Result<Option<Vec<CaseResult>>> {
        let (_sweeper, mut suite) = self.host.suite()?;
        (suite.seed, suite.as_version) = (seed, version.cloned());
        let mut results = match unfit(&mut suite)? {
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
            options.extend((result.id != PLAIN_TURN).then(|| format!("--filter={}", result.id)));
            options.extend(version.map(|version| format!("--as-version={version}")));
            options.extend(self.cases.iter().map(|path| format!("--cases={}", path.display())));
            result.rerun = self.host.again("conform", &options);
            if let Some(version) = version.filter(|_| self.as_version.len() > 1) {
                result.id = format!("{}@{version}", result.id);
            }
        }
        Ok((!suite.is_cancelled()).then_some(results))
    }
}

/// The id of the one result of a host that cannot do a plain turn.
const PLAIN_TURN: &str = "plain-turn";

/// Search for a stream that breaks a host, shrink it, and save it as a cassette
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claude-cassette fuzz --black-box --cases 500 -- my-app {prompt}"
)]
pub struct Fuzz {
    #[command(flatten)]
    host: HostOptions,
    /// How many streams to try
    #[arg(long, value_name = "N", default_value_t = 200)]
    cases: u64,
    /// Where to save a failure [default: fuzz-SEED.jsonl]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Fuzz {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let (_sweeper, mut suite) = self.host.suite()?;
        if let Some(reason) = unfit(&mut suite)? {
            tell(&reason);
            return Ok(exit_code::FOUND_FAILURES);
        }
        let progress = progress_bar(self.cases)?;
        let found = fuzz::search(&suite, self.cases, || progress.inc(1));
        progress.finish_and_clear();
        let Some(fuzz::Found { seed, specimen, result }) = found else {
            if suite.is_cancelled() {
                return Ok(INTERRUPTED);
            }
            writeln!(
                out,
                "no failure in {} from seed {}",
                counted(self.cases as usize, "stream"),
                suite.seed
            )?;
            return Ok(exit_code::FINE);
        };
        let rerun = self.host.again("fuzz", &[format!("--seed={seed}"), "--cases=1".into()]);
        let report =
            Report { host: self.host.name(), seed, cases: vec![CaseResult { rerun, ..result }] };
        write!(out, "{}", terminal::render(&report, has_colour()))?;
        let path = self.output.unwrap_or_else(|| format!("fuzz-{seed}.jsonl").into());
        let about = format!(
            "Shrunk from the fuzzer's seed {seed}. The right outcome is {}.",
            specimen.outcome()
        );
        let saved = fs::File::create(&path).and_then(|file| specimen.write("Hello.", about, file));
        saved.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(
            out,
            "saved as {}: {} with {}",
            path.display(),
            specimen.base,
            counted(specimen.faults().len(), "fault")
        )?;
        Ok(exit_code::FOUND_FAILURES)
    }
}

/// Join JSON reports: the shards of one host, or several hosts side by side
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
            let text = crate::file_error::read_text(path)?;
            let report: Report = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .with_context(|| format!("{} is not a JSON report", path.display()))?;
            let is_shard = |host: &&mut Report| {
                host.host == report.host
                    && host
                        .cases
                        .iter()
                        .all(|own| report.cases.iter().all(|case| case.id != own.id))
            };
            match hosts.iter_mut().find(is_shard) {
                Some(host) => host.cases.extend(report.cases),
                None => hosts.push(report),
            }
        }
        for host in &mut hosts {
            host.cases.sort_by(|a, b| a.id.cmp(&b.id));
            writeln!(out, "{}: {}", crate::text::excerpt(&host.host, 80), host.summary())?;
        }
        self.output.iter().try_for_each(|path| report::save(&hosts, path))?;
        Ok(exit_code::FINE)
    }
}
