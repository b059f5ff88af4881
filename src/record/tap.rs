//! The recorder's `claude`: runs the real CLI, and passes everything through unchanged.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, PipeReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::link::{CallStart, Pace, Sender, TapEvent};
use super::marks::Marks;
use crate::cassette::Stream;
use crate::protocol::args::flag_values;
use crate::protocol::environment;
use crate::real::download::Launcher;
use crate::real::offline::{Escaped, Offline, Pin};
use crate::sys::{self, Address, Blocking, Exit, Forwarder, Pipe, UntilExit, search_path};

/// Beside the shim, this file makes it a tap and not a fake.
pub(crate) const SETTINGS_FILE: &str = "record.json";

const CHUNK: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    pub launcher: Launcher,
    pub collector: Address,
    pub offline: Option<Offline>,
    /// Whether a test reads the calls while they run.
    pub is_watched: bool,
    pub effects: bool,
}

impl Settings {
    /// The real CLI's command. An offline one comes with its pin.
    pub fn command(&self, args: &[OsString]) -> Result<(Command, Option<Pin>)> {
        let (program, first_args) = self.launcher.split_first().context("no CLI to record")?;
        let mut command = Command::new(program);
        command.args(first_args);
        let Some(offline) = &self.offline else {
            command.args(args);
            return Ok((command, None));
        };
        let pin = offline.prepare(&mut command, args, env::vars_os())?;
        Ok((command, Some(pin)))
    }

    fn call_start(&self, argv: Vec<String>) -> CallStart {
        let env = match &self.offline {
            Some(offline) => environment::as_text(offline.environment(env::vars_os().collect())),
            None => environment::current(),
        };
        let cwd = env::current_dir().unwrap_or_default();
        CallStart {
            argv,
            env,
            cwd: cwd.to_string_lossy().into(),
            started: SystemTime::now(),
            pid: std::process::id(),
        }
    }
}

/// Runs the real CLI with `args`, and returns how it ended.
pub(crate) fn run(dir: &Path, args: &[OsString]) -> Result<Exit> {
    // In a test binary the tap runs before `main`.
    sys::survive_broken_pipes()?;
    let marks = Marks::in_folder(dir);
    if marks.escaped() {
        return Err(Escaped.into());
    }
    run_and_report(dir, args, &marks)
        .inspect_err(|error| marks.set_missing_call(&format!("{error:#}")))
}

fn run_and_report(dir: &Path, args: &[OsString], marks: &Marks) -> Result<Exit> {
    let settings: Settings = serde_json::from_slice(&fs::read(dir.join(SETTINGS_FILE))?)?;
    let (mut command, pin) = settings.command(args)?;
    if settings.offline.is_none() {
        take_off_path(dir, &mut command)?;
    }
    let argv = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy().into_owned()));
    if is_interactive(&argv) {
        // The interactive interface is not a thing to replay, and it needs the terminal itself.
        return Err(sys::exec(&mut command).into());
    }
    let streams_input = flag_values(&argv, "--input-format").contains(&"stream-json".into());
    command.stdin(stdin_for(&argv));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());

    let pace = Pace::of(settings.is_watched, settings.effects);
    let link = Arc::new(Sender::connect(&settings.collector, pace));
    let cli = Arc::new(OnceLock::new());
    let stopped = Arc::clone(&cli);
    link.listen(move || sys::kill(*stopped.wait()))?;
    let signals = Forwarder::listen()?;
    // The note comes first: the host may kill this process as soon as the CLI runs.
    link.note(&TapEvent::Call(settings.call_start(argv)));
    let mut child = sys::die_with_parent(&mut command)
        .spawn()
        .with_context(|| format!("cannot start {}", settings.launcher[0].display()))?;
    link.note(&TapEvent::Started(*cli.get_or_init(|| child.id())));
    if settings.is_watched {
        link.note(&TapEvent::Spawn {
            pid: std::process::id(),
            host_env: environment::current(),
        });
    }

    if let Some(stdin) = child.stdin.take() {
        // Never joined: the host may keep stdin open for good.
        let link = Arc::clone(&link);
        thread::spawn(move || match pin {
            Some(pin) if streams_input => pass_pinned_input(stdin, &pin, &link),
            _ => pass_input(stdin, &link),
        });
    }
    let exit = pass_output_until_exit(&mut child, signals, &link)?;
    if let Err(cause) = link.finish(exit.clone()) {
        marks.set_missing_call(&cause.to_string());
    }
    Ok(exit)
}

