//! The wheel and the npm package for Windows, installed by Windows' own pip and npm.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::super::{Check, check, expect, scratch};
use super::{REPLAY, built, windows, wine};
use crate::platform::Platform::Win32X64;

pub fn prepare() -> Result<()> {
    wine::install()?;
    windows::install_python()?;
    windows::install_node()?;
    built::make_packages(Win32X64)
}

pub fn checks() -> Vec<Check> {
    vec![
        check("pip installs the wheel, which runs", wheel),
        check("npm installs the package, which runs", npm_package),
    ]
}

fn wheel() -> Result<()> {
    let scratch = scratch()?;
    let dir = scratch.path();
    install_wheel(dir)?;
    let installed = |name: &str| wine::command(dir.join("env/Scripts").join(name), dir);

    expect(
        installed("fake-claude.exe")?.args(["-p", "hi"]),
        0,
        &["Hello!"],
    )?;
    expect(
        installed("claude-cassette.exe")?.args(REPLAY),
        0,
        &["Hello!"],
    )
    .map(drop)
}

/// Makes the Python environment `env` in `dir`, with the wheel, pytest and the SDK.
pub fn install_wheel(dir: &Path) -> Result<()> {
    let mut venv = wine::command(windows::python()?, dir)?;
    venv.args([
        "-m",
        "venv",
        "--system-site-packages",
        "--without-pip",
        "env",
    ]);
    expect(&mut venv, 0, &[])?;
    let mut pip = wine::command(dir.join("env/Scripts/python.exe"), dir)?;
    pip.args(["-m", "pip", "install", "--no-index"])
        .arg(wine::path(&built::wheel(Win32X64)?));
    expect(&mut pip, 0, &["Successfully installed"]).map(drop)
}

fn npm_package() -> Result<()> {
    let scratch = scratch()?;
    let dir = scratch.path();
    fs::write(dir.join("package.json"), "{}")?;
    let node = windows::node()?;
    let mut npm = wine::command(&node, dir)?;
    npm.arg(wine::path(
        &node.with_file_name("node_modules/npm/bin/npm-cli.js"),
    ))
    .args(["install", "--offline", "--cache=npm-cache"])
    .args(built::npm_tarballs(Win32X64)?.map(|file| wine::path(&file)));
    expect(&mut npm, 0, &["added 2 packages"])?;

    let mut tool = wine::command("cmd", dir)?;
    tool.args(["/c", r"node_modules\.bin\claude-cassette.cmd"])
        .args(REPLAY)
        .env("WINEPATH", wine::path(&node.with_file_name("")));
    expect(&mut tool, 0, &["Hello!"]).map(drop)
}
