//! One CLI process. Its three pipes are served at once, so that none can block another.

use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::decode::{Line, Lines};
use crate::sys::{self, Exit, Group};
use crate::util::parallel::locked;

/// After the exit, how long a pipe may be silent before it counts as ended. A descendant may hold it.
const DRAIN: Duration = Duration::from_millis(200);
const STDERR_TAIL: usize = 16 << 10;
const MOST_PEEKED: usize = 1 << 20;

pub(super) struct Process {
    /// Dropping it ends the process group.
    group: Option<Group>,
    stdin: Option<mpsc::UnboundedSender<String>>,
    stdout: ChildStdout,
    /// What [`Process::peek`] has taken from stdout, and [`Process::read`] has not returned.
    peeked: VecDeque<u8>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_open: watch::Receiver<()>,
    exited: watch::Receiver<()>,
    reaped: watch::Receiver<Option<Exit>>,
    grace: Duration,
    /// The slot, shared with the supervising thread. A retry in a new process keeps it.
    pub slot: Slot,
    /// Files that the arguments name.
    pub folder: Option<tempfile::TempDir>,
    _pumps: JoinSet<()>,
}

pub(super) type Slot = Arc<OwnedSemaphorePermit>;

#[derive(Debug, thiserror::Error)]
#[error("cannot start {culprit}: {cause}")]
pub(super) struct StartError {
    /// The program, or its working folder.
    culprit: String,
    cause: std::io::Error,
}

impl StartError {
    pub(super) fn new(program: &Path, cause: std::io::Error) -> Self {
        let culprit = program.display().to_string();
        StartError { culprit, cause }
    }
}

/// What a process leaves behind.
pub(super) struct Stopped {
    pub exit: Option<Exit>,
    /// The end of stderr.
    pub stderr: String,
}

impl Process {
    /// Starts the CLI.
    pub(super) fn spawn(command: Command, grace: Duration, slot: Slot) -> Result<Self, StartError> {
        // A missing folder gives the same error as a missing program.
        let culprit = match command.get_current_dir() {
            Some(folder) if !folder.is_dir() => format!("in the folder {}", folder.display()),
            _ => command.get_program().display().to_string(),
        };
        let failure = |cause| StartError {
            culprit: culprit.clone(),
            cause,
        };
        if !sys::fits_command_line(&command) {
            return Err(failure(std::io::ErrorKind::ArgumentListTooLong.into()));
        }
        // Dropping `running` tells `exited` that the CLI itself has ended.
        let (running, exited) = watch::channel(());
        let (report, reaped) = watch::channel(None);
        let held = Arc::clone(&slot);
        let on_reaped = move |exit| {
            drop(held);
            report.send_replace(Some(exit));
        };
        let (group, (stdin, stdout, stderr)) =
            Group::spawn(command, grace, move || drop(running), on_reaped).map_err(failure)?;
        let mut stdin = ChildStdin::from_std(stdin).map_err(failure)?;
        let stdout = ChildStdout::from_std(stdout).map_err(failure)?;
        let mut stderr = ChildStderr::from_std(stderr).map_err(failure)?;

        let (sender, mut lines) = mpsc::unbounded_channel::<String>();
        let mut pumps = JoinSet::new();
        pumps.spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let tail = Arc::new(Mutex::new(Vec::new()));
        let (reading, stderr_open) = watch::channel(());
        let kept = Arc::clone(&tail);
        pumps.spawn(async move {
            let mut buffer = vec![0; STDERR_TAIL];
            while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
                let mut tail = locked(&kept);
                tail.extend(&buffer[..length]);
                let excess = tail.len().saturating_sub(STDERR_TAIL);
                tail.drain(..excess);
            }
            drop(reading);
        });
        Ok(Process {
            group: Some(group),
            stdin: Some(sender),
            stdout,
            peeked: VecDeque::new(),
            stderr: tail,
            stderr_open,
            exited,
            reaped,
            grace,
            slot,
            folder: None,
            _pumps: pumps,
        })
    }

    /// Queues a line, with its LF, for stdin.
    pub(super) fn send(&self, line: String) {
        if let Some(stdin) = &self.stdin {
            // If the CLI has gone, the reader of stdout finds that out and reports it.
            let _ = stdin.send(line);
        }
    }

    pub(super) fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Reads stdout. Returns 0 at its end.
    pub(super) async fn read(&mut self, buffer: &mut [u8]) -> usize {
        if self.peeked.is_empty() {
            return self.read_pipe(buffer).await;
        }
        self.peeked.read(buffer).unwrap_or(0)
    }

    /// Looks ahead in stdout for the first line that `parse` accepts. It consumes nothing.
    pub(super) async fn peek<T>(&mut self, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut lines = Lines::default();
        let mut buffer = vec![0; 16 << 10];
        let mut found = None;
        while found.is_none() && self.peeked.len() < MOST_PEEKED {
            let length = self.read_pipe(&mut buffer).await;
            if length == 0 {
                break;
            }
            self.peeked.extend(&buffer[..length]);
            lines.push(&buffer[..length], |line| {
                if found.is_none()
                    && let Line::Bytes(bytes) = line
                {
                    found = str::from_utf8(bytes).ok().and_then(&parse);
                }
            });
        }
        found
    }

    async fn read_pipe(&mut self, buffer: &mut [u8]) -> usize {
        tokio::select! {
            biased;
            length = self.stdout.read(buffer) => length.unwrap_or(0),
            () = async { let _ = self.exited.changed().await; sleep(DRAIN).await } => 0,
        }
    }

    /// Closes stdin, and gives the CLI time to save its session and exit before it is stopped.
    pub(super) async fn close(mut self) -> Stopped {
        self.close_stdin();
        let mut unread = vec![0; 16 << 10];
        let _ = timeout(self.grace, async {
            while self.read(&mut unread).await > 0 {}
            self.exited.changed().await
        })
        .await;
        self.stop().await
    }

    /// Ends the process group.
    pub(super) async fn stop(mut self) -> Stopped {
        self.group = None;
        let exit = self
            .reaped
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|exit| exit.clone());
        let _ = timeout(DRAIN, self.stderr_open.changed()).await;
        let stderr = locked(&self.stderr);
        Stopped {
            exit,
            stderr: String::from_utf8_lossy(&stderr).into(),
        }
    }
}