fn is_interactive(argv: &[String]) -> bool {
    let prints = argv.iter().any(|arg| arg == "-p" || arg == "--print");
    !prints && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// A pipe, unless the call reads no input. The tap reads ahead, and would then take input that is
/// meant for the host's next command.
fn stdin_for(argv: &[String]) -> Stdio {
    let first = argv.first().map(String::as_str);
    let reads_nothing = matches!(first, Some("--version" | "-v" | "--help" | "-h" | "auth"));
    if reads_nothing || io::stdin().is_terminal() {
        Stdio::inherit()
    } else {
        Stdio::piped()
    }
}

/// A wrapper script that looks for `claude` on PATH must find the real one, and not the tap in `dir`.
fn take_off_path(dir: &Path, command: &mut Command) -> Result<()> {
    let (own, others): (Vec<_>, Vec<_>) = search_path()
        .into_iter()
        .partition(|entry| is_within(entry, dir));
    if !own.is_empty() {
        command.env("PATH", env::join_paths(others)?);
    }
    Ok(())
}

/// `dir` has no links in its path.
fn is_within(folder: &Path, dir: &Path) -> bool {
    sys::canonicalize(folder).is_ok_and(|folder| folder.starts_with(dir))
}

/// Each chunk is reported before it is passed on, so that a cause is recorded before its effect.
fn pass_input(mut cli: ChildStdin, link: &Sender) {
    let mut buffer = vec![0; CHUNK];
    while let Ok(length @ 1..) = Blocking(io::stdin()).read(&mut buffer) {
        link.chunk(Stream::Stdin, &buffer[..length]);
        if cli.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
    link.note(&TapEvent::Eof);
}

/// The same line by line. The host's own line is recorded, and the CLI gets it with the pin.
fn pass_pinned_input(mut cli: ChildStdin, pin: &Pin, link: &Sender) {
    let mut host = BufReader::with_capacity(CHUNK, Blocking(io::stdin()));
    let mut line = Vec::new();
    while let Ok(1..) = host.read_until(b'\n', &mut line) {
        link.chunk(Stream::Stdin, &line);
        if cli.write_all(&pin.input_line(&line)).is_err() {
            return;
        }
        line.clear();
    }
    link.note(&TapEvent::Eof);
}

fn pass_output_until_exit(cli: &mut Child, signals: Forwarder, link: &Sender) -> Result<Exit> {
    let stdout = cli.stdout.take().context("the CLI has no stdout")?;
    let stderr = cli.stderr.take().context("the CLI has no stderr")?;
    let (exited, alive) = io::pipe()?;
    thread::scope(|scope| {
        scope.spawn(|| pass_output(stdout, io::stdout(), Stream::Stdout, &exited, link));
        scope.spawn(|| pass_output(stderr, io::stderr(), Stream::Stderr, &exited, link));
        let exit = signals.wait(cli, |signal| link.note(&TapEvent::Signal(signal.name())));
        drop(alive);
        Ok(exit?)
    })
}

/// When the host stops reading, `cli` is closed, so the CLI finds out as it would without us.
fn pass_output(
    mut cli: impl Read + Pipe,
    host: impl Pipe,
    stream: Stream,
    exited: &PipeReader,
    link: &Sender,
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    let mut output = UntilExit::new(&mut cli, exited);
    loop {
        let length = output.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        link.chunk(stream, &buffer[..length]);
        Blocking(&host).write_all(&buffer[..length])?;
    }
}
