//! Other people's Windows programs run under Wine. If one does not, the project is not at fault.

use std::path::PathBuf;

use anyhow::Result;

use super::super::{Check, NEWEST, check, expect, scratch};
use super::{windows, wine};

pub fn prepare() -> Result<()> {
    wine::install()?;
    windows::install_python()?;
    windows::install_node()?;
    windows::install_claude()
}

pub fn checks() -> Vec<Check> {
    const IMPORT: &str = "import claude_agent_sdk, pip, pytest, sys; print(sys.platform)";
    vec![
        check("Python imports the SDK", || {
            prints(windows::python()?, &["-c", IMPORT], "win32")
        }),
        check("Node starts", || {
            prints(windows::node()?, &["-p", "process.platform"], "win32")
        }),
        check("claude.exe starts", || {
            prints(windows::claude()?, &["--version"], NEWEST)
        }),
    ]
}

fn prints(program: PathBuf, args: &[&str], word: &str) -> Result<()> {
    let dir = scratch()?;
    expect(wine::command(program, dir.path())?.args(args), 0, &[word]).map(drop)
}
