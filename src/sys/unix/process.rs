//! This process and its children.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions};

use super::kernel;

/// Where programs are looked for when PATH is not set.
pub(in crate::sys) const DEFAULT_PATH: &str = "/usr/bin:/bin";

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
