//! The HTML report in a real browser.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use claude_cassette::__internal::sys::find_program;

use super::{Check, cassette_tool, check, expect, scratch};

const QUIET_BROWSER: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

fn browser() -> Result<std::path::PathBuf> {
    ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(find_program)
        .context("the test of the HTML report needs Chromium on PATH")
}

pub fn prepare(_quick: bool) -> Result<()> {
    browser().map(drop)
}

pub fn checks(_quick: bool) -> Result<Vec<Check>> {
    Ok(vec![check(
        "two hosts side by side, and markup stays text",
        side_by_side,
    )])
}

fn side_by_side() -> Result<()> {
    let dir = scratch()?;
    let hostile = r#"claude -p hi || echo '</td></table><img src=x onerror="document.title=1"><script>document.title=2</script>'"#;
    let conform = ["conform", "--filter", "api/no-credit", "--report"];
    expect(
        cassette_tool(dir.path())?.args(conform).args([
            "a.json",
            "--black-box",
            "--",
            "sh",
            "-c",
            hostile,
        ]),
        1,
        &[],
    )?;
    expect(
        cassette_tool(dir.path())?.args(conform).arg("b.json"),
        0,
        &[],
    )?;
    expect(
        cassette_tool(dir.path())?.args(["report", "a.json", "b.json", "-o", "both.html"]),
        0,
        &[],
    )?;
    fs::create_dir(dir.path().join("profile"))?;
    // The browser's own sandbox cannot nest inside the test's namespace, which has no network.
    let mut command = Command::new(browser()?);
    command
        .args(QUIET_BROWSER)
        .args([
            "--no-sandbox",
            "--user-data-dir=profile",
            "--dump-dom",
            "both.html",
        ])
        .current_dir(&dir);
    let dom = expect(
        &mut command,
        0,
        &[
            "<title>Conformance report</title>",
            "reference transport",
            "&lt;script&gt;",
            "<td class=\"pass\"",
            "host → CLI",
        ],
    )?;
    ensure!(
        !dom.contains("<img") && !dom.contains("<script"),
        "the host's output became markup"
    );
    Ok(())
}
