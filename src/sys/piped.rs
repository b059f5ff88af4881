//! Starts a child whose streams this process serves.

use std::io;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};

/// A child's stdin, stdout and stderr.
pub type Pipes = (ChildStdin, ChildStdout, ChildStderr);

/// Starts `command` with all three streams piped.
pub(super) fn spawn_piped(command: &mut Command) -> io::Result<(Child, Pipes)> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = (
        child.stdin.take().expect("stdin is piped"),
        child.stdout.take().expect("stdout is piped"),
        child.stderr.take().expect("stderr is piped"),
    );
    Ok((child, pipes))
}
