//! One spawn of the fake.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::__internal::versions::PINNED;

use super::table::ms;
use super::timing::{interleaved, time};
use super::{Bench, TURN, inputs};
use crate::workspace::output;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let fresh = bench.shim("fresh", &["hello", "--repeat"])?;
    fs::write(bench.path("turn"), output(&mut call(bench, &fresh, &TURN))?)?;
    let glibc = bench.shim_of(&bench.glibc_program, "fresh-glibc", &["hello", "--repeat"])?;
    let worn = bench.shim("worn", &["hello", "--repeat"])?;
    let continuing = [&TURN[..], &["--continue"]].concat();
    for args in [&TURN[..], &continuing] {
        (0..5000).try_for_each(|_| time(&mut call(bench, &worn, args)).map(drop))?;
    }
    inputs::many_runs(1000).save(&bench.path("many.jsonl"))?;
    let many = bench.shim("many", &["many.jsonl"])?;
    let mut prompts = (0..1000).rev().map(|number| format!("Prompt {number}"));
    let claudeless = bench.installed("clients/claudeless/bin/claudeless")?;
    let [cat, fake, glibc, peer, worn, continued, many] = interleaved(
        500,
        [
            &mut || cat_turn(bench),
            &mut || call(bench, &fresh, &TURN),
            &mut || call(bench, &glibc, &TURN),
            &mut || {
                let mut command = bench.command(&claudeless, &TURN);
                command
                    .env("CLAUDELESS_RESPONSE_DELAY_MS", "0")
                    .env("TMPDIR", bench.dir.path());
                command
            },
            &mut || call(bench, &worn, &TURN),
            &mut || call(bench, &worn, &continuing),
            &mut || {
                call(
                    bench,
                    &many,
                    &[&["-p", &prompts.next().unwrap_or_default()], &TURN[2..]].concat(),
                )
            },
        ],
    )?;
    let projects = fs::read_dir(fresh.with_file_name("config").join("projects"));
    ensure!(projects.is_ok(), "the timed turn wrote no transcript");
    let cli = OfflineCli::new(&download::fetch(&PINNED)?, &Script::saying("Hello."))?;
    let [real] = interleaved(9, [&mut || bench.real_turn(&cli)])?;
    let turn = ms("One replayed turn with its transcript, spawn to exit", fake);
    turn.beside("`cat`", cat, "at most 1.4×");
    turn.faster_than("claudeless 0.4.0", peer, "at least 4×");
    turn.faster_than("the real CLI", real, "at least 100×");
    ms("The same, glibc build", glibc).beside("`cat`", cat, "at most 2×");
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
        let args = inputs::session_arguments();
        bench.reading(&format!("prompts-{turns}"), call(bench, &fake, &args))
    };
    let [cat, one] = interleaved(300, [&mut || cat_turn(bench), &mut || session(1)])?;
    ms("One turn after an SDK's handshake", one).beside("`cat`", cat, "");
    let [short, long] = interleaved(3, [&mut || session(1000), &mut || session(10_000)])?;
    ms("10,000 turns in one process", long).beside("1,000 turns", short, "about 10×");
    Ok(())
}

/// A call of a shim. It has a config folder beside the shim, so that it writes a transcript.
fn call(bench: &Bench, shim: &Path, args: &[&str]) -> Command {
    let mut command = bench.command(shim, args);
    command.env("CLAUDE_CONFIG_DIR", shim.with_file_name("config"));
    command
}

/// `cat` gets the variable too, because a changed environment costs the spawner time.
fn cat_turn(bench: &Bench) -> Command {
    call(bench, Path::new("/bin/cat"), &["turn"])
}
