//! `fuzz`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::host::{HostOptions, has_colour, progress_bar};
use super::tell;
use crate::conform::fuzz;
use crate::conform::report::{CaseResult, Report, terminal};
use crate::util::exit_code;
use crate::util::exit_code::INTERRUPTED;
use crate::util::text::counted;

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
        if let Some(reason) = suite.warm_up()? {
            tell(&reason);
            return Ok(exit_code::FOUND_FAILURES);
        }
        let progress = progress_bar(self.cases)?;
        let found = fuzz::search(&suite, self.cases, || progress.inc(1));
        progress.finish_and_clear();
        let Some(fuzz::Found {
            seed,
            specimen,
            result,
        }) = found
        else {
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
        let rerun = self
            .host
            .rerun_command("fuzz", &[format!("--seed={seed}"), "--cases=1".into()]);
        let report = Report {
            host: self.host.name(),
            seed,
            cases: vec![CaseResult { rerun, ..result }],
            ..Report::default()
        };
        write!(out, "{}", terminal::render(&report, has_colour()))?;
        let path = self
            .output
            .unwrap_or_else(|| format!("fuzz-{seed}.jsonl").into());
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
