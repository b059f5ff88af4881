//! Ends other processes when this one ends in any way. A killed process can run no cleanup itself.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

use super::kernel;

/// A shell in a process group of its own, which reads a pipe from this process. The kernel closes
/// the pipe when this process ends. Dropping this kills the shell, so that it does nothing more.
pub(super) struct Watchdog(Child);

/// From its `echo` on, the shell outlasts the signals that are sent to its group.
const GET_READY: &str = "trap '' HUP INT QUIT TERM USR1 USR2 TSTP TTIN TTOU; echo";

impl Watchdog {
    /// Returns when the shell is ready to run `script`.
    pub(super) fn start(script: &str) -> io::Result<Self> {
        let shell = kernel::withhold_other_pipes(&mut Command::new("/bin/sh"))
            .args(["-c", &format!("{GET_READY}; {script}")])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut watchdog = Watchdog(shell);
        let mut ready = watchdog.0.stdout.take().expect("stdout is piped");
        ready.read_exact(&mut [0])?;
        Ok(watchdog)
    }

    /// The shell is not reaped before the drop, so the id cannot be reused.
    pub(super) fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Has the child that `command` starts killed when this process ends. It serves one spawn.
#[cfg(any(test, target_os = "macos"))]
pub(super) fn kill_when_orphaned(command: &mut Command) -> io::Result<()> {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::AsFd;

    let watchdog = Watchdog::start(r#"read child || exit; read line; kill -s KILL "$child""#)?;
    let stdin = watchdog.0.stdin.as_ref().expect("stdin is piped");
    let to_watchdog = stdin.as_fd().try_clone_to_owned()?;
    let (from_child, to_thread) = io::pipe()?;
    // The watchdog goes when the child has ended, since the id may then become another's.
    std::thread::Builder::new().spawn(move || {
        let mut line = String::new();
        let _ = BufReader::new(from_child).read_line(&mut line);
        if let Some(child) = line.trim().parse().ok().and_then(Pid::from_raw) {
            super::process::wait_without_reaping(child);
        }
        drop(watchdog);
    })?;
    // The child tells its id before its program starts, so that it never runs unwatched.
    let tell_id = move || {
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "{}", std::process::id())?;
        let line = &line.get_ref()[..line.position() as usize];
        rustix::io::write(&to_watchdog, line)?;
        rustix::io::write(&to_thread, line)?;
        Ok(())
    };
    // SAFETY: the closure makes three system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(tell_id) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::io::{BufRead, BufReader};
    use std::time::Duration;

    use super::*;
    use crate::sys::wait_readable;

    const LONG: Duration = Duration::from_secs(30);

    /// The test starts itself again to be the parent. The child has the parent's stderr.
    #[test]
    fn a_child_ends_with_its_killed_parent() {
        if env::var_os("WATCHDOG_TEST_PARENT").is_some() {
            let mut child = Command::new("/bin/sh");
            child.args(["-c", "trap '' HUP TERM; echo started >&2; exec sleep 120"]);
            kill_when_orphaned(&mut child).unwrap();
            child.status().unwrap();
            return;
        }
        let mut parent = Command::new(env::current_exe().unwrap())
            .arg("a_child_ends_with_its_killed_parent")
            .env("WATCHDOG_TEST_PARENT", "1")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(parent.stderr.take().unwrap());
        let mut line = String::new();
        stderr.read_line(&mut line).unwrap();
        assert_eq!(line, "started\n");
        let has_ended = |limit| wait_readable([stderr.get_ref()], Some(limit)).unwrap() == [true];
        assert!(!has_ended(Duration::from_millis(50)));

        parent.kill().unwrap();
        parent.wait().unwrap();
        assert!(has_ended(LONG));
    }

    #[test]
    fn a_child_outlives_its_command() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "sleep 0.1; exit 3"]);
        kill_when_orphaned(&mut command).unwrap();
        let mut child = command.spawn().unwrap();
        drop(command);
        assert_eq!(child.wait().unwrap().code(), Some(3));
    }
}
