//! What `cargo test` runs on Windows.

use anyhow::Result;

use super::super::{Check, check};
use super::{built, wine};
use crate::platform::Platform::Win32X64;
use crate::workspace;

pub fn prepare() -> Result<()> {
    wine::install()?;
    built::make_tests(Win32X64)
}

pub fn checks() -> Vec<Check> {
    vec![
        check("the unit tests pass", || run("claude_cassette")),
        check("the suite passes", || run("suite")),
    ]
}

fn run(name: &str) -> Result<()> {
    let checkout = workspace::path("");
    let mut tests = wine::command(built::tests(Win32X64, name)?, &checkout)?;
    // Most tests wait for a process to start.
    tests.arg("--test-threads=4");
    // Otherwise insta asks Cargo, which is no Windows program here.
    tests
        .env("INSTA_WORKSPACE_ROOT", wine::path(&checkout))
        .env("INSTA_UPDATE", "no")
        .env("CARGO_MANIFEST_DIR", &checkout);
    built::expect_to_pass(&mut tests)
}
