//! Runs of 100 MB, through each command that reads or writes one.

use anyhow::Result;

use super::table::{list, rate};
use super::timing::{interleaved, peak_mb};
use super::{Bench, TURN, inputs};

const MEMORY: &str = "32 MB plus 3× the longest line";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let call = [&TURN[..], &["--include-partial-messages"]].concat();
    let host = |verb: &[&str]| bench.tool(&[verb, &["--", "claude"], &call].concat());
    let record = || host(&["record", "-o", "large.jsonl", "--claude", "cli"]);
    let replay = || host(&["replay", "large.jsonl"]);
    let peaks = |name: &str| {
        let [record, decode, replay] = [record(), bench.tool(&["decode", "printed"]), replay()]
            .map(|command| peak_mb(&command));
        list(
            &format!("Peak memory on {name}: record, decode, replay"),
            &[record?, decode?, replay?],
            "MB",
            MEMORY,
        );
        anyhow::Ok(())
    };
    for (name, stream) in [
        ("tool calls", inputs::one_long_turn(100)?),
        ("deltas", inputs::one_long_answer(100)?),
    ] {
        bench.write_cli_that_prints(&stream)?;
        peaks(&format!("100 MB of {name}"))?;
        let in_rate = |ms| stream.len() as f64 / 1000.0 / ms;
        let fake = bench.shim("large-shim", &["large.jsonl", "--repeat"])?;
        let [cat, played, whole, glibc] = interleaved(
            11,
            [
                &mut || bench.command("/bin/cat", &["printed"]),
                &mut || bench.command(&fake, &call),
                &mut { replay },
                &mut || {
                    let mut command = bench.command(&bench.glibc_program, &[]);
                    command.args(replay().get_args());
                    command
                },
            ],
        )?
        .map(in_rate);
        rate(&format!("100 MB of {name}, from a shim"), played).beside(
            "`cat`",
            cat,
            "at least 0.33×",
        );
        rate(&format!("100 MB of {name}, by `replay`"), whole).beside(
            "`cat`",
            cat,
            "at least 0.33×",
        );
        rate("The same, glibc build", glibc).beside("`cat`", cat, "at least 0.33×");
        let others = interleaved(
            3,
            [
                &mut { record },
                &mut || bench.tool(&["check", "large.jsonl"]),
                &mut || bench.tool(&["show", "large.jsonl"]),
                &mut || bench.tool(&["diff", "large.jsonl", "large.jsonl"]),
            ],
        )?;
        list(
            &format!("100 MB of {name}: `record`, `check`, `show`, `diff`"),
            &others.map(in_rate),
            "MB/s",
            "",
        );
    }
    bench.write_cli_that_prints(&inputs::one_long_line(100)?)?;
    peaks("one line of 100 MB")
}
