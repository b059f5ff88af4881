//! Records a real CLI.
//!
//! The host starts the [`tap`], which runs the real CLI and copies all that passes to the
//! collector in the `record` process. Only the collector writes, and it redacts first. So a host
//! may kill the tap without loss, and a full disk does not change the run.

mod collector;
mod link;
mod output;
pub(crate) mod tap;

use std::ffi::OsString;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use semver::Version;

use crate::api::{Script, StandIn};
use crate::cassette::{Entry, Exit, Header, Source};
use crate::launch::{self, SHIM_NAME};
use crate::offline::Offline;
use crate::redact::{Scrubber, placeholder};
use crate::{process, release};
use collector::Collector;
use output::Output;
pub use output::Saved;
use tap::Settings;

/// Which real CLI to record.
#[derive(Debug, Clone)]
pub enum Cli {
    /// A published release, from the cache or npm.
    Release(Version),
    /// The program at this path.
    Path(PathBuf),
}

/// What to record, and where.
#[derive(Debug, Clone)]
pub struct Recording {
    /// The cassette to write.
    pub output: PathBuf,
    /// The real CLI.
    pub cli: Cli,
    /// With a script the CLI runs offline. Without one it uses the caller's login.
    pub script: Option<Script>,
    /// The host and its arguments.
    pub command: Vec<OsString>,
}

impl Cli {
    /// How to start it. Downloads a release that is not in the cache.
    pub fn launcher(&self) -> Result<release::Launcher> {
        match self {
            Cli::Release(version) => release::fetch(version),
            Cli::Path(path) => {
                let runnable =
                    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
                ensure!(runnable, "{} is not an executable file", path.display());
                Ok(vec![std::path::absolute(path)?.into()])
            }
        }
    }
}

impl Recording {
    /// Runs the command with `program`, a binary of this package, as its `claude`.
    ///
    /// Returns how the command ended, and what became of the cassette.
    pub fn run(&self, program: &Path) -> Result<(Exit, Saved)> {
        let launcher = self.cli.launcher()?;
        let dir = process::private_temp_dir()?;
        let api = self
            .script
            .as_ref()
            .map(StandIn::start)
            .transpose()
            .context("cannot start the stand-in API")?;
        let offline = self
            .script
            .as_ref()
            .zip(api.as_ref())
            .map(|(script, api)| Offline::new(dir.path(), script, api));
        let settings = Settings { launcher, offline: offline.transpose()? };
        fs::write(dir.path().join(tap::SETTINGS_FILE), serde_json::to_vec(&settings)?)?;
        process::install_program(program, &dir.path().join(SHIM_NAME))?;
        let mut host = launch::host_command(&self.command, dir.path())?;
        if let Some(api) = &api {
            // An SDK that starts its own bundled CLI must not reach the real API either.
            crate::guard::redirect(&mut host, &api.url(), dir.path());
        }

        let header = self.header();
        let collector = Collector::start(
            dir.path(),
            Output::create(&self.output, &header)?,
            known_paths(&settings),
        )?;
        let ended = launch::run_host(&mut host);
        let (mut output, seen_version) = collector.finish();
        let ended = match ended {
            Ok(ended) => ended,
            Err(error) => return output.discard().and(Err(error)),
        };
        if header.cli.is_none()
            && output.runs > 0
            && let Some(version) = seen_version.or_else(|| ask_version(&settings).ok())
        {
            output.write(&Entry::Cli(version));
        }
        let saved = output.save(&ended)?;
        Ok((ended.exit, saved))
    }

    fn header(&self) -> Header {
        Header {
            cli: match &self.cli {
                Cli::Release(version) => Some(version.to_string()),
                Cli::Path(_) => None,
            },
            date: Some(Header::today()),
            ..Header::new(if self.script.is_some() { Source::Scripted } else { Source::Live })
        }
    }
}

/// The folders to hide whatever environment the host gives the CLI.
fn known_paths(settings: &Settings) -> Scrubber {
    let mut scrubber = Scrubber::default();
    if let Some(offline) = &settings.offline {
        scrubber.learn_path(&offline.home, placeholder::HOME);
        scrubber.learn_path(&offline.temp, placeholder::TEMP);
    }
    if let Some(home) = env::home_dir() {
        scrubber.learn_path(&home, placeholder::HOME);
    }
    // The guard keeps these from the host, but a prompt or a file may still hold them.
    scrubber.learn_environment(&crate::environment::current());
    scrubber
}

/// For output that does not name its release.
fn ask_version(settings: &Settings) -> Result<String> {
    let mut command = settings.command(&["--version".into()])?;
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut stdout = child.stdout.take().context("no stdout")?;
    let mut line = [0; 256];
    let ready = process::readable([stdout.as_fd()], Some(Duration::from_secs(5)));
    let length = if matches!(ready, Ok([true])) { stdout.read(&mut line).unwrap_or(0) } else { 0 };
    child.kill().and_then(|()| child.wait())?;
    let word = String::from_utf8_lossy(&line[..length])
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_owned();
    Ok(Version::parse(&word)?.to_string())
}
