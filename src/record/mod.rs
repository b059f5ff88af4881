//! Records a real CLI.
//!
//! The host starts the tap, which runs the real CLI and copies all that passes to the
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
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use semver::Version;

use crate::api::{Script, StandIn};
use crate::cassette::{Entry, Exit, Header, Source};
use crate::launch::{self, Ended, SHIM_NAME};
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
    /// Put a failed recording beside `output` even when nothing is there yet.
    pub keeps_failures_apart: bool,
}

/// A recording that is under way.
pub struct Recorder {
    dir: tempfile::TempDir,
    _socket_dir: Option<tempfile::TempDir>,
    api: Option<StandIn>,
    settings: Settings,
    collector: Collector,
    knows_version: bool,
}

impl Cli {
    /// How to start it. Downloads a release that is not in the cache.
    pub fn launcher(&self) -> Result<release::Launcher> {
        match self {
            Cli::Release(version) => release::fetch(version),
            Cli::Path(path) => {
                ensure!(launch::is_runnable(path), "{} is not an executable file", path.display());
                Ok(vec![std::path::absolute(path)?.into()])
            }
        }
    }
}

impl Recording {
    /// Runs `command` with `program`, a binary of this package, as its `claude`.
    ///
    /// Returns how the command ended, and what became of the cassette.
    pub fn run(&self, program: &Path, command: &[OsString]) -> Result<(Exit, Saved)> {
        let mut host = launch::host_command(command)?;
        let recorder = self.start(program)?;
        let ended = recorder.cover(&mut host).and_then(|()| launch::run_host(&mut host));
        let saved = recorder
            .finish(ended.as_ref().unwrap_or(&Ended { exit: Exit::Code(1), interrupted: true }));
        Ok((ended?.exit, saved?))
    }

    /// Starts to record, for hosts that the caller starts.
    pub fn start(&self, program: &Path) -> Result<Recorder> {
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
        // A socket's path holds only about 100 bytes.
        let is_long = dir.path().as_os_str().len() > 90;
        let socket_dir =
            is_long.then(|| process::private_temp_dir_in(Path::new("/tmp"))).transpose()?;
        let socket = socket_dir.as_ref().unwrap_or(&dir).path().join("socket");
        let settings = Settings { launcher, socket, offline: offline.transpose()? };
        fs::write(dir.path().join(tap::SETTINGS_FILE), serde_json::to_vec(&settings)?)?;
        process::install_program(program, &dir.path().join(SHIM_NAME))?;
        let header = self.header();
        let output = Output::create(&self.output, &header, self.keeps_failures_apart)?;
        let collector = Collector::start(&settings.socket, output, known_paths(&settings))?;
        Ok(Recorder {
            dir,
            _socket_dir: socket_dir,
            api,
            settings,
            collector,
            knows_version: header.cli.is_some(),
        })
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

impl Recorder {
    /// The folder that holds the recording `claude`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Makes `host` find the recorder as `claude`.
    pub fn cover(&self, host: &mut Command) -> Result<()> {
        if let Some(api) = &self.api {
            // An SDK that starts its own bundled CLI must not reach the real API either.
            crate::guard::redirect(host, &api.url(), self.dir());
        }
        launch::put_shim_first(host, self.dir())
    }

    /// Waits for the runs, and saves them. `ended` is how the host ended.
    pub fn finish(self, ended: &Ended) -> Result<Saved> {
        let (mut output, seen_version) = self.collector.finish();
        if !self.knows_version
            && output.runs > 0
            && let Some(version) = seen_version.or_else(|| ask_version(&self.settings).ok())
        {
            output.write([Entry::Cli(version)]);
        }
        output.save(ended)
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
