//! Published releases of the CLI, fetched through npm into a cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use semver::Version;

use crate::sys::find_program;

/// Before this, a release is a script for Node. From it on, it is a program per platform.
const FIRST_NATIVE: Version = Version::new(2, 1, 113);

/// How to start a real CLI: the program by absolute path, then any first arguments.
pub type Launcher = Vec<OsString>;

/// The folder for downloads: `CLAUDE_CASSETTE_CACHE`, or `claude-cassette` in the user's cache.
pub fn cache_dir() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let user_cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let dir =
        variable("CLAUDE_CASSETTE_CACHE").or(user_cache.map(|dir| dir.join("claude-cassette")));
    Ok(std::path::absolute(dir.context(
        "there is no home folder: set CLAUDE_CASSETTE_CACHE",
    )?)?)
}

/// Where a release is, or would be, in the cache.
pub fn cached_folder(version: &Version) -> Result<PathBuf> {
    Ok(cache_dir()?.join("releases").join(version.to_string()))
}

/// Returns the release from the cache, and downloads it first if it is not there.
pub fn fetch(version: &Version) -> Result<Launcher> {
    let native = *version >= FIRST_NATIVE;
    let mut launcher = Launcher::new();
    if !native {
        let node = find_node().with_context(|| format!("release {version} needs Node"))?;
        launcher.push(node.into());
    }
    let releases = cache_dir()?.join("releases");
    let folder = cached_folder(version)?;
    let program = folder.join(if native { "claude" } else { "cli.js" });
    if !program.is_file() {
        fs::create_dir_all(&releases)
            .with_context(|| format!("cannot create {}", releases.display()))?;
        let lock = File::create(releases.join(format!("{version}.lock")))?;
        lock.lock()?;
        if !program.is_file() {
            let package = format!(
                "@anthropic-ai/claude-code{}@{version}",
                if native { platform()? } else { "".into() }
            );
            download(
                &package,
                &releases.join(format!("{version}.download")),
                &folder,
            )
            .with_context(|| format!("cannot fetch release {version}"))?;
        }
    }
    launcher.push(program.into());
    Ok(launcher)
}

/// Node's own path. The one on PATH may be a version manager's shim, which needs the real HOME.
fn find_node() -> Result<PathBuf> {
    let node = find_program("node").context("`node` is not on PATH")?;
    let output = Command::new(node)
        .args(["-p", "process.execPath"])
        .stdin(Stdio::null())
        .output()?;
    anyhow::ensure!(
        output.status.success(),
        "`node` failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

fn platform() -> Result<String> {
    let os = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        env::consts::OS
    };
    let arch = match env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => bail!("the CLI is not published for {other}"),
    };
    let musl = Path::new(&format!("/lib/ld-musl-{}.so.1", env::consts::ARCH)).exists()
        && !cfg!(target_env = "gnu");
    Ok(format!("-{os}-{arch}{}", if musl { "-musl" } else { "" }))
}

/// Works in `scratch` and renames at the end, so that `folder` is whole or absent.
fn download(package: &str, scratch: &Path, folder: &Path) -> Result<()> {
    let npm = find_program("npm").context("`npm` is not on PATH")?;
    let _ = fs::remove_dir_all(scratch);
    fs::create_dir(scratch)?;
    let progress = ProgressBar::new_spinner().with_message(format!("downloading {package}"));
    progress.set_style(ProgressStyle::with_template("{spinner} {msg} ({elapsed})")?);
    progress.enable_steady_tick(Duration::from_millis(120));
    if !io::stderr().is_terminal() {
        eprintln!("claude-cassette: {}", progress.message());
    }
    let unpacked = pack(&npm, package, scratch).and_then(|tarball| {
        let tarball = File::open(tarball)?;
        progress.set_length(tarball.metadata()?.len());
        progress.set_style(ProgressStyle::with_template(
            "unpacking {bar:30} {bytes}/{total_bytes}",
        )?);
        let mut archive =
            tar::Archive::new(flate2::read::GzDecoder::new(progress.wrap_read(tarball)));
        archive
            .unpack(scratch)
            .context("the download is damaged or cut short")?;
        let _ = fs::remove_dir_all(folder);
        Ok(fs::rename(scratch.join("package"), folder)?)
    });
    progress.finish_and_clear();
    let _ = fs::remove_dir_all(scratch);
    unpacked
}

/// npm brings the user's registry settings and checks the download's integrity.
fn pack(npm: &Path, package: &str, scratch: &Path) -> Result<PathBuf> {
    // With its own cache npm would keep a second copy of every release for good.
    let output = Command::new(npm)
        .args([
            "pack",
            "--loglevel=error",
            "--ignore-scripts",
            "--cache=npm-cache",
            package,
        ])
        .current_dir(scratch)
        .stdin(Stdio::null())
        .output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("ETARGET") || complaint.contains("E404") {
        bail!("npm has no {package}");
    }
    anyhow::ensure!(
        output.status.success(),
        "`npm pack {package}` failed:\n{}",
        complaint.trim_end()
    );
    let name = String::from_utf8_lossy(&output.stdout)
        .lines()
        .last()
        .context("npm named no file")?
        .to_owned();
    Ok(scratch.join(name))
}
