//! Masks, `import`, `--snapshot` and `diff`, each on a small and a large input.

use std::fs;

use anyhow::Result;
use claude_cassette::__internal::cassette::{Frame, Stream};
use serde_json::json;

use super::table::{list, ms};
use super::timing::{interleaved, time, time_exiting_with};
use super::{Bench, TURN, inputs};

pub(super) fn run(bench: &Bench) -> Result<()> {
    masks(bench)?;
    import(bench)?;
    snapshot(bench)?;
    unlike_runs(bench)
}

/// The prompt names a date, and the answer repeats it.
fn masks(bench: &Bench) -> Result<()> {
    const MASK: &str = "[0-9]{4}-[0-9]{2}-[0-9]{2}";
    for (name, stream, rounds) in [
        ("one turn", inputs::hello()?, 50),
        ("10 MB of tool calls", inputs::one_long_turn(10)?, 5),
        ("10 MB of deltas", inputs::one_long_answer(10)?, 5),
    ] {
        let stream = stream.replace("the ", "2027-01-05 ");
        let call = |prompt| [&["-p", prompt], &TURN[2..], &["--include-partial-messages"]].concat();
        let recorded = call("Report on 2027-01-05.");
        bench.write_cli_that_prints(&stream)?;
        let record = [
            "record",
            "-o",
            "dated.jsonl",
            "--claude",
            "cli",
            "--",
            "claude",
        ];
        time(bench.tool(&record).args(&recorded))?;
        let replay = |options: &[&str], call: &[&str]| {
            bench.tool(&[&["replay", "dated.jsonl"], options, &["--", "claude"], call].concat())
        };
        let live = call("Report on 2027-03-15.");
        let [plain, masked] = interleaved(
            rounds,
            [&mut || replay(&[], &recorded), &mut || {
                replay(&["--mask", MASK], &live)
            }],
        )?;
        ms(&format!("`replay --mask` of {name}"), masked).beside("no mask", plain, "");
    }
    Ok(())
}

fn import(bench: &Bench) -> Result<()> {
    let mut times = Vec::new();
    for capture in [
        inputs::hello()?,
        inputs::one_long_turn(5)?,
        inputs::one_long_turn(50)?,
    ] {
        fs::write(bench.path("capture"), capture)?;
        let mut import = || bench.tool(&["import", "capture", "-o", "imported.jsonl"]);
        times.extend(interleaved(3, [&mut import])?);
    }
    list(
        "`import` of one turn, 5 MB and 50 MB",
        &times,
        "ms",
        "linear",
    );
    Ok(())
}

fn snapshot(bench: &Bench) -> Result<()> {
    for (name, prompts, rounds) in [("one prompt", 1, 50), ("2,000 prompts", 2000, 3)] {
        fs::write(bench.path("prompts"), inputs::session(prompts))?;
        let replay = |options: &[&str]| {
            let mut command = bench.tool(&["replay", "hello", "--repeat"]);
            command.args(options).args(["--", "claude"]);
            command.args(inputs::session_arguments());
            bench.reading("prompts", command)
        };
        time(&mut replay(&[
            "--snapshot",
            "sent.snap",
            "--update-snapshot",
        ]))?;
        let [plain, compared] = interleaved(
            rounds,
            [&mut || replay(&[]), &mut || {
                replay(&["--snapshot", "sent.snap"])
            }],
        )?;
        ms(&format!("`replay --snapshot` of {name}"), compared).beside("no snapshot", plain, "");
    }
    Ok(())
}

/// Two runs that have the same kinds of event, each in a random order.
fn unlike_runs(bench: &Bench) -> Result<()> {
    let mut times = Vec::new();
    for events in [3_000, 30_000, 300_000] {
        for (seed, name) in [(1, "old.jsonl"), (2, "new.jsonl")] {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut cassette = inputs::many_runs(1);
            let lines = (0..events).map(|_| {
                let event =
                    json!({"type": "system", "subtype": format!("kind_{}", random.u8(..20))});
                (0, Frame::Data(Stream::Stdout, format!("{event}\n").into()))
            });
            cassette.runs[0].frames.splice(..0, lines);
            cassette.save(&bench.path(name))?;
        }
        times.push(time_exiting_with(
            1,
            &mut bench.tool(&["diff", "old.jsonl", "new.jsonl"]),
        )?);
    }
    let path = "`diff` of unlike runs of 3,000, 30,000 and 300,000 events";
    list(path, &times, "ms", "linear");
    Ok(())
}
