//! Process trees, as process groups.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::Pid;

use super::kernel;
use super::process::{die_with_parent, wait_without_reaping};
use super::signals::Signal;
use super::watchdog::Watchdog;
use crate::sys::Exit;
use crate::sys::piped::{Pipes, spawn_piped};

/// A child and all that it starts. The child is started with [`die_with_parent`].
pub struct ProcessTree {
    leader: Child,
}

impl ProcessTree {
    /// Starts `command` with all three streams piped.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        kernel::keep_track_of(command);
        kernel::withhold_other_pipes(command);
        let (leader, pipes) = spawn_piped(die_with_parent(command).process_group(0))?;
        Ok((ProcessTree { leader }, pipes))
    }

    /// Signals every process of the tree.
    ///
    /// After [`Self::wait`], call it only while [`Self::is_alive`], or the id may have been reused.
    pub fn signal(&self, signal: Signal) {
        signal_group(Pid::from_child(&self.leader), signal);
    }

    /// Signals the child alone. Call it only before [`Self::wait`].
    pub fn signal_child(&self, signal: Signal) {
        if let Some(signal) = signal.sendable() {
            let _ = rustix::process::kill_process(Pid::from_child(&self.leader), signal);
        }
    }

    /// Whether any process of the tree is left.
    pub fn is_alive(&self) -> bool {
        rustix::process::test_kill_process_group(Pid::from_child(&self.leader)).is_ok()
    }

    /// Waits for the child itself, and reaps it.
    pub fn wait(&mut self) -> io::Result<Exit> {
        self.leader.wait().map(Exit::from)
    }

    /// A function for another thread, which waits for the child's exit and does not reap it.
    pub fn exit_waiter(&self) -> impl FnOnce() + Send + use<> {
        let pid = Pid::from_child(&self.leader);
        move || wait_without_reaping(pid)
    }
}

/// A process group whose members are killed when this is dropped or this process ends.
///
/// Linux's parent-death signal reaches only a direct child, so a watchdog leads the group.
pub(in crate::sys) struct Enclosure {
    watchdog: Watchdog,
}

impl Enclosure {
    pub(in crate::sys) fn new() -> io::Result<Self> {
        let watchdog = Watchdog::start("read line; kill -s KILL 0")?;
        Ok(Enclosure { watchdog })
    }

    /// Starts `command` inside, with all three streams piped.
    pub(in crate::sys) fn spawn(&self, command: &mut Command) -> io::Result<(Child, Pipes)> {
        kernel::withhold_other_pipes(command);
        spawn_piped(command.process_group(self.watchdog.group().as_raw_pid()))
    }

    /// Kills all members.
    pub(in crate::sys) fn kill(&self) {
        signal_group(self.watchdog.group(), Signal::KILL);
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        self.kill();
    }
}

fn signal_group(group: Pid, signal: Signal) {
    if let Some(signal) = signal.sendable() {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}
