//! The transport and the decoder, as other programs call them.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::table::{list, ms};
use super::timing::interleaved;
use super::{Bench, inputs};
use crate::workspace::output;

pub(super) fn run(bench: &Bench) -> Result<()> {
    fs::write(bench.path("stream"), inputs::agent_turns(50)?)?;
    let timer = bench.installed("release/examples/time-libraries")?;
    let [decoder, ask, further]: [f64; 3] =
        serde_json::from_str(&output(&mut bench.command(timer, &["stream"]))?)?;
    list(
        "`Decoder::push`, 50 MB of agent turns",
        &[decoder],
        "MB/s",
        "",
    );
    list(
        "`Transport::ask`, and a further `Conversation::turn`",
        &[ask, further],
        "ms",
        "",
    );
    transports(bench)
}

/// Each client as a whole process, through its adapter.
fn transports(bench: &Bench) -> Result<()> {
    let peer = bench.installed("release/examples/claude-codes")?;
    for (name, option, rounds, target) in [
        ("its first turn", "--say=Hello", 200, "at most 1×"),
        (
            "its first turn on release 2.1.220",
            "--as-version=2.1.220",
            50,
            "",
        ),
        (
            "a turn with a 50 MB line",
            "--fault=huge-line=50000000",
            5,
            "",
        ),
    ] {
        let fake = bench.shim("transported", &["hello", "--repeat", option])?;
        let request = json!({"claude": fake, "prompts": ["Say hello."], "timeout_ms": 60_000});
        fs::write(bench.path("request"), request.to_string())?;
        let [own, glibc, peer] = interleaved(
            rounds,
            [
                &mut || bench.reading("request", bench.tool(&["adapter"])),
                &mut || bench.reading("request", bench.command(&bench.glibc_program, &["adapter"])),
                &mut || bench.reading("request", bench.command(&peer, &[])),
            ],
        )?;
        ms(&format!("The transport as a process, {name}"), own).beside(
            "claude-codes 2.1.316",
            peer,
            target,
        );
        ms("The same, glibc build", glibc).beside("claude-codes 2.1.316", peer, target);
    }
    Ok(())
}
