//! This process and its children.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions};

use super::kernel;

/// Where programs are looked for when PATH is not set.
pub(in crate::sys) const DEFAULT_PATH: &str = "/usr/bin:/bin";

/// The arguments of this process, without its name. It works before `main` too.
pub fn arguments() -> io::Result<Vec<OsString>> {
    let arguments = env::args_os();
    if arguments.len() > 0 {
        return Ok(arguments.skip(1).collect());
    }
    // musl gives the arguments only to `main`. Here each one ends in a zero byte.
    let line = fs::read("/proc/self/cmdline")?;
    let line = line.strip_suffix(&[0]).unwrap_or(&line);
    let words = line.split(|byte| *byte == 0).skip(1);
    Ok(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

/// Replaces this process with `command`. It returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Has the child killed when this process ends, and on Linux already when this thread does.
/// SIGKILL cannot be forwarded.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    kernel::die_with_parent(command);
    command
}

/// Keeps the descendants of each process tree within the reach of [`kill_adopted`].
pub fn adopt_orphans() {
    kernel::adopt_orphans();
}

/// Kills what is left of all process trees, the processes that have left their group too.
pub fn kill_adopted() {
    kernel::kill_adopted();
}

/// A process, its parent, and so on.
pub(super) fn lineage(pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |pid| kernel::parent_of(*pid))
}

/// Waits for a child's exit. Its id cannot be reused until it is reaped.
pub(super) fn wait_without_reaping(pid: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let wait = || rustix::process::waitid(WaitId::Pid(pid), options);
    // macOS also returns for a child that is only stopped, as by Ctrl-Z.
    while let Ok(Some(status)) = rustix::io::retry_on_intr(wait)
        && (status.stopped() || status.continued())
    {
        thread::sleep(Duration::from_millis(20));
    }
}

/// Whether every thread of the parent process is known to be asleep.
pub fn parent_is_asleep() -> bool {
    rustix::process::getppid().is_some_and(kernel::is_asleep)
}
