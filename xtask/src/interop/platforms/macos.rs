//! The packages for macOS on arm64. They link, and nothing here can run them.

use std::fs;

use anyhow::{Result, ensure};

use super::super::{Check, check, scratch};
use super::built;
use crate::platform::Platform::DarwinArm64;

/// The start of a Mach-O header: 64 bits, for arm64.
const HEADER: [u8; 8] = [0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 1];

pub fn prepare() -> Result<()> {
    built::make_packages(DarwinArm64)
}

pub fn checks() -> Vec<Check> {
    vec![check("both programs link and are packaged", packaged)]
}

fn packaged() -> Result<()> {
    let dir = scratch()?;
    built::unpack_archive(DarwinArm64, dir.path())?;
    for name in ["claude-cassette", "fake-claude"] {
        let program = fs::read(dir.path().join(name))?;
        ensure!(program.starts_with(&HEADER), "{name} is not for macOS");
    }
    let wheel = built::wheel(DarwinArm64)?.display().to_string();
    ensure!(wheel.ends_with("macosx_11_0_arm64.whl"), "{wheel}");
    Ok(())
}
