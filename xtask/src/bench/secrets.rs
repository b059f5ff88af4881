//! How the time to record and to replay grows with the number of secrets.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::table::list;
use super::timing::{interleaved, time};
use super::{Bench, TURN, inputs};

pub(super) fn run(bench: &Bench) -> Result<()> {
    recording(bench)?;
    session(bench)?;
    many_runs(bench)
}

fn recording(bench: &Bench) -> Result<()> {
    let mut times = Vec::new();
    for count in [3_000, 30_000, 300_000] {
        fs::write(bench.path("secrets.txt"), tool_results(count))?;
        let mut record = || {
            let _ = fs::remove_file(bench.path("secrets.jsonl"));
            bench.tool(&[
                "record",
                "-o",
                "secrets.jsonl",
                "--claude",
                "/bin/cat",
                "--",
                "claude",
                "secrets.txt",
            ])
        };
        let [time] = interleaved(3, [&mut record])?;
        times.push(time);
    }
    list(
        "`record` of 3,000, 30,000 and 300,000 different secrets",
        &times,
        "ms",
        "linear",
    );
    Ok(())
}

/// One process, whose prompts each hold a secret.
fn session(bench: &Bench) -> Result<()> {
    let arguments = inputs::session_arguments();
    let fake = bench.shim("answering", &["hello", "--repeat"])?;
    let mut times = Vec::new();
    for count in [100, 1000, 10_000] {
        let prompts = (1..=count).map(text_with_secret);
        fs::write(bench.path("prompts"), inputs::session_of(prompts))?;
        let mut record = bench.tool(&["record", "-o", "session.jsonl", "--claude"]);
        record.arg(&fake).args(["--", "claude"]).args(&arguments);
        time(&mut bench.reading("prompts", record))?;
        let mut replay = || {
            let mut replay = bench.tool(&["replay", "session.jsonl", "--", "claude"]);
            replay.args(&arguments);
            bench.reading("prompts", replay)
        };
        times.extend(interleaved(3, [&mut replay])?);
    }
    let path = "`replay` of a session of 100, 1,000 and 10,000 prompts, each with a secret";
    list(path, &times, "ms", "linear");
    Ok(())
}

/// One call of a shim, each of whose runs has a secret in its prompt.
fn many_runs(bench: &Bench) -> Result<()> {
    let mut times = Vec::new();
    for count in [100, 1000, 10_000] {
        let mut cassette = inputs::many_runs(count as usize);
        for run in &mut cassette.runs {
            run.start.argv[1] += " API_TOKEN=<cassette:secret>";
        }
        cassette.save(&bench.path("runs.jsonl"))?;
        let fake = bench.shim("secret", &["runs.jsonl"])?;
        let mut numbers = (0..count).rev();
        let mut call = || {
            let number = numbers.next().unwrap_or_default();
            let prompt = format!("Prompt {number} {}", text_with_secret(number));
            bench.command(&fake, &[&["-p", &prompt], &TURN[2..]].concat())
        };
        times.extend(interleaved(50, [&mut call])?);
    }
    let path = "One call of a shim of 100, 1,000 and 10,000 runs, each with a secret";
    list(path, &times, "ms", "");
    Ok(())
}

/// Events that each name a new secret.
fn tool_results(count: u64) -> String {
    let event = |number| json!({"type": "user", "tool_use_result": text_with_secret(number)});
    (1..=count)
        .map(|number| format!("{}\n", event(number)))
        .collect()
}

/// All the secrets start alike, which is the hardest case.
fn text_with_secret(number: u64) -> String {
    let scattered = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    format!("API_TOKEN=made-up-{scattered:016x}")
}
