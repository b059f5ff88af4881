//! `cargo xtask npm`: makes the npm tarballs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::workspace::run;
use crate::{clients, workspace};

/// Make the main npm package, and the package of one platform
#[derive(clap::Args)]
pub struct Npm {
    /// The `claude-cassette` that was built for the platform
    pub binary: PathBuf,
    /// As Node names it, such as linux-x64
    pub platform: String,
    /// Where to put the tarballs
    pub out: PathBuf,
}

/// This machine, as Node names it. The tasks that ask run only on Linux.
pub const PLATFORM: &str = if cfg!(target_arch = "aarch64") {
    "linux-arm64"
} else {
    "linux-x64"
};

/// Compiles the main package, and returns its folder.
pub fn compile() -> Result<PathBuf> {
    clients::install_node()?;
    let folder = workspace::path("packages/npm");
    run(Command::new(clients::node_tool("tsc"))
        .arg("-p")
        .arg(&folder))?;
    Ok(folder)
}

impl Npm {
    pub fn run(&self) -> Result<()> {
        fs::create_dir_all(&self.out)?;
        let pack = |folder: &Path| {
            run(Command::new("npm")
                .args(["pack", "--silent", "--pack-destination"])
                .arg(std::path::absolute(&self.out)?)
                .current_dir(folder))
        };
        let main = compile()?;
        pack(&main)?;

        let manifest: Value = serde_json::from_slice(&fs::read(main.join("package.json"))?)?;
        let (os, cpu) = self
            .platform
            .split_once('-')
            .context("a platform is OS-CPU")?;
        let folder = claude_cassette::__internal::sys::private_temp_dir()?;
        let own = json!({
            "name": format!("claude-cassette-{}", self.platform), "description": format!("The claude-cassette program for {}", self.platform),
            "version": manifest["version"], "license": manifest["license"], "os": [os], "cpu": [cpu],
        });
        fs::write(folder.path().join("package.json"), format!("{own:#}\n"))?;
        let program = folder.path().join("claude-cassette");
        fs::copy(&self.binary, &program)?;
        fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        pack(folder.path())
    }
}
