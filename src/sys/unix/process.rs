//! This process and its children.

use std::os::unix::process::CommandExt;
use std::path::Path;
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

fn parent_of(pid: Pid) -> Option<Pid> {
    let folder = format!("/proc/{}", pid.as_raw_nonzero());
    parse_pid(&stat_field(Path::new(&folder), 1)?)
}

/// A field after the name in a `stat` file, which reads `PID (NAME) STATE PARENT …`. The name may
/// hold any character.
fn stat_field(folder: &Path, position: usize) -> Option<String> {
    let stat = fs::read_to_string(folder.join("stat")).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(position).map(Into::into)
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// Waits for a child's exit. Its id cannot be reused until it is reaped.
pub(super) fn wait_without_reaping(pid: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
}

/// Whether every thread of the parent process is known to be asleep. Only Linux tells.
pub fn parent_is_asleep() -> bool {
    let parent = std::os::unix::process::parent_id();
    let Ok(threads) = fs::read_dir(format!("/proc/{parent}/task")) else {
        return false;
    };
    let mut states = threads
        .flatten()
        .map(|thread| stat_field(&thread.path(), 0));
    states.all(|state| state.as_deref() == Some("S"))
}
