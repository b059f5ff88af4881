//! Runs the host under test once, within limits.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::Cancellation;
use crate::sys::{self, Exit, Group, Pipe, Signal};

/// A host that prints more than this on one stream is stopped.
pub(super) const MOST_OUTPUT: usize = 64 << 20;

const TICK: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_millis(300);

/// The program that is judged.
#[derive(Debug, Clone)]
pub struct Host {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// How it takes a prompt and reports on it.
    pub mode: Mode,
    /// How a healthy answer is shaped, for a host that sends its own schema.
    pub structured: Option<String>,
}

/// How a host takes a prompt and reports on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The prompt is an argument, or stdin. The exit code and stdout are the report.
    BlackBox,
    /// One JSON request on stdin, and one JSON line per prompt.
    Adapter,
}

impl Host {
    pub(super) fn has_placeholder(&self, placeholder: &str) -> bool {
        self.command
            .iter()
            .any(|word| word.to_string_lossy().contains(placeholder))
    }

    /// The command with its placeholders filled in. The prompt goes in last, so that it stays text.
    pub(super) fn words(&self, prompt: &str, timeout: Duration) -> Vec<OsString> {
        let fill = |word: &str| {
            word.replace("{timeout_ms}", &timeout.as_millis().to_string())
                .replace("{prompt}", prompt)
                .into()
        };
        self.command
            .iter()
            .map(|word| word.to_str().map_or(word.clone(), fill))
            .collect()
    }
}

/// How a run of the host ended.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Ending {
    Exited(Exit),
    Hung,
    /// It went on calling the CLI.
    Endless,
    /// It was still pausing between retries after minutes.
    BackingOff,
    Flooded,
    Cancelled,
}

/// What is to be done to a host that is running.
pub(super) enum Intervention {
    /// Send it this signal, and leave the rest to it.
    Cancel(Cancellation),
    Stop(Ending),
}

pub(super) struct Ran<T> {
    pub ending: Ending,
    /// When the host was sent its case's signal, from its start.
    pub signalled_after: Option<Duration>,
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
    /// What `inspect` found.
    pub found: T,
}

/// Runs `command` with `input`, until it ends or `watch` gives a reason to stop it. `inspect` is
/// called once the host has ended, before the processes that it left are killed.
pub(super) fn run<T: Send + Default + 'static>(
    command: Command,
    input: String,
    mut watch: impl FnMut() -> Option<Intervention>,
    cancelled: &AtomicBool,
    inspect: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Ran<T>> {
    let started = Instant::now();
    let (report, inspected) = mpsc::channel();
    let (report_exit, reaped) = mpsc::channel();
    let (exited, running) = io::pipe()?;
    let on_exit = move || {
        let time = started.elapsed();
        drop(running);
        let _ = report.send((time, inspect()));
    };
    let on_reaped = move |exit| {
        let _ = report_exit.send(exit);
    };
    let (group, (mut stdin, stdout, stderr)) = Group::spawn(command, GRACE, on_exit, on_reaped)?;

    thread::spawn(move || stdin.write_all(input.as_bytes()));

    let mut stdout = Capture::new(stdout);
    let mut stderr = Capture::new(stderr);
    let mut buffer = vec![0; 64 << 10];
    let mut signalled_after = None;
    let trouble = loop {
        let pipes = [stdout.pipe_or(&exited), stderr.pipe_or(&exited), &exited];
        let [has_stdout, has_stderr, has_exited] = sys::wait_readable(pipes, Some(TICK))?;
        let reads_stdout = has_stdout && stdout.is_open;
        let reads_stderr = has_stderr && stderr.is_open;
        if reads_stdout {
            stdout.read(&mut buffer);
        }
        if reads_stderr {
            stderr.read(&mut buffer);
        }
        if has_exited && !reads_stdout && !reads_stderr {
            break None;
        }
        if cancelled.load(Relaxed) {
            break Some(Ending::Cancelled);
        }
        if stdout.bytes.len().max(stderr.bytes.len()) > MOST_OUTPUT {
            break Some(Ending::Flooded);
        }
        match watch() {
            Some(Intervention::Stop(ending)) => break Some(ending),
            Some(Intervention::Cancel(how)) => {
                signalled_after = Some(started.elapsed());
                match how {
                    Cancellation::CtrlC => group.signal_all(Signal::INT),
                    Cancellation::Sigterm => group.signal_child(Signal::TERM),
                }
            }
            None => {}
        }
    };
    // Dropping the group ends its processes. After a normal exit, `inspect` must see them first.
    let mut group = Some(group);
    if trouble.is_some() {
        drop(group.take());
    }
    let (time, found) = inspected.recv().unwrap_or_default();
    drop(group);
    let exit = reaped.recv().map_err(io::Error::other)?;
    Ok(Ran {
        ending: trouble.unwrap_or(Ending::Exited(exit)),
        signalled_after,
        stdout: stdout.text(),
        stderr: stderr.text(),
        time,
        found,
    })
}

/// One of the host's output pipes, and what has been read from it.
struct Capture<P> {
    pipe: P,
    is_open: bool,
    bytes: Vec<u8>,
}

impl<P: Pipe + Read> Capture<P> {
    fn new(pipe: P) -> Self {
        Capture {
            pipe,
            is_open: true,
            bytes: Vec::new(),
        }
    }

    /// A pipe that has ended would always be ready, so `other` takes its place in a wait.
    fn pipe_or<'a>(&'a self, other: &'a dyn Pipe) -> &'a dyn Pipe {
        if self.is_open { &self.pipe } else { other }
    }

    fn read(&mut self, buffer: &mut [u8]) {
        let length = self.pipe.read(buffer).unwrap_or(0);
        self.bytes.extend(&buffer[..length]);
        self.is_open = length > 0;
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}
