//! Other systems: Windows under Wine, arm64 under qemu, Linux without glibc, and a build for macOS.
//!
//! `--quick` leaves the group out. `XTASK_ONLY` is a regular expression for `SUBJECT: CHECK`, and only
//! the subjects that have such a check are prepared.

mod arm64;
mod built;
mod bun;
mod conform;
mod imitated_macos;
mod macos;
mod musl;
mod musl_tests;
mod node_project;
mod recording;
mod tools;
mod windows;
mod windows_helpers;
mod windows_packages;
mod windows_tests;
mod wine;

use std::env;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::Check;

/// A name, what it installs and builds with the network at hand, and its checks. The checks are listed
/// before anything is prepared, so all their work is in their closures.
type Subject = (&'static str, fn() -> Result<()>, fn() -> Vec<Check>);

const SUBJECTS: &[Subject] = &[
    ("wine", tools::prepare, tools::checks),
    ("windows", conform::prepare, conform::checks),
    (
        "windows-packages",
        windows_packages::prepare,
        windows_packages::checks,
    ),
    (
        "windows-tests",
        windows_tests::prepare,
        windows_tests::checks,
    ),
    ("musl", musl::prepare, musl::checks),
    ("musl-tests", musl_tests::prepare, musl_tests::checks),
    ("arm64", arm64::prepare, arm64::checks),
    ("macos", macos::prepare, macos::checks),
    ("recording", recording::prepare, recording::checks),
    (
        "imitated-macos",
        imitated_macos::prepare,
        imitated_macos::checks,
    ),
    ("node", node_project::prepare, node_project::checks),
    ("bun", bun::prepare, bun::checks),
    (
        "windows-helpers",
        windows_packages::prepare,
        windows_helpers::checks,
    ),
];

/// Arguments with which an installed `claude-cassette` prints "Hello!".
const REPLAY: [&str; 6] = ["replay", "hello", "--", "claude", "-p", "hi"];

pub fn prepare(quick: bool) -> Result<()> {
    if quick {
        return Ok(());
    }
    for subject @ (_, prepare, _) in SUBJECTS {
        if !chosen_checks(subject)?.is_empty() {
            prepare()?;
        }
    }
    Ok(())
}

pub fn checks(quick: bool) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    if quick {
        return Ok(checks);
    }
    for subject in SUBJECTS {
        checks.extend(chosen_checks(subject)?);
    }
    ensure!(!checks.is_empty(), "XTASK_ONLY matches no check");
    Ok(checks)
}

fn chosen_checks((subject, _, checks): &Subject) -> Result<Vec<Check>> {
    let only = Regex::new(&env::var("XTASK_ONLY").unwrap_or_default())?;
    let named = checks()
        .into_iter()
        .map(|(name, test)| (format!("{subject}: {name}"), test));
    Ok(named.filter(|(name, _)| only.is_match(name)).collect())
}
