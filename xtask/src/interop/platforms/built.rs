//! The packages and the test programs of a platform, which are built before the checks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::super::expect;
use super::super::installs::only_file;
use crate::package::{self, Package};
use crate::platform::Platform;
use crate::workspace::{output, run};
use crate::{cross, workspace};

/// Makes the packages as the release workflow does. One optimised build is enough to try that profile.
pub fn make_packages(platform: Platform) -> Result<()> {
    let out = folder(platform)?;
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    let package = Package {
        platform,
        out,
        cross: true,
        debug: platform != Platform::LinuxX64,
    };
    package.run()
}

fn folder(platform: Platform) -> Result<PathBuf> {
    workspace::target(&format!("packages/{}", platform.name()))
}

pub fn wheel(platform: Platform) -> Result<PathBuf> {
    only_file(&folder(platform)?, ".whl")
}

/// The main package and the platform's.
pub fn npm_tarballs(platform: Platform) -> Result<[PathBuf; 2]> {
    package::npm_tarballs(&platform.name(), &folder(platform)?)
}

pub fn unpack_archive(platform: Platform, into: &Path) -> Result<()> {
    run(Command::new("tar")
        .args(["-xz", "--no-same-owner", "-f"])
        .arg(folder(platform)?.join(platform.archive()))
        .current_dir(into))
}

/// Builds the unit tests and the suite. Cargo cannot run where the checks do, so their paths are saved.
pub fn make_tests(platform: Platform) -> Result<()> {
    let mut cargo = cross::cargo(platform, "test")?;
    let messages = output(cargo.args(["--no-run", "--message-format=json-render-diagnostics"]))?;
    for line in messages.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        if let Some(program) = message["executable"].as_str()
            && let Some(name) = message["target"]["name"].as_str()
            && message["profile"]["test"] == true
        {
            fs::write(pointer(platform, name)?, program)?;
        }
    }
    Ok(())
}

/// The test program of this target of Cargo: `claude_cassette` or `suite`.
pub fn tests(platform: Platform, name: &str) -> Result<PathBuf> {
    let path = fs::read_to_string(pointer(platform, name)?).context("Cargo built no such tests")?;
    Ok(path.into())
}

/// Runs a test program. It fails too if no test ran.
pub fn expect_to_pass(tests: &mut Command) -> Result<()> {
    let printed = expect(tests, 0, &["test result: ok."])?;
    ensure!(!printed.contains("ok. 0 passed"), "no test ran");
    Ok(())
}

fn pointer(platform: Platform, name: &str) -> Result<PathBuf> {
    workspace::target(&format!("{}/{name}.path", platform.triple()))
}
