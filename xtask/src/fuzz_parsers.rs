//! `cargo xtask fuzz-parsers`: coverage-guided fuzzing of the parsers that are written here.

use std::fs;
use std::process::Command;

use anyhow::Result;
use claude_cassette::__internal::cassette::{Stream, builtin_names};
use claude_cassette::__internal::fault::FaultKind;

use crate::workspace;
use crate::workspace::{cargo, run};

/// Fuzz the decoder, the cassette reader and compiler, redaction, the argument grammar, scripts and faults with libFuzzer
#[derive(clap::Args)]
pub struct FuzzParsers {
    /// How long to run
    #[arg(default_value_t = 300)]
    seconds: u32,
}

impl FuzzParsers {
    pub fn run(self) -> Result<()> {
        let corpus = workspace::target("fuzz-corpus")?;
        fs::create_dir_all(&corpus)?;
        for (number, seed) in seeds()?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        let mut build = cargo();
        build.args([
            "build",
            "--quiet",
            "-p",
            "xtask",
            "--features",
            "libfuzzer",
            "--example",
            "fuzz-parsers",
        ]);
        run(build.env(
            "RUSTC_WORKSPACE_WRAPPER",
            workspace::path("xtask/fuzz/instrument.sh"),
        ))?;
        let mut fuzzer = Command::new(workspace::target("debug/examples/fuzz-parsers")?);
        fuzzer
            .args([format!("-max_total_time={}", self.seconds)])
            .args([
                "-max_len=6000",
                "-timeout=5",
                "-verbosity=0",
                "-print_final_stats=1",
            ]);
        run(fuzzer.arg(corpus).current_dir(workspace::target("")?))
    }
}

/// A built-in is longer than an input may be, so its lines also come a few at a time.
fn short_cassettes(name: &str) -> Vec<Vec<u8>> {
    let file = fs::read_to_string(workspace::path(format!("cassettes/{name}.jsonl")));
    let lines: Vec<_> = file.iter().flat_map(|file| file.lines()).collect();
    let with_start = |few: &[&str]| format!("c{}\n", [&lines[..2], few].concat().join("\n")).into();
    lines
        .get(2..)
        .unwrap_or_default()
        .chunks(3)
        .map(with_start)
        .collect()
}

/// Each starts with the letter of its parser.
fn seeds() -> Result<Vec<Vec<u8>>> {
    let mut seeds = Vec::new();
    for name in builtin_names() {
        let run = claude_cassette::__internal::inspect::load(name)?
            .runs
            .swap_remove(0);
        seeds.extend(
            run.bytes(Stream::Stdout)
                .split_inclusive(|byte| *byte == b'\n')
                .rev()
                .take(2)
                .map(|line| [b"d", line].concat()),
        );
        seeds.push(format!("a{}", run.start.argv.join(" ")).into());
        seeds.extend(short_cassettes(name));
        for (letter, ending) in [(b"c", "jsonl"), (b"s", "toml")] {
            seeds.extend(
                fs::read(workspace::path(format!("cassettes/{name}.{ending}")))
                    .map(|file| [letter, &file[..]].concat()),
            );
        }
    }
    seeds.extend(
        FaultKind::ALL
            .iter()
            .map(|name| format!("f{name}=result:usage.input_tokens=1").into()),
    );
    seeds.push(
        br#"fa.*.b
{"a":[{"b":1,"c":","},{"c":2,"b":[]}]}"#
            .into(),
    );
    Ok(seeds)
}
