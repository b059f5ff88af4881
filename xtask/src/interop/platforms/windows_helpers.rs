//! The pytest plugin and the npm helper on Windows, each with its official SDK.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::super::{Check, check, expect, recipes, scratch};
use super::{node_project, windows, windows_packages, wine};
use crate::workspace;

pub fn checks() -> Vec<Check> {
    vec![
        check(
            "pytest: scripts, the SDK, the example and the README",
            || {
                pytest(&[
                    "tests/test_scripts.py",
                    "tests/test_sdk.py",
                    "examples/python",
                    "test_readme.py",
                ])
            },
        ),
        check("pytest: recording and the guard", || {
            pytest(&["tests/test_plugin.py"])
        }),
        check("node --test: the helper, the SDK and the examples", || {
            let project = node_project::create(&windows::program()?, "win32-x64")?;
            node_project::run_tests(wine::command(windows::node()?, project.path())?)
        }),
    ]
}

fn pytest(files: &[&str]) -> Result<()> {
    let scratch = scratch()?;
    let dir = scratch.path();
    windows_packages::install_wheel(dir)?;
    node_project::copy(&["packages/python/tests", "examples"], dir)?;
    let readme = recipes::python_tests_in("README.md")?;
    fs::write(dir.join("test_readme.py"), readme)?;

    let mut python = wine::command(dir.join("env/Scripts/python.exe"), dir)?;
    python
        .args(["-m", "pytest", "-q", "--tb=short"])
        .args(files);
    keep_bytecode_in(&mut python, &workspace::target("windows-bytecode")?);
    expect(&mut python, 0, &[" passed"]).map(drop)
}

/// The plugin's tests start pytest dozens of times, and each would compile all of it again.
fn keep_bytecode_in(python: &mut Command, folder: &Path) {
    python
        .env_remove("PYTHONDONTWRITEBYTECODE")
        .env("PYTHONPYCACHEPREFIX", wine::path(folder));
}
