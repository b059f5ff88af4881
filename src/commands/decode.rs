//! `decode`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::tell;
use crate::decode::{Decoder, Ending, Item, Options, Problem, Totals, Verdict};
use crate::util::exit_code;
use crate::util::file_error::{LFS_POINTER_CAUSE, LFS_POINTER_START};
use crate::util::text::{excerpt, printable};
use crate::util::utf16::Utf16;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claude -p hi --output-format stream-json --verbose | claude-cassette decode --json"
)]
pub struct Decode {
    /// The capture: stream-json, json, or json --verbose [default: stdin]
    file: Option<PathBuf>,
    /// Print one JSON line per verdict
    #[arg(long)]
    json: bool,
    /// The CLI's exit code
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// The CLI's captured stderr
    #[arg(long, value_name = "FILE")]
    stderr: Option<PathBuf>,
    /// Fail a turn in which no tool's name starts with this
    #[arg(long, value_name = "PREFIX")]
    require_tools: Vec<String>,
    /// Fail a turn that has no structured output
    #[arg(long)]
    expect_structured: bool,
    /// The capture of the run that this one resumed
    #[arg(long, value_name = "FILE")]
    after: Option<PathBuf>,
}

impl Decode {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let stderr = match &self.stderr {
            Some(path) => fs::read(path).with_context(|| path.display().to_string())?,
            None => Vec::new(),
        };
        let ending = Ending {
            exit_code: self.exit_code,
            stderr: &String::from_utf8_lossy(&stderr),
        };
        let after = self.after.as_deref().map(final_totals).transpose()?;
        let options = Options {
            require_tools: self.require_tools,
            expect_structured: self.expect_structured,
            after,
            ..Options::default()
        };

        let mut turn = 0;
        let print = |item: Item<'_>, out: &mut dyn Write| match item {
            Item::Verdict(verdict) if self.json => {
                serde_json::to_writer(&mut *out, &verdict)?;
                writeln!(out)
            }
            Item::Verdict(verdict) => {
                turn += 1;
                print_verdict(turn, *verdict, out)
            }
            Item::Problem(problem) => {
                tell(&format!("after the last result, {}", describe(&problem)));
                Ok(())
            }
            Item::Event(_) => Ok(()),
        };
        let mut decoder = Decoder::new(options);
        feed(self.file.as_deref(), &mut decoder, &ending, out, print)?;
        Ok(exit_code::FINE)
    }
}

fn print_verdict(turn: u64, verdict: Verdict, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "turn {turn}: {}", verdict.summary())?;
    for detail in details(verdict) {
        for line in detail.split('\n') {
            writeln!(out, "  {}", printable(line))?;
        }
    }
    Ok(())
}

fn final_totals(path: &Path) -> Result<Totals> {
    let mut decoder = Decoder::new(Options::default());
    let mut events = 0_u64;
    feed(
        Some(path),
        &mut decoder,
        &Ending::default(),
        &mut io::sink(),
        |item, _| {
            events += u64::from(matches!(item, Item::Event(_)));
            Ok(())
        },
    )?;
    ensure!(
        events > 0,
        "{}: --after needs the earlier run's JSON output, and this holds no event",
        path.display()
    );
    Ok(decoder.totals())
}

/// Decodes a file or stdin. `out` is flushed whenever the input may be about to pause.
fn feed(
    path: Option<&Path>,
    decoder: &mut Decoder,
    ending: &Ending<'_>,
    out: &mut dyn Write,
    mut print: impl FnMut(Item<'_>, &mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let path = path.filter(|path| *path != Path::new("-"));
    let name = path.map_or("stdin".into(), |path| path.display().to_string());
    let mut input: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).context(name.clone())?),
        None => Box::new(io::stdin()),
    };
    let mut buffer = vec![0; 128 << 10];
    for reads in 0_u64.. {
        let length = input.read(&mut buffer).with_context(|| name.clone())?;
        let chunk = &buffer[..length];
        if reads == 0 {
            refuse_other_files(&name, chunk)?;
        }
        let mut printed = Ok(());
        let sink = |item: Item<'_>| {
            if printed.is_ok() {
                printed = print(item, out);
            }
        };
        if chunk.is_empty() {
            decoder.finish(ending, sink);
            return Ok(printed?);
        }
        decoder.push(chunk, sink);
        printed?;
        out.flush()?;
    }
    Ok(())
}

/// Fails if the `start` of the input shows that it is not the CLI's output.
fn refuse_other_files(name: &str, start: &[u8]) -> Result<()> {
    if start.starts_with(br#"{"claude_cassette""#) {
        bail!("{name} is a cassette, not the CLI's output: `show` prints its verdicts");
    }
    if Utf16::of(start).is_some() {
        bail!("{name} is UTF-16: save it as UTF-8");
    }
    if start.starts_with(LFS_POINTER_START.as_bytes()) {
        bail!("{name}: {LFS_POINTER_CAUSE}");
    }
    Ok(())
}

/// The lines that are printed under a verdict's summary.
fn details(verdict: Verdict) -> Vec<String> {
    let mut details = Vec::new();
    details.extend(verdict.text);
    details.extend(verdict.error);
    if verdict.local_command {
        details.push("a local command, not an answer of the model".into());
    }
    for call in verdict.tool_calls {
        details.push(format!("called: {}", call.name));
    }
    for name in verdict.denied_tools {
        details.push(format!("denied: {name}"));
    }
    if let Some(time) = verdict.resets_at.and_then(timestamp) {
        details.push(format!("the usage window resets at {time}"));
    }
    details.extend(verdict.problems.iter().map(describe));
    details
}

fn timestamp(unix_seconds: u64) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(unix_seconds.try_into().ok()?).ok()
}

fn describe(problem: &Problem) -> String {
    let place = if problem.path.is_empty() {
        String::new()
    } else {
        format!(" at {}", problem.path)
    };
    format!(
        "problem in line {}{place}: {}",
        problem.line,
        excerpt(&problem.found, 200)
    )
}
