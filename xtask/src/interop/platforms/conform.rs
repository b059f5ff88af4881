//! The suite on Windows.

use anyhow::Result;

use super::super::{Check, check, expect, scratch};
use super::windows;

pub fn checks() -> Vec<Check> {
    vec![check("conform passes", conform)]
}

fn conform() -> Result<()> {
    let dir = scratch()?;
    let mut tool = windows::cassette_tool(dir.path())?;
    expect(tool.arg("conform"), 0, &["passed, 0 failed"]).map(drop)
}
