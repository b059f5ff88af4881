//! Runs the host under test once, within limits.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::sys;
use crate::sys::{Exit, Group, Pipe};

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
    Flooded,
    Cancelled,
}

pub(super) struct Ran<T> {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
    /// What `inspect` found.
    pub found: T,
}

/// Runs `command` with `input`. `inspect` runs when the host has ended, before what it left is ended for it.
pub(super) fn run<T: Send + Default + 'static>(
    command: Command,
    input: String,
    limit: Duration,
    cancelled: &AtomicBool,
    inspect: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Ran<T>> {
    let started = Instant::now();
    let ((report, inspected), (report_exit, reaped)) = (mpsc::channel(), mpsc::channel());
    let (exited, running) = io::pipe()?;
    let on_exit = move || {
        let time = started.elapsed();
        drop(running);
        let _ = report.send((time, inspect()));
    };
    let (group, (mut stdin, mut stdout, mut stderr)) =
        Group::spawn(command, GRACE, on_exit, move |exit| {
            drop(report_exit.send(exit))
        })?;
    thread::spawn(move || stdin.write_all(input.as_bytes()));

    let (mut output, mut open, mut buffer) =
        ([Vec::new(), Vec::new()], [true, true], vec![0; 64 << 10]);
    let trouble = loop {
        // A pipe that has ended would always be ready, so the exit takes its place in the wait.
        let pipes: [&dyn Pipe; 3] = [
            if open[0] { &stdout } else { &exited },
            if open[1] { &stderr } else { &exited },
            &exited,
        ];
        let ready = sys::wait_readable(pipes, Some(TICK))?;
        let mut idle = true;
        for (index, pipe) in [&mut stdout as &mut dyn Read, &mut stderr]
            .into_iter()
            .enumerate()
        {
            if open[index] && ready[index] {
                let length = pipe.read(&mut buffer).unwrap_or(0);
                output[index].extend(&buffer[..length]);
                (open[index], idle) = (length > 0, false);
            }
        }
        break match () {
            () if ready[2] && idle => None,
            () if cancelled.load(Relaxed) => Some(Ending::Cancelled),
            () if output.iter().any(|stream| stream.len() > MOST_OUTPUT) => Some(Ending::Flooded),
            () if started.elapsed() > limit => Some(Ending::Hung),
            () => continue,
        };
    };
    let group = trouble.is_none().then_some(group);
    let (time, found) = inspected.recv().unwrap_or_default();
    drop(group);
    let exit = reaped.recv().map_err(io::Error::other)?;
    let [stdout, stderr] = output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Ran {
        ending: trouble.unwrap_or(Ending::Exited(exit)),
        stdout,
        stderr,
        time,
        found,
    })
}
