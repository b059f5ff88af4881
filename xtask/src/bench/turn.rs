//! One spawn of the fake.

use std::fs;

use anyhow::Result;
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::__internal::versions::PINNED;

use super::table::ms;
use super::timing::{interleaved, time};
use super::{Bench, TURN, inputs};
use crate::workspace;
use crate::workspace::output;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let fresh = bench.shim("fresh", &["hello", "--repeat"])?;
    fs::write(
        bench.path("turn"),
        output(&mut bench.command(&fresh, &TURN))?,
    )?;
    let worn = bench.shim("worn", &["hello", "--repeat"])?;
    let continuing = [&TURN[..], &["--continue"]].concat();
    for args in [&TURN[..], &continuing] {
        (0..5000).try_for_each(|_| time(&mut bench.command(&worn, args)).map(drop))?;
    }
    inputs::many_runs(1000).save(&bench.path("many.jsonl"))?;
    let many = bench.shim("many", &["many.jsonl"])?;
    let mut prompts = (0..1000).rev().map(|number| format!("Prompt {number}"));
    let claudeless = workspace::target("clients/claudeless/bin/claudeless")?;
    let [cat, fake, peer, worn, continued, many] = interleaved(
        500,
        [
            &mut || bench.command("/bin/cat", &["turn"]),
            &mut || bench.command(&fresh, &TURN),
            &mut || {
                let mut command = bench.command(&claudeless, &TURN);
                command
                    .env("CLAUDELESS_RESPONSE_DELAY_MS", "0")
                    .env("TMPDIR", bench.dir.path());
                command
            },
            &mut || bench.command(&worn, &TURN),
            &mut || bench.command(&worn, &continuing),
            &mut || {
                bench.command(
                    &many,
                    &[&["-p", &prompts.next().unwrap_or_default()], &TURN[2..]].concat(),
                )
            },
        ],
    )?;
    let cli = OfflineCli::new(&download::fetch(&PINNED)?, &Script::saying("Hello."))?;
    let [real] = interleaved(9, [&mut || bench.real_turn(&cli)])?;
    let turn = ms("One replayed turn, spawn to exit", fake);
    turn.beside("`cat`", cat, "at most 2×");
    turn.faster_than("claudeless 0.4.0", peer, "at least 3×");
    turn.faster_than("the real CLI", real, "at least 100×");
    ms("After 10,000 spawns", worn).beside("the first", fake, "at most 2×");
    ms("The same with `--continue`", continued).beside("the first", fake, "at most 2×");
    ms("From a cassette of 1,000 runs", many).beside("the first", fake, "at most 2×");
    sessions(bench)
}

/// Calls as the SDKs make them: a handshake, and then prompts on stdin.
fn sessions(bench: &Bench) -> Result<()> {
    let fake = bench.shim("session", &["hello", "--repeat"])?;
    for turns in [1, 1000, 10_000] {
        fs::write(
            bench.path(&format!("prompts-{turns}")),
            inputs::session(turns),
        )?;
    }
    let session = |turns: u32| {
        let args = [&TURN[2..], &["--input-format", "stream-json"]].concat();
        bench.reading(&format!("prompts-{turns}"), bench.command(&fake, &args))
    };
    let [cat, one] = interleaved(
        300,
        [&mut || bench.command("/bin/cat", &["turn"]), &mut || {
            session(1)
        }],
    )?;
    ms("One turn after an SDK's handshake", one).beside("`cat`", cat, "");
    let [short, long] = interleaved(3, [&mut || session(1000), &mut || session(10_000)])?;
    ms("10,000 turns in one process", long).beside("1,000 turns", short, "about 10×");
    Ok(())
}
