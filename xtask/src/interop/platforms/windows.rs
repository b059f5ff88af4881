//! The Windows programs that run under Wine: this project's, Python, Node and the real CLI.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::super::NEWEST;
use super::wine;
use crate::platform::Platform;
use crate::workspace::run;
use crate::{cross, install, workspace};

const PYTHON: &str = "python=3.12.14";
const NODE: &str = "nodejs=22.22.2";
const REQUIREMENTS: &str = "xtask/clients/requirements-windows.txt";

/// Installs Wine, and builds [`program`].
pub fn build() -> Result<()> {
    wine::install()?;
    // With `--examples` the dependencies get the features that they have in the tests, and are built once.
    run(cross::cargo(Platform::Win32X64, "build")?.args(["--quiet", "--bins", "--examples"]))
}

/// `claude-cassette.exe`, which has `fake-claude.exe` beside it.
pub fn program() -> Result<PathBuf> {
    Platform::Win32X64.program("debug", "claude-cassette")
}

/// `claude-cassette.exe` under Wine, to be run in `dir`.
pub fn cassette_tool(dir: &Path) -> Result<Command> {
    wine::command(program()?, dir)
}

/// Installs [`python`], with pip, pytest and the SDK.
pub fn install_python() -> Result<()> {
    let requirements = workspace::path(REQUIREMENTS);
    let pins = format!("{PYTHON}\n{}", fs::read_to_string(&requirements)?);
    cross::installed("windows-python", &pins, |folder| {
        run(conda(folder).arg(PYTHON))?;
        // micromamba puts pip where Linux would have it, and Windows takes `lib` for `Lib`.
        fs::remove_dir_all(folder.join("lib"))?;
        let site = folder.join("Lib/site-packages");
        let scratch = tempfile::tempdir()?;
        run(install::pip(scratch.path())?
            .args(["--platform=win_amd64", "--python-version=3.12"])
            .args(["--only-binary=:all:", "--no-compile", "--target"])
            .arg(&site)
            .arg("--requirement")
            .arg(&requirements))?;
        // No test may fall through to the CLI that the SDK bundles.
        Ok(fs::remove_dir_all(site.join("claude_agent_sdk/_bundled"))?)
    })
    .map(drop)
}

pub fn python() -> Result<PathBuf> {
    cross::path("windows-python/python.exe")
}

/// Installs [`node`], with npm.
pub fn install_node() -> Result<()> {
    cross::installed("windows-node", NODE, |folder| run(conda(folder).arg(NODE))).map(drop)
}

pub fn node() -> Result<PathBuf> {
    cross::path("windows-node/node.exe")
}

/// Fetches [`claude`] from npm, into the cache that programs under Wine are given.
pub fn install_claude() -> Result<()> {
    let package = format!("@anthropic-ai/claude-code-win32-x64@{NEWEST}");
    cross::installed("windows-cache", &package, |cache| {
        install::unpack_from_npm(&package, &cache.join("releases").join(NEWEST))
    })
    .map(drop)
}

/// The real `claude.exe`.
pub fn claude() -> Result<PathBuf> {
    cross::path(&format!("windows-cache/releases/{NEWEST}/claude.exe"))
}

fn conda(folder: &Path) -> Command {
    let mut command = install::conda(folder);
    command
        .arg("--platform=win-64")
        .env("CONDA_OVERRIDE_WIN", "10");
    command
}
