//! What a test costs through each helper: setting up a fake, one call, and verifying it.

use std::fs;

use anyhow::{Context, Result};

use super::Bench;
use super::table::list;
use crate::workspace::output;
use crate::{clients, package, workspace};

/// The times of each helper, in the order of [`TESTS`].
type Times = Vec<f64>;

const TESTS: [(&str, &str); 4] = [
    ("a built-in", "at most 15 ms"),
    ("a recording with a mask", "at most 15 ms"),
    ("a script of 2 replies", "at most 15 ms"),
    ("a script of 1,000 replies", ""),
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    fs::write(bench.path("notes.txt"), "Some notes.\n")?;
    super::inputs::many_runs(1).save(&bench.path("numbered.jsonl"))?;
    let rust = bench.installed("release/examples/time-libraries")?;
    let rust: Times = serde_json::from_str(&output(&mut bench.command(rust, &["helper"]))?)?;
    let helpers = [pytest(bench)?, node(bench)?, rust];
    for (position, (name, target)) in TESTS.into_iter().enumerate() {
        let times = helpers.each_ref().map(|times| times[position]);
        let path = format!("A test with one call of {name}: pytest, Node, Rust");
        list(&path, &times, "ms", target);
    }
    Ok(())
}

fn pytest(bench: &Bench) -> Result<Times> {
    for name in ["conftest.py", "test_times.py"] {
        fs::copy(workspace::path("xtask/bench").join(name), bench.path(name))?;
    }
    let arguments = [
        "-m",
        "pytest",
        "-qs",
        "-p",
        "claude_cassette.plugin",
        "test_times.py",
    ];
    let mut command = bench.command(clients::python_tool("python")?, &arguments);
    command
        .env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        .env("PYTHONPATH", workspace::path("packages/python"))
        .env("TIMED_PROGRAM", &bench.program);
    output(&mut command)?;
    Ok(serde_json::from_slice(&fs::read(
        bench.path("times.json"),
    )?)?)
}

fn node(bench: &Bench) -> Result<Times> {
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
    fs::copy(
        workspace::path("xtask/bench/times.mjs"),
        bench.path("times.mjs"),
    )?;
    let printed = output(&mut bench.command("node", &["times.mjs"]))?;
    serde_json::from_str(&printed).context("Node printed no times")
}
