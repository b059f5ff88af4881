//! Runs a command in the background with given input, and captures its output.

use std::io::{self, PipeReader, Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::platform::tree::Enclosure;
use super::{Exit, Pipe, Pipes, UntilExit};

/// How much of each stream is kept.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// A command and all that it starts, in a process group or Job Object of their own.
///
/// They are killed when this is dropped, and when this process ends in any way, SIGKILL included.
/// Until then, what the command left in the background keeps running. On Unix a descendant that
/// moves to another group, as a daemon does, is out of reach.
pub struct Job {
    enclosure: Enclosure,
    output: mpsc::Receiver<io::Result<JobOutput>>,
}

/// How a job's command ended, and what was printed until then.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobOutput {
    /// The command's exit.
    pub exit: Exit,
    /// The first 64 MiB of stdout.
    pub stdout: Vec<u8>,
    /// The first 64 MiB of stderr.
    pub stderr: Vec<u8>,
}

impl Job {
    /// Starts `command`. Its stdin gives `input`, and then ends.
    pub fn start(mut command: Command, input: Vec<u8>) -> io::Result<Job> {
        let enclosure = Enclosure::new()?;
        let (child, pipes) = enclosure.spawn(&mut command)?;
        let (sender, output) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(run_to_exit(child, pipes, input)))?;
        Ok(Job { enclosure, output })
    }

    /// Waits for at most `limit`, and returns `None` if the command is still running.
    ///
    /// The output is returned once. Polling again after that is an error.
    pub fn poll(&mut self, limit: Duration) -> io::Result<Option<JobOutput>> {
        match self.output.recv_timeout(limit) {
            Ok(output) => output.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("the job has ended")),
        }
    }

    /// Kills the command and all that it started. `poll` then returns the output so far.
    pub fn kill(&self) {
        self.enclosure.kill();
    }
}

fn run_to_exit(mut child: Child, pipes: Pipes, input: Vec<u8>) -> io::Result<JobOutput> {
    let (mut stdin, stdout, stderr) = pipes;
    // A command need not read its input, so a failure to write it is no error.
    thread::spawn(move || stdin.write_all(&input));
    let (exited, running) = io::pipe()?;
    thread::scope(|scope| {
        let stdout = scope.spawn(|| capture(stdout, &exited));
        let stderr = scope.spawn(|| capture(stderr, &exited));
        let status = child.wait();
        drop(running);
        Ok(JobOutput {
            exit: status?.into(),
            stdout: stdout.join().expect("reading a pipe does not panic")?,
            stderr: stderr.join().expect("reading a pipe does not panic")?,
        })
    })
}

fn capture(
    mut pipe: impl Pipe + Read + Send + 'static,
    exited: &PipeReader,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    UntilExit::new(&mut pipe, exited)
        .take(MAX_OUTPUT_BYTES)
        .read_to_end(&mut bytes)?;
    // Later output is discarded, so that a process that prints more neither blocks nor dies.
    thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
    Ok(bytes)
}
