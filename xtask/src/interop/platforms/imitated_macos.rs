//! The Linux build with two traits of macOS: `current_exe` resolves no link, and the temporary folder
//! is behind one.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::super::{Check, check, expect, scratch};
use crate::workspace::{self, run};

/// Installs the program as Homebrew does, behind a relative link.
const SET_UP: &str = r#"set -e
mkdir -p private/tmp cellar bin
ln -s private/tmp tmp
cp "$1" cellar/
ln -s ../cellar/claude-cassette bin/
export TMPDIR="$PWD/tmp" PATH="$PWD/bin:/usr/bin:/bin" LD_PRELOAD="$2"
"#;

/// The wrapper looks `claude` up on PATH, and gives up if that leads back to itself.
const RECORD_THROUGH_A_WRAPPER: &str = r#"
printf '#!/bin/sh\necho From the stand-in.\n' > bin/claude
printf '#!/bin/sh\n[ -z "$WRAPPED" ] || exit 9\nWRAPPED=1 exec claude "$@"\n' > wrapper
chmod +x bin/claude wrapper
claude-cassette record -o c.jsonl --claude ./wrapper -- claude -p hi > /dev/null
claude-cassette replay c.jsonl -- claude -p hi"#;

/// Each has a name, a script, and what that prints.
const SCRIPTS: [(&str, &str, &str); 6] = [
    (
        "the imitation works",
        "ln -s /usr/bin/readlink bin/; readlink /proc/self/exe | sed s,$PWD,HERE,",
        "HERE/bin/readlink",
    ),
    (
        "a wrapper finds the real CLI",
        RECORD_THROUGH_A_WRAPPER,
        "From the stand-in.",
    ),
    (
        "a shim from a linked program",
        "claude-cassette shim deep/fake hello; deep/fake/claude -p hi",
        "Hello!",
    ),
    (
        "links to a shim, by any name",
        "claude-cassette shim fake hello hello; ln -s ../fake/claude bin/; ln -s ../fake/claude bin/other
         claude -p hi; other -p hi; claude-cassette verify fake",
        "ok, 2 calls",
    ),
    (
        "a link named claude is no shim",
        "ln -s claude-cassette bin/claude; claude list",
        "api/overloaded",
    ),
    (
        "conform",
        "cd tmp; claude-cassette conform --filter session",
        "passed, 0 failed",
    ),
];

fn preload() -> Result<PathBuf> {
    workspace::target("unresolved_exe.so")
}

pub fn prepare() -> Result<()> {
    run(Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .arg(preload()?)
        .arg(workspace::path(
            "xtask/src/interop/platforms/unresolved_exe.c",
        )))
}

pub fn checks() -> Vec<Check> {
    let to_check = |(name, script, printed): (&str, &'static str, &'static str)| {
        check(name, move || {
            let dir = scratch()?;
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("{SET_UP}{script}"), "sh"])
                .args([workspace::program()?, preload()?])
                .current_dir(fs::canonicalize(dir.path())?)
                .stdin(Stdio::null());
            expect(&mut shell, 0, &[printed]).map(drop)
        })
    };
    SCRIPTS.into_iter().map(to_check).collect()
}
