//! Scripts: a turn with tools on each engine, and the time for many replies.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::__internal::versions::PINNED;
use serde_json::{Value, json};

use super::table::{list, ms};
use super::timing::{interleaved, median, time};
use super::{Bench, TURN, inputs};

const ROUNDS: usize = 200;
const REAL_ROUNDS: usize = 9;

pub const EDITS: &str = r#"
[[reply]]
tools = [{ name = "Write", input = { file_path = "a.txt", content = "one\n" } }]
[[reply]]
tools = [{ name = "Edit", input = { file_path = "a.txt", old_string = "one", new_string = "two" } }]
[[reply]]
text = "Done."
"#;

/// claudeless cannot ask its host, so its tools are approved here.
const CLAUDELESS_EDITS: &str = r#"
tools = { mode = "live", Write.approve = true, Edit.approve = true }
[[responses]]
on = "*"
say = "Done."
tools = [
  { call = "Write", input = { file_path = "a.txt", content = "one\n" } },
  { call = "Edit", input = { file_path = "a.txt", old_string = "one", new_string = "two" } },
]
"#;

const SDK_ARGUMENTS: [&str; 7] = [
    "--output-format",
    "stream-json",
    "--verbose",
    "--input-format",
    "stream-json",
    "--permission-prompt-tool",
    "stdio",
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    turn_with_edits(bench)?;
    many_replies(bench)
}

fn turn_with_edits(bench: &Bench) -> Result<()> {
    fs::write(bench.path("edits.toml"), EDITS.repeat(ROUNDS))?;
    fs::write(bench.path("peer.toml"), CLAUDELESS_EDITS)?;
    let fake = bench.shim("edits", &["edits.toml"])?;
    let claudeless = bench.installed("clients/claudeless/bin/claudeless")?;
    let file = bench.path("a.txt");
    let mut own = Vec::new();
    let mut peer = Vec::new();
    for _ in 0..ROUNDS {
        // With a config folder the fake writes a transcript, as the other two do.
        let mut command = bench.command(&fake, &SDK_ARGUMENTS);
        command.env("CLAUDE_CONFIG_DIR", bench.path("config"));
        own.push(time_as_host(&mut command)?);
        check_and_remove(&file)?;

        let mut command = bench.command(&claudeless, &TURN);
        command
            .args(["--scenario", "peer.toml"])
            .env("CLAUDELESS_RESPONSE_DELAY_MS", "0")
            .env("TMPDIR", bench.dir.path());
        peer.push(time(&mut command)?);
        check_and_remove(&file)?;
    }

    let script = Script::parse("edits", EDITS.repeat(REAL_ROUNDS))?;
    let cli = OfflineCli::new(&download::fetch(&PINNED)?, &script)?;
    let mut real = Vec::new();
    for _ in 0..REAL_ROUNDS {
        real.push(time_as_host(&mut bench.real_call(&cli, &SDK_ARGUMENTS))?);
        check_and_remove(&file)?;
    }

    let row = ms(
        "A scripted turn: Write, Edit and their permission requests",
        median(own),
    );
    row.faster_than("the real CLI", median(real), "at least 50×");
    row.faster_than("claudeless 0.4.0", median(peer), "faster");
    Ok(())
}

fn check_and_remove(file: &Path) -> Result<()> {
    let content = fs::read_to_string(file).context("the turn wrote no file")?;
    ensure!(content == "two\n", "the turn left {content:?}");
    Ok(fs::remove_file(file)?)
}

/// Milliseconds from spawn to exit, for a host that sends one prompt and allows every tool.
fn time_as_host(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().context("no stdin")?;
    let mut lines = BufReader::new(child.stdout.take().context("no stdout")?).lines();
    stdin.write_all(inputs::session(1).as_bytes())?;
    let mut requests = 0;
    for line in &mut lines {
        let line = line?;
        // The host parses little, so that the time is the CLI's.
        if line.contains(r#""subtype":"can_use_tool""#) {
            let event: Value = serde_json::from_str(&line)?;
            let allow = json!({"behavior": "allow", "updatedInput": event["request"]["input"]});
            let response =
                json!({"subtype": "success", "request_id": event["request_id"], "response": allow});
            let answer = json!({"type": "control_response", "response": response});
            stdin.write_all(format!("{answer}\n").as_bytes())?;
            requests += 1;
        } else if line.contains(r#""type":"result""#) {
            break;
        }
    }
    drop(stdin);
    lines.for_each(drop);
    ensure!(child.wait()?.success(), "{command:?} failed");
    ensure!(requests > 0, "{command:?} asked for no permission");
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

/// Whole `replay` commands, so reading the script and verification are in the time.
fn many_replies(bench: &Bench) -> Result<()> {
    const TEXT: &str = "[[reply]]\ntext = 'Done.'\n";
    const READ: &str = "[[reply]]\ntools = [{ name = 'Read', input.file_path = 'peer.toml' }]\n";
    let mut turns = Vec::new();
    let mut tools = Vec::new();
    for count in [100, 1000, 10_000] {
        fs::write(bench.path("turns.toml"), TEXT.repeat(count))?;
        fs::write(bench.path("prompts"), inputs::session(count as u32))?;
        fs::write(bench.path("tools.toml"), READ.repeat(count - 1) + TEXT)?;
        let replay = |script, args: &[&str]| {
            bench.tool(&[&["replay", script, "--", "claude"], args].concat())
        };
        let [in_turns, in_tools] = interleaved(
            3,
            [
                &mut || bench.reading("prompts", replay("turns.toml", &SDK_ARGUMENTS)),
                &mut || replay("tools.toml", &TURN),
            ],
        )?;
        turns.push(in_turns);
        tools.push(in_tools);
    }
    list(
        "`replay` of 100, 1,000 and 10,000 replies, one per turn",
        &turns,
        "ms",
        "linear",
    );
    list("The same as tool calls of one turn", &tools, "ms", "linear");
    Ok(())
}
