//! `cargo xtask package`: makes what a release offers for one platform. It runs on Linux, macOS and Windows.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::platform::Platform;
use crate::workspace::run;
use crate::{clients, cross, install, workspace};

/// Make the wheel, the archive and the npm packages of a platform
#[derive(clap::Args)]
pub struct Package {
    pub platform: Platform,
    /// Where to put them
    pub out: PathBuf,
    /// Build as `cargo xtask cross` does, and not with the target that rustup has added
    #[arg(long)]
    pub cross: bool,
    /// Build without optimisation
    #[arg(long)]
    pub debug: bool,
}

/// This machine, as Node names it. The tasks that ask run only on Linux.
pub const PLATFORM: &str = if cfg!(target_arch = "aarch64") {
    "linux-arm64"
} else {
    "linux-x64"
};

const PROGRAMS: [&str; 2] = ["claude-cassette", "fake-claude"];
const LICENSES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

impl Package {
    pub fn run(&self) -> Result<()> {
        fs::create_dir_all(&self.out)?;
        self.build_wheel()?;
        self.write_archive()?;
        let program = self.program(PROGRAMS[0])?;
        pack_for_npm(&program, &self.platform.name(), &self.out)
    }

    /// The other packages take the programs that this builds.
    fn build_wheel(&self) -> Result<()> {
        clients::install_python()?;
        let mut maturin = workspace::build_tool(clients::python_tool("maturin")?);
        maturin
            .args(["build", "--quiet", "--target", self.platform.triple()])
            .args(["--profile", if self.debug { "dev" } else { "release" }])
            .arg("--target-dir")
            .arg(workspace::target("")?)
            .arg("--out")
            .arg(std::path::absolute(&self.out)?);
        if matches!(self.platform, Platform::LinuxX64 | Platform::LinuxArm64) {
            // A static program keeps the promise of both tags.
            maturin.args(["--compatibility", "manylinux_2_17", "musllinux_1_1"]);
        }
        if self.cross {
            cross::set_up_linking(self.platform, &mut maturin)?;
        } else {
            self.platform.set_rustflags(&mut maturin, &[]);
        }
        run(&mut maturin)
    }

    fn program(&self, name: &str) -> Result<PathBuf> {
        let profile = if self.debug { "debug" } else { "release" };
        self.platform.program(profile, name)
    }

    fn write_archive(&self) -> Result<()> {
        let mut files = Vec::from(LICENSES.map(workspace::path));
        for name in PROGRAMS {
            files.push(self.program(name)?);
        }
        // tar gets only bare names, since on Windows it takes a drive for the name of a machine.
        let folder = tempfile::tempdir()?;
        let archive = self.platform.archive();
        let mut tar = Command::new("tar");
        tar.args(["-czf", &archive]).current_dir(folder.path());
        for file in files {
            tar.arg(copy_into(&file, folder.path())?);
        }
        // macOS would add a file of attributes for each.
        run(tar.env("COPYFILE_DISABLE", "1"))?;
        copy_into(&folder.path().join(archive), &self.out).map(drop)
    }
}

/// Compiles the main npm package, and returns its folder.
pub fn compile() -> Result<PathBuf> {
    clients::install_node()?;
    let folder = workspace::path("packages/npm");
    run(Command::new(clients::node_tool("tsc"))
        .arg("-p")
        .arg(&folder))?;
    Ok(folder)
}

/// Makes the tarballs of the main package, and of the one that holds `program` for `platform`.
pub fn pack_for_npm(program: &Path, platform: &str, out: &Path) -> Result<()> {
    let pack = |folder: &Path| {
        run(install::npm()?
            .args(["pack", "--silent", "--pack-destination"])
            .arg(std::path::absolute(out)?)
            .current_dir(folder))
    };
    pack(&compile()?)?;

    let manifest = npm_manifest()?;
    let (os, cpu) = platform.split_once('-').context("a platform is OS-CPU")?;
    let own = json!({
        "name": format!("claude-cassette-{platform}"),
        "description": format!("The claude-cassette program for {platform}"),
        "version": manifest["version"],
        "license": manifest["license"],
        "os": [os],
        "cpu": [cpu],
    });
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("package.json"), format!("{own:#}\n"))?;
    copy_into(program, folder.path())?;
    pack(folder.path())
}

/// The two files that [`pack_for_npm`] has made.
pub fn npm_tarballs(platform: &str, out: &Path) -> Result<[PathBuf; 2]> {
    let manifest = npm_manifest()?;
    let version = manifest["version"].as_str().context("no version")?;
    Ok([
        out.join(format!("claude-cassette-{version}.tgz")),
        out.join(format!("claude-cassette-{platform}-{version}.tgz")),
    ])
}

fn npm_manifest() -> Result<Value> {
    let manifest = fs::read(workspace::path("packages/npm/package.json"))?;
    Ok(serde_json::from_slice(&manifest)?)
}

/// Returns the name of the file.
fn copy_into(file: &Path, folder: &Path) -> Result<PathBuf> {
    let name = file.file_name().context("no file name")?;
    fs::copy(file, folder.join(name))?;
    Ok(name.into())
}
