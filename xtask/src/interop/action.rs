//! The shell steps of `action.yml`, run as a runner runs them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use claude_cassette::__internal::sys;
use regex_lite::Regex;

use super::{Check, check, expect, scratch};
use crate::platform::Platform;
use crate::workspace::{self, run};

pub fn prepare(_quick: bool) -> Result<()> {
    Ok(())
}

pub fn checks(_quick: bool) -> Result<Vec<Check>> {
    Ok(vec![
        check("takes the archive of each runner", downloads),
        check("without an archive, names a cache", names_a_cache),
        check("gives the host the job's variables", leaks_nothing),
        check("reports a failure", reports_a_failure),
    ])
}

/// The step of this name, for a job in `dir`. `context` has the values of its expressions.
fn step(name: &str, dir: &Path, context: &[(&str, &str)]) -> Result<Command> {
    let action = fs::read_to_string(workspace::path("action.yml"))?;
    let mut steps = action.split("\n    - name: ");
    let step = steps.find(|step| step.starts_with(name));
    let step = step.context("no such step")?;
    let (_, script) = step.split_once("run: ").context("the step has no script")?;

    let mut command = Command::new("bash");
    command
        .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
        .current_dir(dir)
        .env("GITHUB_ACTION_PATH", workspace::path(""))
        .env("RUNNER_TEMP", dir);
    for file in ["GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"] {
        fs::write(dir.join(file), "")?;
        command.env(file, dir.join(file));
    }
    for variable in Regex::new(r"(?m)^ {8}([A-Z_]+): (.*)$")?.captures_iter(step) {
        let mut value = variable[2].to_owned();
        for (expression, text) in context {
            value = value.replace(&["${{ ", expression, " }}"].concat(), text);
        }
        command.env(&variable[1], value);
    }
    Ok(command)
}

/// The first step, with the folder `server` in place of GitHub.
fn download(dir: &Path, os: &str, arch: &str) -> Result<Command> {
    let server = format!("file://{}/server", dir.display());
    let context = [
        ("github.server_url", server.as_str()),
        ("github.action_repository", "owner/name"),
        ("github.action_ref", "v1"),
    ];
    let mut path = sys::search_path();
    path.retain(|folder| !folder.join("claude-cassette").exists());
    let mut command = step("Download", dir, &context)?;
    command
        .env("PATH", env::join_paths(path)?)
        .env("RUNNER_OS", os)
        .env("RUNNER_ARCH", arch);
    Ok(command)
}

fn downloads() -> Result<()> {
    for (os, arch, platform) in [
        ("Linux", "X64", Platform::LinuxX64),
        ("Linux", "ARM64", Platform::LinuxArm64),
        ("macOS", "X64", Platform::DarwinX64),
        ("macOS", "ARM64", Platform::DarwinArm64),
        ("Windows", "X64", Platform::Win32X64),
    ] {
        let scratch = scratch()?;
        let dir = scratch.path();
        let release = dir.join("server/owner/name/releases/download/v1");
        fs::create_dir_all(&release)?;
        fs::write(release.join("claude-cassette"), platform.triple())?;
        run(Command::new("tar")
            .args(["-czf", &platform.archive(), "claude-cassette"])
            .current_dir(&release))?;

        expect(&mut download(dir, os, arch)?, 0, &[])?;
        let folder = fs::read_to_string(dir.join("GITHUB_PATH"))?;
        let installed = fs::read_to_string(Path::new(folder.trim()).join("claude-cassette"))?;
        ensure!(installed == platform.triple(), "{os} got {installed}");
        let outputs = fs::read_to_string(dir.join("GITHUB_OUTPUT"))?;
        ensure!(outputs.is_empty(), "{os} would build too: {outputs}");
    }
    Ok(())
}

fn names_a_cache() -> Result<()> {
    let key = |source: &str| -> Result<String> {
        let scratch = scratch()?;
        let action = scratch.path().join("action");
        fs::create_dir(&action)?;
        run(Command::new("cp")
            .arg("-R")
            .args([&workspace::path(".github"), &action]))?;
        fs::write(action.join("lib.rs"), source)?;
        let mut step = download(scratch.path(), "Linux", "X64")?;
        step.env("GITHUB_ACTION_PATH", action);
        expect(&mut step, 0, &["built from its source"])?;
        Ok(fs::read_to_string(scratch.path().join("GITHUB_OUTPUT"))?)
    };
    let first = key("one")?;
    ensure!(first.starts_with("cache-key=claude-cassette-linux-x64-"));
    ensure!(key("one")? == first, "the same source is built again");
    ensure!(key("two")? != first, "another source gets an old build");
    Ok(())
}

/// The last step, on one case, with this shell script as the host.
fn conform(dir: &Path, host: &str) -> Result<Command> {
    fs::write(dir.join("my host.sh"), host)?;
    let context = [
        ("inputs.command", "sh \"$PWD/my host.sh\" {prompt}"),
        (
            "inputs.options",
            "--black-box\n--filter api/overloaded # A comment.",
        ),
        ("inputs.shard", "1/1"),
        ("inputs.reports", "my reports"),
    ];
    let mut command = step("Run the suite", dir, &context)?;
    let mut path = sys::search_path();
    path.insert(0, workspace::target("debug")?);
    command.env("PATH", env::join_paths(path)?);
    Ok(command)
}

fn leaks_nothing() -> Result<()> {
    let scratch = scratch()?;
    let dir = scratch.path();
    let host = "env -0 >\"$RUNNER_TEMP/seen\"; exec claude -p \"$1\"";
    let own = ["HOST", "OPTIONS", "SHARD", "REPORTS", "status", "host"];
    let mut step = conform(dir, host)?;
    expect(step.envs(own.map(|name| (name, "mine"))), 0, &["0 failed"])?;

    let seen = fs::read_to_string(dir.join("seen"))?;
    let seen = BTreeMap::from_iter(seen.split('\0').filter_map(|entry| entry.split_once('=')));
    for name in own {
        ensure!(seen.get(name) == Some(&"mine"), "the host lost its {name}");
    }
    let leaked = seen.keys().find(|name| name.contains("CASSETTE_ACTION"));
    ensure!(leaked.is_none(), "the host got {leaked:?}");
    Ok(())
}

fn reports_a_failure() -> Result<()> {
    let scratch = scratch()?;
    let dir = scratch.path();
    expect(&mut conform(dir, "claude -p \"$1\"; exit 0")?, 1, &[])?;
    let summary = fs::read_to_string(dir.join("GITHUB_STEP_SUMMARY"))?;
    ensure!(summary.contains("api/overloaded"), "no case in: {summary}");
    for report in ["junit.xml", "report.json", "report.html"] {
        ensure!(dir.join("my reports").join(report).exists(), "no {report}");
    }
    Ok(())
}
