//! `fuzz`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Context, Result, ensure};

use super::host::{HostOptions, has_colour, progress_bar};
use super::tell;
use crate::conform::fuzz::{Cause, Fuzzer, Known, Specimen, Tried};
use crate::conform::report::{self, Format, Report, Status, terminal};
use crate::conform::{Case, KnownFailing};
use crate::util::exit_code::{FINE, FOUND_FAILURES, INTERRUPTED};
use crate::util::text::{command_line, counted};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude-cassette fuzz --black-box --cases 500 -- my-app {prompt}
  claude-cassette fuzz --stream subagent,bash-error -- python adapter.py")]
pub struct Fuzz {
    #[command(flatten)]
    host: HostOptions,
    /// How many streams to try
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// Run only the stream with these parts, as a failure names them
    #[arg(long, value_name = "PART,...", conflicts_with_all = ["cases", "known_failing"])]
    stream: Option<Specimen>,
    /// The list of `conform`, which may also name causes: go past what is in it
    #[arg(long, value_name = "FILE")]
    known_failing: Option<PathBuf>,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Where to save the first failure. Later ones get -2, -3 and so on [default: fuzz-SEED.jsonl]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a report: .json, .xml (JUnit), .md or .html
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
}

impl Fuzz {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        self.check_options()?;
        let cases = Case::builtin()?;
        let known = self.known(&cases)?;
        let (_sweeper, mut suite) = self.host.suite()?;
        let why_unfit = suite.warm_up()?;
        if suite.is_cancelled() {
            return Ok(INTERRUPTED);
        }
        if let Some(reason) = why_unfit {
            tell(&reason);
            return Ok(FOUND_FAILURES);
        }
        let mut fuzzer = Fuzzer::new(&suite, &cases, known)?;
        let found = match &self.stream {
            Some(specimen) => vec![fuzzer.try_one(specimen)?],
            None => self.search(&mut fuzzer)?,
        };

        let report = self.report_on(&found, suite.seed);
        if !found.is_empty() {
            write!(out, "{}", terminal::without_summary(&report, has_colour()))?;
            writeln!(out)?;
        }
        for path in &self.report {
            report::save(slice::from_ref(&report), path)?;
        }
        if self.stream.is_none() || self.output.is_some() {
            self.save(&found, suite.seed, out)?;
        }
        if suite.is_cancelled() {
            return Ok(INTERRUPTED);
        }
        if self.stream.is_some() {
            writeln!(out, "{}", report.summary())?;
            ensure!(
                report.count(Status::Skip) == 0,
                "nothing was judged: the stream was skipped"
            );
        } else {
            self.sum_up(&report, &fuzzer, out)?;
        }
        Ok(if report.failed() {
            FOUND_FAILURES
        } else {
            FINE
        })
    }

    /// Finds the mistakes that would otherwise show only after a long run.
    fn check_options(&self) -> Result<()> {
        for path in &self.report {
            Format::of(path)?;
        }
        if let Some(path) = &self.output {
            let absolute = std::path::absolute(path)?;
            let has_folder = absolute.parent().is_some_and(Path::is_dir);
            ensure!(
                has_folder,
                "cannot write {}: there is no such folder",
                path.display()
            );
        }
        Ok(())
    }

    fn known(&self, cases: &[Case]) -> Result<Known> {
        let mut known = Known::default();
        let Some(path) = &self.known_failing else {
            return Ok(known);
        };
        for id in KnownFailing::load(path, cases)?.failing_ids() {
            if id.starts_with(Cause::PREFIX) {
                let cause = id
                    .parse()
                    .with_context(|| format!("{}: {id}", path.display()))?;
                known.add_cause(cause);
            } else if let Some(case) = cases.iter().find(|case| case.id == id) {
                known.add_case(case);
            }
        }
        Ok(known)
    }

    fn search(&self, fuzzer: &mut Fuzzer<'_>) -> Result<Vec<Tried>> {
        let progress = progress_bar(self.cases.into())?;
        let found = fuzzer.search(self.cases as usize, |tried| {
            progress.set_position(tried as u64);
        });
        progress.finish_and_clear();
        found
    }

    fn report_on(&self, found: &[Tried], seed: u64) -> Report {
        let mut report = Report {
            host: self.host.name(),
            seed,
            black_box: self.host.black_box,
            ..Report::default()
        };
        for tried in found {
            let mut result = tried.result.clone();
            let options = [format!("--stream={}", tried.specimen)];
            result.rerun = self.host.rerun_command("fuzz", &options);
            if self.strict && result.status == Status::Warn {
                result.status = Status::Fail;
            }
            report.cases.push(result);
        }
        report
    }

    fn save(&self, found: &[Tried], seed: u64, out: &mut dyn Write) -> Result<()> {
        let default = || format!("fuzz-{seed}.jsonl").into();
        let first = self.output.clone().unwrap_or_else(default);
        for (number, tried) in (1..).zip(found) {
            let path = numbered(&first, number);
            tried.generated.save(&path)?;
            let name = command_line([path.display().to_string()]);
            writeln!(out, "saved as {name}: {}", tried.specimen)?;
        }
        Ok(())
    }

    fn sum_up(&self, report: &Report, fuzzer: &Fuzzer<'_>, out: &mut dyn Write) -> Result<()> {
        let unreachable: Vec<_> = fuzzer
            .unreachable()
            .iter()
            .map(|kind| kind.name())
            .collect();
        if !unreachable.is_empty() {
            writeln!(
                out,
                "left out, as this host cannot meet them: {}",
                unreachable.join(", ")
            )?;
        }
        let failures = match report.count(Status::Fail) {
            0 => "no failure".into(),
            count => counted(count, "failure"),
        };
        let warnings = match report.count(Status::Warn) {
            0 => String::new(),
            count => format!(" and {}", counted(count, "warning")),
        };
        ensure!(
            fuzzer.judged > 0,
            "nothing was judged: every stream was skipped"
        );
        let streams = counted(fuzzer.judged, "stream");
        writeln!(
            out,
            "{failures}{warnings} in {streams} from seed {}",
            report.seed
        )?;
        Ok(())
    }
}

/// `found.jsonl`, `found-2.jsonl` and so on.
fn numbered(first: &Path, number: usize) -> PathBuf {
    if number == 1 {
        return first.into();
    }
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    if let Some(extension) = first.extension() {
        name.push(".");
        name.push(extension);
    }
    first.with_file_name(name)
}
