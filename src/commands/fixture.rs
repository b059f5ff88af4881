//! `fixture`: all the logic of the pytest and Node helpers.
//!
//! It prints one JSON line with the path and the environment, and then reads words from stdin.
//! `calls` prints the report so far. `passed` or `failed` prints it and ends, and so does EOF.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::record::Source;
use super::replay::Cassettes;
use crate::harness::fixture::Fixture;
use crate::harness::guard::Guard;
use crate::harness::launch::Ended;
use crate::record::Saved;
use crate::replay::SHIM_NAME;
use crate::replay::journal::Call;
use crate::sys;
use crate::sys::Exit;
use crate::util::exit_code;
use crate::util::splice::without_line_separators;

#[derive(clap::Subcommand)]
pub enum FixtureCommand {
    Replay(Cassettes),
    Record(Source),
    /// The spending guard with no fake, for code that runs outside a test
    Guard,
}

/// The answer to each word from the helper.
#[derive(Default, serde::Serialize)]
struct Answer {
    problems: Vec<String>,
    calls: Vec<Call>,
    /// Whether `claude` was called or a request was blocked.
    used: bool,
    /// What a recording says of itself.
    notes: Vec<String>,
}

impl FixtureCommand {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        match self {
            FixtureCommand::Replay(cassettes) => replay(cassettes, out)?,
            FixtureCommand::Record(source) => record(source, out)?,
            FixtureCommand::Guard => guard(out)?,
        }
        Ok(exit_code::FINE)
    }
}

fn replay(cassettes: Cassettes, out: &mut dyn Write) -> Result<()> {
    let (tracks, play) = cassettes.into_parts(false)?;
    let stage = Fixture::set(tracks, play)?;
    let mut host = Command::new("");
    stage.cover(&mut host)?;
    greet(&host, stage.dir(), out)?;
    let report = || -> Result<Answer> {
        let report = stage.verify()?.in_full(stage.dir())?;
        let used = !report.calls.is_empty() || stage.guard.complaint().is_some();
        Ok(Answer {
            problems: report.problems,
            calls: report.calls,
            used,
            notes: Vec::new(),
        })
    };
    while next_word()? == "calls" {
        say(out, &report()?)?;
    }
    say(out, &report()?)
}

fn record(source: Source, out: &mut dyn Write) -> Result<()> {
    let mut recording = source.recording()?;
    recording.keeps_failures_apart = true;
    let recorder = recording.start(&std::env::current_exe()?)?;
    let mut host = Command::new("");
    recorder.cover(&mut host)?;
    greet(&host, recorder.dir(), out)?;
    let mut word = next_word()?;
    while word == "calls" {
        say(out, &Answer::default())?;
        word = next_word()?;
    }
    let report = recorder.finish(&Ended {
        exit: Exit::Code(0),
        interrupted: word != "passed",
    })?;
    let problems = Vec::from_iter(report.failure());
    let used = report.saved != Saved::Nothing || !report.flaws.is_empty();
    say(
        out,
        &Answer {
            problems,
            used,
            notes: report.notes(),
            calls: Vec::new(),
        },
    )
}

/// Each report has only the request that came since the last, so that it fails only one test.
fn guard(out: &mut dyn Write) -> Result<()> {
    let dir = sys::private_temp_dir()?;
    let guard = Guard::start(dir.path())?;
    let mut host = Command::new("");
    guard.cover(&mut host);
    greet(&host, dir.path(), out)?;
    loop {
        let word = next_word()?;
        say(
            out,
            &Answer {
                problems: Vec::from_iter(guard.complaint()),
                ..Answer::default()
            },
        )?;
        guard.forget_requests();
        if word != "calls" {
            return Ok(());
        }
    }
}

/// A variable that is `null` must be removed.
fn greet(host: &Command, dir: &Path, out: &mut dyn Write) -> Result<()> {
    let env: BTreeMap<_, _> = host
        .get_envs()
        .map(|(name, value)| {
            (
                name.to_string_lossy(),
                value.map(|value| value.to_string_lossy()),
            )
        })
        .collect();
    say(out, &json!({"path": dir.join(SHIM_NAME), "env": env}))
}

fn say(out: &mut dyn Write, message: &impl serde::Serialize) -> Result<()> {
    // Newer releases of Node end a line at U+2028 and U+2029.
    let line = without_line_separators(&serde_json::to_string(message)?);
    writeln!(out, "{line}")?;
    Ok(out.flush()?)
}

fn next_word() -> io::Result<String> {
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}
