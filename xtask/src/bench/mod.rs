//! `cargo xtask bench`: each path beside its peer, in one run.

mod inputs;
mod timing;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use claude_cassette::api::Script;
use claude_cassette::release::{self, PINNED};
use claude_cassette::rig::Rig;
use timing::{interleaved, peak_mb, time};

use crate::workspace::{self, cargo, output, run};
use crate::{clients, package, sandbox};

const TURN: [&str; 5] = ["-p", "Say hello.", "--output-format", "stream-json", "--verbose"];

type Section = (&'static str, fn(&Bench) -> Result<()>);

const SECTIONS: [Section; 8] = [
    ("turn", Bench::turn),
    ("decode", Bench::decode),
    ("line", Bench::long_line),
    ("large", Bench::large_run),
    ("recorder", Bench::recorder),
    ("commands", Bench::commands),
    ("helpers", Bench::helpers),
    ("conform", Bench::conform),
];

/// Time every path beside its peer, and print a Markdown table
#[derive(clap::Args)]
pub struct Options {
    /// Only this section: turn, decode, line, large, recorder, commands, helpers or conform
    section: Option<String>,
}

struct Bench {
    dir: tempfile::TempDir,
    program: PathBuf,
}

impl Options {
    pub fn run(self) -> Result<()> {
        sandbox::enter(|| {
            run(cargo().args(["build", "--quiet", "--release", "--bin", "claude-cassette"]))?;
            run(cargo()
                .args(["install", "--quiet", "claudeless@0.4.0", "--root"])
                .arg(workspace::target("clients/claudeless")?))?;
            clients::build_rust(&["--release", "--example", "claude-codes-parse"])?;
            package::compile()?;
            release::fetch(&PINNED).map(drop)
        })?;
        let bench = Bench {
            dir: claude_cassette::process::private_temp_dir()?,
            program: workspace::target("release/claude-cassette")?,
        };
        println!("| Path | Measured | Beside | Ratio | Target |\n|---|---|---|---|---|");
        SECTIONS
            .iter()
            .filter(|(name, _)| self.section.as_ref().is_none_or(|wanted| wanted == name))
            .try_for_each(|(_, section)| section(&bench))
    }
}

fn row(path: &str, measured: String, beside: String, ratio: Option<f64>, target: &str) {
    println!(
        "| {path} | {measured} | {beside} | {} | {target} |",
        ratio.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default()
    );
}

fn alone(path: &str, measured: String, target: &str) {
    row(path, measured, String::new(), None, target);
}

impl Bench {
    fn command(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(&self.dir).stdin(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn tool(&self, args: &[&str]) -> Command {
        self.command(&self.program, args)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn shim(&self, name: &str, args: &[&str]) -> Result<PathBuf> {
        Ok(output(self.tool(&["shim", name]).args(args))?.trim().into())
    }

    fn turn(&self) -> Result<()> {
        let fresh = self.shim("fresh", &["hello", "--repeat"])?;
        fs::write(self.path("turn"), output(&mut self.command(&fresh, &TURN))?)?;
        let worn = self.shim("worn", &["hello", "--repeat"])?;
        (0..10_000).try_for_each(|_| time(&mut self.command(&worn, &TURN)).map(drop))?;
        inputs::many_runs(1000).save(&self.path("many.jsonl"))?;
        let many = self.shim("many", &["many.jsonl"])?;
        let mut prompts = (0..1000).rev().map(|number| format!("Prompt {number}"));
        let claudeless = workspace::target("clients/claudeless/bin/claudeless")?;
        let [cat, fake, peer, worn, many] = interleaved(
            500,
            [
                &mut || self.command("/bin/cat", &["turn"]),
                &mut || self.command(&fresh, &TURN),
                &mut || {
                    let mut command = self.command(&claudeless, &TURN);
                    command.env("CLAUDELESS_RESPONSE_DELAY_MS", "0").env("TMPDIR", self.dir.path());
                    command
                },
                &mut || self.command(&worn, &TURN),
                &mut || {
                    self.command(
                        &many,
                        &[&["-p", &prompts.next().unwrap_or_default()], &TURN[2..]].concat(),
                    )
                },
            ],
        )?;
        let rig = Rig::new(&release::fetch(&PINNED)?, &Script::saying("Hello."))?;
        let [real] = interleaved(9, [&mut || self.real_turn(&rig)])?;
        row(
            "One replayed turn, spawn to exit",
            format!("{fake:.2} ms"),
            format!("`cat` {cat:.2} ms"),
            Some(fake / cat),
            "at most 2×",
        );
        row(
            "",
            String::new(),
            format!("claudeless 0.4.0 {peer:.2} ms"),
            Some(peer / fake),
            "at least 3× faster",
        );
        row(
            "",
            String::new(),
            format!("the real CLI {real:.0} ms"),
            Some(real / fake),
            "at least 100× faster",
        );
        row(
            "After 10,000 spawns",
            format!("{worn:.2} ms"),
            "the first".into(),
            Some(worn / fake),
            "at most 2×",
        );
        row(
            "From a cassette of 1,000 runs",
            format!("{many:.2} ms"),
            "the first".into(),
            Some(many / fake),
            "at most 2×",
        );
        Ok(())
    }

    fn real_turn(&self, rig: &Rig) -> Command {
        let mut command =
            self.command(release::cached_folder(&PINNED).unwrap_or_default().join("claude"), &[]);
        rig.offline
            .prepare(&mut command, &TURN.map(Into::into), [])
            .expect("the turn brings no settings");
        command
    }

    fn decode(&self) -> Result<()> {
        let peer = workspace::target("release/examples/claude-codes-parse")?;
        for (name, stream) in
            [("agent turns", inputs::agent_turns(50)?), ("deltas", inputs::deltas(50)?)]
        {
            fs::write(self.path("stream"), &stream)?;
            let reading = |mut command: Command| {
                command.stdin(File::open(self.path("stream")).map_or(Stdio::null(), Into::into));
                command
            };
            let times = interleaved(
                11,
                [&mut || reading(self.tool(&["decode", "--json"])), &mut || {
                    reading(self.command(&peer, &[]))
                }],
            )?;
            let [own, peer] = times.map(|ms| stream.len() as f64 / 1000.0 / ms);
            row(
                &format!("`decode`, 50 MB of {name}"),
                format!("{own:.0} MB/s"),
                format!("claude-codes 2.1.316 {peer:.0} MB/s"),
                Some(own / peer),
                "at least 3×",
            );
        }
        Ok(())
    }

    fn long_line(&self) -> Result<()> {
        for megabytes in [10, 100] {
            fs::write(
                self.path(&format!("line-{megabytes}")),
                format!(
                    "{{\"type\":\"user\",\"text\":\"{}\"}}\n",
                    "x".repeat(megabytes * 1_000_000)
                ),
            )?;
        }
        let in_small_reads = |file| {
            let mut command = self.command("sh", &["-c", "dd bs=1024 if=$1 | \"$0\" decode"]);
            command.arg(&self.program).arg(file);
            command
        };
        let [short, long] = interleaved(
            5,
            [&mut || in_small_reads("line-10"), &mut || in_small_reads("line-100")],
        )?;
        row(
            "`decode`, one 100 MB line in 1 KB writes",
            format!("{long:.0} ms"),
            format!("10 MB {short:.0} ms"),
            Some(long / short),
            "about 10×",
        );
        Ok(())
    }

    fn large_run(&self) -> Result<()> {
        let stream = inputs::one_long_turn(100)?;
        fs::write(self.path("large"), &stream)?;
        fs::write(self.path("cli"), "#!/bin/sh\nexec cat large\n")?;
        run(&mut self.command("chmod", &["+x", "cli"]))?;
        let host = |verb: &[&str]| self.tool(&[verb, &["--", "claude"], &TURN].concat());
        let recording = peak_mb(&host(&["record", "-o", "large.jsonl", "--claude", "cli"]))?;
        let fake = self.shim("large-shim", &["large.jsonl", "--repeat"])?;
        let times = interleaved(
            7,
            [
                &mut || self.command("/bin/cat", &["large"]),
                &mut || self.command(&fake, &TURN),
                &mut || host(&["replay", "large.jsonl"]),
            ],
        )?;
        let [cat, played, whole] = times.map(|ms| stream.len() as f64 / 1000.0 / ms);
        row(
            "A 100 MB run, from a shim",
            format!("{played:.0} MB/s"),
            format!("`cat` {cat:.0} MB/s"),
            Some(played / cat),
            "at least 0.33×",
        );
        row(
            "The same by `replay`, with compiling",
            format!("{whole:.0} MB/s"),
            "`cat`".into(),
            Some(whole / cat),
            "at least 0.33×",
        );
        let [decoding, replaying] = [
            peak_mb(&self.tool(&["decode", "large"]))?,
            peak_mb(&host(&["replay", "large.jsonl"]))?,
        ];
        alone(
            "Peak memory on it: decode, replay, record",
            format!("{decoding}, {replaying}, {recording} MB"),
            "32 MB plus 3× the longest line",
        );
        Ok(())
    }

    fn recorder(&self) -> Result<()> {
        fs::write(self.path("api.toml"), "[[reply]]\ntext = 'Hello.'")?;
        let launcher = release::fetch(&PINNED)?;
        let recorded = || {
            self.tool(
                &[
                    &["record", "-o", "turn.jsonl", "--script", "api.toml", "--", "claude"],
                    &TURN[..],
                ]
                .concat(),
            )
        };
        // Each side gets a new HOME for each turn, as `record` makes one.
        let rigs = (0..41)
            .map(|_| Rig::new(&launcher, &Script::saying("Hello.")))
            .collect::<Result<Vec<_>>>()?;
        let mut rigs = rigs.iter().cycle();
        let [bare, with] = interleaved(
            41,
            [&mut || self.real_turn(rigs.next().expect("a cycle does not end")), &mut { recorded }],
        )?;
        row(
            "A real turn under `record`",
            format!("{with:.0} ms"),
            format!("alone {bare:.0} ms"),
            Some(with / bare),
            "at most 1.05×",
        );

        let direct = round_trip_ms(&mut self.command("/bin/cat", &[]))?;
        let tapped = round_trip_ms(&mut self.tool(&[
            "record",
            "-o",
            "echo.jsonl",
            "--claude",
            "/bin/cat",
            "--",
            "claude",
        ]))?;
        alone(
            "Added by the recorder to a line",
            format!("{:.3} ms", (tapped - direct) / 2.0),
            "at most 1 ms",
        );
        Ok(())
    }

    fn commands(&self) -> Result<()> {
        let times = interleaved(
            50,
            [
                &mut || self.tool(&["list"]),
                &mut || self.tool(&["show", "tools/subagent"]),
                &mut || self.tool(&["check", "tools/subagent"]),
                &mut || self.tool(&["matrix"]),
            ],
        )?;
        alone(
            "`list`, `show`, `check`, `matrix`",
            format!("{} ms", times.map(|ms| format!("{ms:.1}")).join(", ")),
            "at most 20 ms",
        );
        Ok(())
    }

    fn helpers(&self) -> Result<()> {
        let python = "import sys, time, claude_cassette._fake as f
f._program = lambda: sys.argv[1]
start = time.perf_counter()
for _ in range(200): f.Fake.playing('hello').close()
print((time.perf_counter() - start) * 5)";
        let python = output(
            self.command("python3", &["-c", python])
                .arg(&self.program)
                .env("PYTHONPATH", workspace::path("packages/python")),
        )?;
        let modules = self.path(&format!("node_modules/claude-cassette-{}", package::PLATFORM));
        fs::create_dir_all(&modules)?;
        fs::copy(&self.program, modules.join("claude-cassette"))?;
        run(self
            .command("cp", &["-R"])
            .arg(workspace::path("packages/npm"))
            .arg("node_modules/claude-cassette"))?;
        let node =
            "const { startFake } = await import('claude-cassette'), start = performance.now();
for (let i = 0; i < 200; i++) await (await startFake('hello')).verify().catch(() => {});
console.log((performance.now() - start) / 200);";
        let node = output(&mut self.command("node", &["--input-type=module", "-e", node]))?;
        let [python, node] = [python.trim().parse::<f64>()?, node.trim().parse()?];
        alone(
            "Setting up and verifying a fake: Python, Node",
            format!("{python:.1}, {node:.1} ms"),
            "at most 15 ms",
        );
        Ok(())
    }

    fn conform(&self) -> Result<()> {
        alone(
            "`conform`, reference transport",
            format!("{:.1} s", time(&mut self.tool(&["conform"]))? / 1000.0),
            "at most 15 s",
        );
        Ok(())
    }
}

/// The mean time for a line to go into `command` and come back.
fn round_trip_ms(command: &mut Command) -> Result<f64> {
    const LINES: u32 = 3000;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let (mut echoes, line) = (
        BufReader::new(stdout).lines(),
        format!("{{\"type\":\"user\",\"text\":\"{}\"}}\n", "word ".repeat(100)),
    );
    let started = Instant::now();
    for _ in 0..LINES {
        stdin.write_all(line.as_bytes())?;
        echoes.next().context("no echo")??;
    }
    let mean = started.elapsed().as_secs_f64() * 1000.0 / f64::from(LINES);
    drop(stdin);
    child.wait()?;
    Ok(mean)
}
