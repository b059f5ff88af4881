//! A project that has the npm helper, its tests, the examples and the TypeScript SDK.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use claude_cassette::__internal::sys;
use tempfile::TempDir;

use super::super::{Check, check, expect, scratch};
use crate::package;
use crate::workspace::{self, run};

pub fn prepare() -> Result<()> {
    package::compile().map(drop)
}

pub fn checks() -> Vec<Check> {
    vec![check("the helper, the SDK and the examples", || {
        let project = create(&workspace::program()?, "linux-x64")?;
        let mut node = Command::new("node");
        node.current_dir(project.path());
        run_tests(node)
    })]
}

/// `node` is to be run in a project.
pub fn run_tests(mut node: Command) -> Result<()> {
    node.args([
        "--test",
        "tests/environment.test.js",
        "tests/sdk.test.js",
        "examples/node/edit.node-test.js",
        "examples/node/recorded.node-test.js",
        "examples/node/retry.node-test.js",
    ]);
    expect(&mut node, 0, &["pass 10"]).map(drop)
}

/// `program` is the `claude-cassette` of `platform`, which has Node's name. The helper must be compiled.
pub fn create(program: &Path, platform: &str) -> Result<TempDir> {
    let project = scratch()?;
    let modules = project.path().join("node_modules");
    fs::write(project.path().join("package.json"), r#"{"type":"module"}"#)?;
    copy(&["packages/npm/tests", "examples"], project.path())?;
    let helper = ["packages/npm/package.json", "packages/npm/dist"];
    copy(&helper, &modules.join("claude-cassette"))?;

    let own = modules.join(format!("claude-cassette-{platform}"));
    fs::create_dir(&own)?;
    let name = program.file_name().context("no file name")?;
    sys::install_program(program, &own.join(name))?;
    for name in ["@anthropic-ai", "zod"] {
        let installed = workspace::path("node_modules").join(name);
        sys::symlink(installed.canonicalize()?, modules.join(name))?;
    }
    Ok(project)
}

/// Copies files and folders of the checkout into `folder`.
pub fn copy(paths: &[&str], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let sources = paths.iter().map(workspace::path);
    run(Command::new("cp").arg("-R").args(sources).arg(folder))
}
