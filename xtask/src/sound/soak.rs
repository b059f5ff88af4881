//! `cargo xtask soak`: runs the suite on sound hosts again and again, beside a busy core.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use claude_cassette::__internal::conform::report::{CaseResult, Report};
use claude_cassette::__internal::util::parallel;

use super::{HOSTS, Host, Runner, failures, filters};
use crate::{sandbox, workspace};

/// Check that sound hosts fail no case, and get the same results in every run
#[derive(clap::Args)]
pub struct Soak {
    /// Runs of each host at each number of jobs
    #[arg(long, default_value_t = 20)]
    pub runs: usize,
    /// The values of `conform --jobs`
    #[arg(long, value_delimiter = ',', default_value = "1,16")]
    pub jobs: Vec<usize>,
    /// How many runs overlap
    #[arg(long, default_value_t = 4)]
    pub at_once: usize,
    /// Only these hosts
    #[arg(value_parser = PossibleValuesParser::new(HOSTS.map(|host| host.name)))]
    pub hosts: Vec<String>,
}

/// For each case, the different results that it has had.
type Results = BTreeMap<String, BTreeSet<String>>;

impl Soak {
    pub fn run(self) -> Result<()> {
        sandbox::enter(|| super::install().and_then(|()| workspace::build()))?;
        let count = beside_a_busy_core(|| self.check(&[], |line| println!("{line}")))?;
        println!("soak: no failure and no changed result in {count} runs");
        Ok(())
    }

    /// Runs these cases, or all, and returns the number of runs. `tell` gets a line for each.
    pub fn check(&self, cases: &[&str], tell: impl Fn(&str) + Sync) -> Result<usize> {
        let runner = Runner::new()?;
        let runs = self.plan();
        let reports = parallel::map(&runs, self.at_once, |(host, jobs)| -> Result<Report> {
            let started = Instant::now();
            let mut options = filters(cases);
            options.push(format!("--jobs={jobs}"));
            let report = runner.conform(host, &runner.sources, &options)?;
            let seconds = started.elapsed().as_secs();
            let summary = report.summary();
            tell(&format!(
                "{} --jobs {jobs}: {summary} ({seconds} s)",
                host.name
            ));
            failures(&report).for_each(|case| tell(&describe(host, case)));
            Ok(report)
        });

        let mut complaints = Vec::new();
        let mut by_host: BTreeMap<&str, Results> = BTreeMap::new();
        for ((host, _), report) in runs.iter().zip(reports) {
            let report = report?;
            complaints.extend(failures(&report).map(|case| describe(host, case)));
            let results = by_host.entry(host.name).or_default();
            for case in &report.cases {
                results
                    .entry(case.id.clone())
                    .or_default()
                    .insert(result_of(case));
            }
        }
        // A list of known results would turn such a change into a failure.
        for (host, results) in by_host {
            for (id, seen) in results.iter().filter(|(_, seen)| seen.len() > 1) {
                complaints.push(format!("{host}: {id} has changed between runs: {seen:?}"));
            }
        }
        ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
        Ok(runs.len())
    }

    /// The host and the jobs of each run. Every pair has its first run before any has its second.
    fn plan(&self) -> Vec<(&'static Host, usize)> {
        let mut round = Vec::new();
        for host in &HOSTS {
            if self.hosts.is_empty() || self.hosts.iter().any(|name| name == host.name) {
                round.extend(self.jobs.iter().map(|jobs| (host, *jobs)));
            }
        }
        round.repeat(self.runs)
    }
}

fn beside_a_busy_core<T>(job: impl FnOnce() -> T) -> T {
    let (_running, watch) = mpsc::channel::<()>();
    thread::spawn(move || while watch.try_recv() == Err(TryRecvError::Empty) {});
    job()
}

fn result_of(case: &CaseResult) -> String {
    let checks: BTreeSet<_> = case.findings.iter().map(|found| found.check).collect();
    format!("{} {checks:?}", case.status)
}

fn describe(host: &Host, case: &CaseResult) -> String {
    let mut text = format!(
        "{}: {} {}: {}",
        host.name, case.status, case.id, case.reason
    );
    for line in &case.trace {
        text += &format!("\n    {line}");
    }
    text
}
