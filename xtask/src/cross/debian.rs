//! Unpacks Debian's packages into a folder. It needs no root, and leaves the machine's apt state alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::workspace::{output, run};

pub const DEBIAN_12: &str = "bookworm";
pub const DEBIAN_13: &str = "trixie";

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The package lists of one release of Debian, for one architecture.
pub struct Archive {
    state: TempDir,
    architecture: &'static str,
}

impl Archive {
    pub fn open(suite: &str, architecture: &'static str) -> Result<Self> {
        let state = tempfile::tempdir()?;
        for folder in ["lists/partial", "archives/partial", "no-parts"] {
            fs::create_dir_all(state.path().join(folder))?;
        }
        fs::write(state.path().join("status"), "")?;
        let source = format!("deb [signed-by={KEYRING}] {} {suite} main\n", mirror()?);
        fs::write(state.path().join("sources.list"), source)?;
        let archive = Self {
            state,
            architecture,
        };
        output(archive.apt_get().args(["update", "--error-on=any"]))
            .context("the packages come from this machine's mirror, which must be Debian's")?;
        Ok(archive)
    }

    /// Unpacks just these packages.
    pub fn unpack(self, packages: &[&str], into: &Path) -> Result<()> {
        output(self.apt_get().arg("download").args(packages))?;
        self.unpack_downloads(into)
    }

    /// Unpacks these packages and all that they depend on.
    pub fn unpack_with_dependencies(self, packages: &[&str], into: &Path) -> Result<()> {
        let install = [
            "install",
            "--yes",
            "--download-only",
            "--no-install-recommends",
        ];
        output(self.apt_get().args(install).args(packages))?;
        self.unpack_downloads(into)
    }

    fn unpack_downloads(self, into: &Path) -> Result<()> {
        // `dpkg-deb --extract` would replace a link such as `/lib` with a folder.
        const UNPACK: &str = r#"for package in *.deb; do
            dpkg-deb --fsys-tarfile "$package" | tar -x --no-same-owner --keep-directory-symlink -C "$1"
        done"#;
        fs::create_dir_all(into)?;
        run(Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", UNPACK, "bash"])
            .arg(into)
            .current_dir(self.state.path().join("archives")))
    }

    fn apt_get(&self) -> Command {
        let state = self.state.path();
        let mut command = Command::new("apt-get");
        for (option, file) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "no-parts"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::Status", "status"),
            ("Dir::Cache", ""),
            ("Dir::Cache::Archives", "archives"),
        ] {
            command.arg(format!("-o{option}={}", state.join(file).display()));
        }
        for option in ["APT::Architecture", "APT::Architectures"] {
            command.arg(format!("-o{option}={}", self.architecture));
        }
        command.arg("-qq").current_dir(state.join("archives"));
        command
    }
}

/// The mirror from which the machine's apt takes the machine's own release.
fn mirror() -> Result<String> {
    const ASK: &str = r#". /etc/os-release
        apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $VERSION_CODENAME""#;
    let mirrors = output(Command::new("sh").args(["-ec", ASK]))
        .context("this needs Debian's apt, to find a mirror")?;
    let first = mirrors.lines().next();
    Ok(first.context("apt's settings name no mirror")?.to_owned())
}
