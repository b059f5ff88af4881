//! The tests that the docs show pass on the fake and on the real CLI, and `--real` verifies as the fake does.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Check, NEWEST, cassette_tool, check, expect, fetch_all, scratch};
use crate::{clients, workspace};

const PAGES: [&str; 3] = ["docs/recipes.md", "docs/scripts.md", "README.md"];
const REAL: &str = "CLAUDE_CASSETTE_REAL";

pub fn prepare(_quick: bool) -> Result<()> {
    fetch_all(&[NEWEST])?;
    clients::install_python()
}

pub fn checks(_quick: bool) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for page in PAGES {
        checks.push(check(format!("{page} on the fake"), move || {
            run_page(page, "")
        }));
        checks.push(check(format!("{page} on {NEWEST}"), move || {
            run_page(page, NEWEST)
        }));
    }
    checks.push(check("both engines verify alike", verification));
    checks.push(check("both engines list the same calls", calls));
    Ok(checks)
}

fn run_page(page: &str, release: &str) -> Result<()> {
    let source = python_tests_in(page)?;
    let tests = source.matches("def test_").count();
    ensure!(tests > 0, "{page} has no test");
    let dir = scratch()?;
    fs::write(dir.path().join("test_page.py"), source)?;
    let passed = format!("{tests} passed");
    expect(pytest(dir.path())?.env(REAL, release), 0, &[&passed]).map(drop)
}

/// The page's Python blocks that have a title, as one file.
pub fn python_tests_in(page: &str) -> Result<String> {
    let text = fs::read_to_string(workspace::path(page))?;
    let mut source = String::new();
    for block in text.split("```").skip(1).step_by(2) {
        if let Some((info, code)) = block.split_once('\n')
            && info.starts_with("python title=")
        {
            source += code;
        }
    }
    Ok(source)
}

/// pytest in `dir`, with the checkout's plugin and program.
fn pytest(dir: &Path) -> Result<Command> {
    let metadata = dir.join("site/claude_cassette-0.dist-info");
    fs::create_dir_all(&metadata)?;
    fs::write(
        metadata.join("METADATA"),
        "Name: claude-cassette\nVersion: 0\n",
    )?;
    fs::write(
        metadata.join("RECORD"),
        format!("{},,\n", workspace::program()?.display()),
    )?;
    let path = std::env::join_paths([dir.join("site"), workspace::path("packages/python")])?;
    let mut command = Command::new(clients::python_tool("pytest")?);
    command
        .args(["-q", "-p", "claude_cassette.plugin", "--basetemp=tmp"])
        .env("PYTHONPATH", path)
        .current_dir(dir);
    Ok(command)
}

fn verification() -> Result<()> {
    let dir = scratch()?;
    let scripts = [
        (
            "two.toml",
            "[[reply]]\ntext = 'One'\n[[reply]]\ntext = 'Two'",
        ),
        (
            "spare.toml",
            "[[reply]]\ntext = 'One'\n[[reply]]\nwhen = 'Never'\ntext = 'Two'",
        ),
        (
            "short.toml",
            "[[reply]]\ntools = [{ name = 'Read', input.file_path = 'two.toml' }]",
        ),
    ];
    for (name, script) in scripts {
        fs::write(dir.path().join(name), script)?;
    }
    let turn = "claude -p hi";
    for engine in ["--fake", "--real"] {
        for (script, host, code, word) in [
            ("two.toml", "claude -p hi && claude -p hi", 0, "One\nTwo\n"),
            ("two.toml", turn, 125, "two.toml:3"),
            ("two.toml", "true", 125, "never called"),
            ("spare.toml", turn, 0, "One\n"),
            ("spare.toml", "claude -p hi; exit 3", 3, "One\n"),
            ("short.toml", turn, 125, "no reply left"),
        ] {
            let mut replay = cassette_tool(dir.path())?;
            replay.args(["replay", script, engine, "--", "sh", "-c", host]);
            expect(&mut replay, code, &[word])?;
        }
    }
    ensure!(
        fs::read_dir(&dir)?.count() == scripts.len(),
        "a run left a file"
    );
    Ok(())
}

fn calls() -> Result<()> {
    let dir = scratch()?;
    let test = workspace::path("xtask/clients/test_both_engines.py");
    fs::copy(test, dir.path().join("test_both_engines.py"))?;
    expect(&mut pytest(dir.path())?, 0, &[" passed"]).map(drop)
}
