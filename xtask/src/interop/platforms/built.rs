//! The packages of a platform, which are built before the checks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::super::installs::only_file;
use crate::package::{self, Package};
use crate::platform::Platform;
use crate::workspace::{self, run};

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
