//! The test helpers, the transport and the decoder, as other programs call them.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::table::{list, ms};
use super::timing::interleaved;
use super::{Bench, inputs};
use crate::workspace::output;
use crate::{package, workspace};

pub(super) fn run(bench: &Bench) -> Result<()> {
    fs::write(bench.path("stream"), inputs::agent_turns(50)?)?;
    let timer = workspace::target("release/examples/time-libraries")?;
    let [decoder, ask, further, rust]: [f64; 4] =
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
    transports(bench)?;
    let times = [python(bench)?, node(bench)?, rust];
    list(
        "Setting up and verifying a fake: Python, Node, Rust",
        &times,
        "ms",
        "at most 15 ms",
    );
    Ok(())
}

/// Each client as a whole process, through its adapter.
fn transports(bench: &Bench) -> Result<()> {
    let peer = workspace::target("release/examples/claude-codes")?;
    for (name, fault, rounds) in [
        ("one turn", "say=Hello", 50),
        ("a turn with a 50 MB line", "huge-line=50000000", 5),
    ] {
        let fake = bench.shim("transported", &["hello", "--repeat", "--fault", fault])?;
        let request = json!({"claude": fake, "prompts": ["Say hello."], "timeout_ms": 60_000});
        fs::write(bench.path("request"), request.to_string())?;
        let [own, peer] = interleaved(
            rounds,
            [
                &mut || bench.reading("request", bench.tool(&["adapter"])),
                &mut || bench.reading("request", bench.command(&peer, &[])),
            ],
        )?;
        ms(&format!("The transport as a process, {name}"), own).beside(
            "claude-codes 2.1.316",
            peer,
            "",
        );
    }
    Ok(())
}

fn python(bench: &Bench) -> Result<f64> {
    let python = "import sys, time, claude_cassette._fake as f
f._program = lambda: sys.argv[1]
start = time.perf_counter()
for _ in range(200): f.Fake.playing('hello').close()
print((time.perf_counter() - start) * 5)";
    let python = output(
        bench
            .command("python3", &["-c", python])
            .arg(&bench.program)
            .env("PYTHONPATH", workspace::path("packages/python")),
    )?;
    Ok(python.trim().parse()?)
}

fn node(bench: &Bench) -> Result<f64> {
    let modules = bench.path(&format!(
        "node_modules/claude-cassette-{}",
        package::PLATFORM
    ));
    fs::create_dir_all(&modules)?;
    fs::copy(&bench.program, modules.join("claude-cassette"))?;
    workspace::run(
        bench
            .command("cp", &["-R"])
            .arg(workspace::path("packages/npm"))
            .arg("node_modules/claude-cassette"),
    )?;
    let node = "const { startFake } = await import('claude-cassette'), start = performance.now();
for (let i = 0; i < 200; i++) await (await startFake('hello')).verify().catch(() => {});
console.log((performance.now() - start) / 200);";
    let node = output(&mut bench.command("node", &["--input-type=module", "-e", node]))?;
    Ok(node.trim().parse()?)
}
