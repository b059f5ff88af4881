//! Compiles the standard library for another target, from conda-forge's copy of the machine's Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::install;
use crate::platform::Platform;
use crate::workspace::{output, run};

/// A crate with no code, for which Cargo builds the library.
const MANIFEST: &str = r#"
cargo-features = ["profile-rustflags"]

[package]
name = "empty"
edition = "2024"

[lib]
path = "empty.rs"

[workspace]

# rustc refuses this runtime unless it was itself compiled to abort.
[profile.release.package.panic_abort]
rustflags = ["-Cpanic=abort"]
"#;

const WINDOWS_BINUTILS: &str = "binutils_impl_win-64=2.45.1";

/// Returns a sysroot that has the standard library for `platform`.
pub fn install(platform: Platform) -> Result<PathBuf> {
    // A library is of use only to the version of rustc that compiled it.
    let answer = output(Command::new("rustc").arg("--version"))?;
    let version = answer.split(' ').nth(1).context("rustc has no version")?;
    let sysroot = super::installed(&format!("rust-{version}"), version, |folder| {
        run(install::conda(folder).args([format!("rust={version}"), format!("rust-src={version}")]))
    })?;
    install::once(&sysroot, platform.triple(), version, || {
        compile(platform, &sysroot)
    })?;
    Ok(sysroot)
}

/// Where rustc looks for the libraries of `platform`.
pub fn libraries(sysroot: &Path, platform: Platform) -> PathBuf {
    sysroot.join(format!("lib/rustlib/{}/lib", platform.triple()))
}

/// A path in the sources of Rust.
pub fn source(sysroot: &Path, relative: &str) -> PathBuf {
    sysroot.join("lib/rustlib/src/rust").join(relative)
}

fn compile(platform: Platform, sysroot: &Path) -> Result<()> {
    let triple = platform.triple();
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("Cargo.toml"), MANIFEST)?;
    fs::write(scratch.path().join("empty.rs"), "")?;
    let tool = |name: &str| {
        let mut command = Command::new(sysroot.join("bin").join(name));
        command
            .env("RUSTC", sysroot.join("bin/rustc"))
            .env("RUSTC_BOOTSTRAP", "1")
            // rustup's libraries are on this path, and with them rustc would take rustup's sysroot.
            .env_remove("LD_LIBRARY_PATH")
            .current_dir(scratch.path());
        command
    };
    // Link-time optimisation reads the bitcode.
    let mut flags = vec!["-Cembed-bitcode=yes".to_owned()];
    if platform == Platform::Win32X64 {
        flags.push(format!("-Cdlltool={}", install_dlltool()?.display()));
    }
    run(tool("cargo")
        .args(["build", "--quiet", "--release", "--target-dir=target"])
        .args(["--target", triple])
        .arg("-Zbuild-std=std,panic_abort,panic_unwind,test,proc_macro")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))?;

    let libraries = libraries(sysroot, platform);
    if libraries.exists() {
        fs::remove_dir_all(&libraries)?;
    }
    fs::create_dir_all(&libraries)?;
    for entry in fs::read_dir(scratch.path().join(format!("target/{triple}/release/deps")))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("lib") && !name.starts_with("libempty") {
            fs::copy(entry.path(), libraries.join(name))?;
        }
    }
    if platform == Platform::Win32X64 {
        for object in ["rsbegin", "rsend"] {
            run(tool("rustc")
                .args(["--target", triple, "--emit=obj", "-o"])
                .arg(libraries.join(format!("{object}.o")))
                .arg(source(sysroot, &format!("library/rtstartup/{object}.rs"))))?;
        }
    }
    Ok(())
}

/// rustc makes the library's imports from Windows with this program. It is conda-forge's and not
/// Debian's, so that `cross win32-x64 clippy` also runs on Ubuntu.
fn install_dlltool() -> Result<PathBuf> {
    let folder = super::installed("dlltool", WINDOWS_BINUTILS, |folder| {
        run(install::conda(folder).arg(WINDOWS_BINUTILS))
    })?;
    Ok(folder.join("bin/x86_64-w64-mingw32-dlltool"))
}
