//! Installs tools into folders of their own, from PyPI, npm and conda-forge.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use claude_cassette::__internal::sys;

use crate::workspace::{output, run};

/// Runs `install` unless a stamp in `folder` says that it has run with the same `pins`.
pub fn once(
    folder: &Path,
    name: &str,
    pins: &str,
    install: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stamp = folder.join(format!("{name}.stamp"));
    let is_installed = || fs::read_to_string(&stamp).is_ok_and(|done| done == pins);
    if is_installed() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join(format!("{name}.lock")))?;
    lock.lock()?;
    if is_installed() {
        return Ok(());
    }
    println!("installing {name}");
    install().with_context(|| format!("cannot install {name}"))?;
    Ok(fs::write(&stamp, pins)?)
}

/// Makes an empty Python environment, and returns its `pip install`.
pub fn pip(environment: &Path) -> Result<Command> {
    run(Command::new("python3")
        .args(["-m", "venv", "--clear"])
        .arg(environment))?;
    let mut command = Command::new(python_program(environment, "pip"));
    command.args(["install", "--quiet"]);
    Ok(command)
}

/// A program of a Python environment.
pub fn python_program(environment: &Path, name: &str) -> PathBuf {
    let folder = if cfg!(windows) { "Scripts" } else { "bin" };
    environment.join(folder).join(name)
}

/// On Windows it is `npm.cmd`, which `Command` does not find by the bare name.
pub fn npm() -> Result<Command> {
    let npm = sys::find_program("npm").context("`npm` is not on PATH")?;
    Ok(Command::new(npm))
}

/// Puts the files of one npm package into `folder`, with no dependency and no script run.
pub fn unpack_from_npm(package: &str, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let scratch = tempfile::tempdir()?;
    let tarball = output(
        npm()?
            .args(["pack", "--silent", "--cache=npm-cache", package])
            .current_dir(scratch.path()),
    )?;
    run(Command::new("tar")
        .args(["-xz", "--no-same-owner", "--strip-components=1", "-f"])
        .arg(scratch.path().join(tarball.trim()))
        .current_dir(folder))
}

/// A command that installs its arguments from conda-forge into `prefix`.
pub fn conda(prefix: &Path) -> Command {
    let mut command = Command::new("micromamba");
    command
        .args(["create", "--quiet", "--yes", "--override-channels"])
        .args(["--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    command
}
