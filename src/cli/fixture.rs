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
use crate::cassette::Exit;
use crate::exit_code;
use crate::launch::{Ended, SHIM_NAME};
use crate::record::Saved;
use crate::splice::without_line_separators;
use crate::stage::Stage;

#[derive(clap::Subcommand)]
pub enum Fixture {
    Replay(Cassettes),
    Record(Source),
}

impl Fixture {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let mut host = Command::new("");
        match self {
            Fixture::Replay(cassettes) => {
                let (tracks, play) = cassettes.into_parts(false)?;
                let stage = Stage::set(tracks, play)?;
                stage.cover(&mut host)?;
                greet(&host, stage.dir(), out)?;
                let report = || stage.verify()?.in_full(stage.dir());
                while next_word()? == "calls" {
                    say(out, &report()?)?;
                }
                say(out, &report()?)?;
            }
            Fixture::Record(source) => {
                let mut recording = source.recording()?;
                recording.keeps_failures_apart = true;
                let recorder = recording.start(&std::env::current_exe()?)?;
                recorder.cover(&mut host)?;
                greet(&host, recorder.dir(), out)?;
                let mut word = next_word()?;
                while word == "calls" {
                    say(out, &json!({"problems": [], "calls": []}))?;
                    word = next_word()?;
                }
                let problems = match recorder
                    .finish(&Ended { exit: Exit::Code(0), interrupted: word != "passed" })?
                {
                    Saved::InPlace(_) => Vec::new(),
                    Saved::Beside(path) => vec![format!(
                        "the test did not pass, so its recording is in {}",
                        path.display()
                    )],
                    Saved::Nothing => vec![format!(
                        "nothing was recorded.\n{}",
                        crate::guard::HOW_TO_POINT_AN_SDK
                    )],
                };
                say(out, &json!({"problems": problems, "calls": []}))?;
            }
        }
        Ok(exit_code::FINE)
    }
}

/// A variable that is `null` must be removed.
fn greet(host: &Command, dir: &Path, out: &mut dyn Write) -> Result<()> {
    let env: BTreeMap<_, _> = host
        .get_envs()
        .map(|(name, value)| (name.to_string_lossy(), value.map(|value| value.to_string_lossy())))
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
