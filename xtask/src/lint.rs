//! `cargo xtask lint`: the linters and type checkers of everything outside the Rust workspace.

use std::process::Command;

use anyhow::Result;

use crate::clients::{node_tool, python_tool};
use crate::workspace::{cargo, run};
use crate::{clients, workspace};

pub fn run_all() -> Result<()> {
    clients::install_python()?;
    clients::install_node()?;
    let in_checkout = |program, args: &[&str]| {
        run(Command::new(program)
            .args(args)
            .current_dir(workspace::path("")))
    };
    in_checkout(python_tool("ruff")?, &["check", "--no-cache"])?;
    in_checkout(
        python_tool("ruff")?,
        &["format", "--check", "--no-cache", "--exclude", "*.md"],
    )?;
    in_checkout(
        python_tool("mypy")?,
        &[
            "--cache-dir=/dev/null",
            "packages/python/claude_cassette",
            "adapters/python_sdk.py",
            "adapters/python",
            "examples/python/summarize.py",
        ],
    )?;
    in_checkout(node_tool("eslint"), &[])?;
    in_checkout(node_tool("tsc"), &[])?;
    for package in ["adapters/rust", "examples/rust"] {
        let manifest = format!("--manifest-path={package}/Cargo.toml");
        run(cargo().args(["fmt", "--check", &manifest]))?;
        run(cargo()
            .args([
                "clippy",
                "--quiet",
                "--all-targets",
                &manifest,
                "--target-dir",
            ])
            .arg(workspace::target("")?)
            .args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}
