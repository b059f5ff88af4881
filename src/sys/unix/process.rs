//! This process and its children.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

/// Where programs are looked for when PATH is not set.
pub(in crate::sys) const DEFAULT_PATH: &str = "/usr/bin:/bin";

/// Replaces this process with `command`. It returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// On Linux, has the child killed when this thread ends: SIGKILL cannot be forwarded.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    {
        let parent = rustix::process::getpid();
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
                let orphaned = rustix::process::getppid() != Some(parent);
                if orphaned {
                    Err(io::ErrorKind::Interrupted.into())
                } else {
                    Ok(())
                }
            });
        }
    }
    command
}

/// On Linux, makes every descendant that loses its parent a child of this process.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// On Linux, kills and reaps all children of this process, and then theirs.
pub fn kill_adopted() {
    loop {
        let mut killed = children();
        killed.retain(|pid| rustix::process::kill_process(*pid, Signal::KILL).is_ok());
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

fn children() -> Vec<Pid> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    let own = rustix::process::getpid();
    entries
        .flatten()
        .filter_map(|entry| parse_pid(entry.file_name().to_str()?))
        .filter(|pid| parent_of(*pid) == Some(own))
        .collect()
}

/// The line in `/proc` reads `PID (NAME) STATE PARENT …`, and the name may hold any character.
fn parent_of(pid: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let (_, after_name) = status.rsplit_once(')')?;
    parse_pid(after_name.split_whitespace().nth(1)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// Waits for a child's exit. Its id cannot be reused until it is reaped.
pub(super) fn wait_without_reaping(pid: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
}
