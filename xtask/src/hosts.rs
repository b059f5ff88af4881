//! Published programs that spawn the CLI, at pinned versions, each behind a thin driver in `xtask/hosts/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::clients::{environment, once};
use crate::workspace;
use crate::workspace::run;

/// The ACP adapter needs this major version.
const NODE: &str = "nodejs=22.22.3";

const REQUIREMENTS: &str = "xtask/hosts/requirements.txt";

pub fn install() -> Result<()> {
    once("node22", NODE, || {
        run(Command::new("micromamba")
            .args(["create", "--quiet", "--yes", "--override-channels"])
            .args(["--channel", "conda-forge", NODE, "--prefix"])
            .arg(workspace::target("clients/node22")?))
        .context("Node 22 comes from conda-forge, which needs micromamba")
    })?;
    if !file("node_modules").exists() {
        let _ = fs::remove_file(workspace::target("clients/node-hosts.stamp")?);
    }
    let node_pins = fs::read_to_string(file("package-lock.json"))?;
    once("node-hosts", &node_pins, || {
        run(Command::new("npm")
            .args(["ci", "--silent", "--ignore-scripts"])
            .current_dir(file("")))
    })?;
    environment(
        "python-hosts",
        &["--no-deps", "-r", REQUIREMENTS],
        &fs::read_to_string(workspace::path(REQUIREMENTS))?,
    )
}

/// A file in `xtask/hosts/`.
pub fn file(name: &str) -> PathBuf {
    workspace::path("xtask/hosts").join(name)
}

/// The command that runs the driver of this name.
pub fn command(driver: &str) -> Result<[PathBuf; 2]> {
    let interpreter = if driver.ends_with(".py") {
        "clients/python-hosts/bin/python"
    } else {
        "clients/node22/bin/node"
    };
    Ok([workspace::target(interpreter)?, file(driver)])
}
