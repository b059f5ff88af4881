//! The Rust helper in a static test program, where `enable_fake!()` gets no arguments from the C library.

use std::process::Command;

use anyhow::Result;

use super::super::{Check, check};
use super::built;
use crate::platform::Platform::LinuxX64;
use crate::workspace;

pub fn prepare() -> Result<()> {
    built::make_tests(LinuxX64)
}

pub fn checks() -> Vec<Check> {
    vec![check("a test program is the fake", helper)]
}

fn helper() -> Result<()> {
    let mut suite = Command::new(built::tests(LinuxX64, "suite")?);
    suite
        .args(["helper::", "inline_scripts::"])
        .current_dir(workspace::path(""));
    built::expect_to_pass(&mut suite)
}
