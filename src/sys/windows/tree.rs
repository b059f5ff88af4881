//! Process trees, as Job Objects.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS, RtlNtStatusToDosError};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent, GetConsoleCP,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, INFINITE,
};

use super::job_object::JobObject;
use super::process::{ends_within, terminate};
use super::signals::Signal;
use crate::sys::Exit;
use crate::sys::piped::{Pipes, spawn_piped};

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `ResumeThread` needs the handle of the child's thread, which `Child` does not give out.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// A child and all that it starts. They are killed when this is dropped or this process ends.
pub struct ProcessTree {
    enclosure: Enclosure,
    leader: Child,
    process: Arc<OwnedHandle>,
}

impl ProcessTree {
    /// Starts `command` with all three streams piped.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let enclosure = Enclosure::new()?;
        let (leader, pipes) = enclosure.spawn(command)?;
        let process = Arc::new(leader.as_handle().try_clone_to_owned()?);
        let tree = ProcessTree {
            enclosure,
            leader,
            process,
        };
        Ok((tree, pipes))
    }

    /// Asks the tree to end with Ctrl-Break, the only event that Windows can send to one group.
    /// Kills it if `signal` is [`Signal::KILL`], or if it cannot be asked.
    pub fn signal(&self, signal: Signal) {
        if signal == Signal::KILL || !self.send_ctrl_break() {
            self.enclosure.0.terminate(signal.shell_code().into());
        }
    }

    /// Kills the child alone. Windows has no way to ask a single process to end.
    pub fn signal_child(&self, signal: Signal) {
        terminate(&self.process, signal);
    }

    /// Whether any process of the tree is left.
    pub fn is_alive(&self) -> bool {
        !self.enclosure.0.members().is_empty()
    }

    /// Waits for the child itself.
    pub fn wait(&mut self) -> io::Result<Exit> {
        self.leader.wait().map(Exit::from)
    }

    /// A function for another thread, which waits for the child's exit.
    pub fn exit_waiter(&self) -> impl FnOnce() + Send + use<> {
        let process = Arc::clone(&self.process);
        move || {
            ends_within(&process, INFINITE);
        }
    }

    /// An event for a group that has lost its leader may go to the whole console, so none is sent.
    fn send_ctrl_break(&self) -> bool {
        if ends_within(&self.process, 0) {
            return false;
        }
        // SAFETY: the call takes no pointer.
        unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, self.leader.id()) != 0 }
    }
}

/// A set of processes that are killed when this is dropped or this process ends.
pub(in crate::sys) struct Enclosure(JobObject);

impl Enclosure {
    pub(in crate::sys) fn new() -> io::Result<Self> {
        JobObject::new().map(Enclosure)
    }

    /// Starts `command` inside, with all three streams piped. Ctrl-C in the console passes it by.
    pub(in crate::sys) fn spawn(&self, command: &mut Command) -> io::Result<(Child, Pipes)> {
        // The child is suspended until it is inside, so it cannot start anything outside.
        let mut flags = CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP;
        if !has_console() {
            // Or the child of a program with windows would open a console window.
            flags |= CREATE_NO_WINDOW;
        }
        let (mut child, pipes) = spawn_piped(command.creation_flags(flags))?;
        let added = self.0.add(child.as_raw_handle());
        if let Err(error) = added.and_then(|()| resume(&child)) {
            let _ = child.kill();
            return Err(error);
        }
        Ok((child, pipes))
    }

    /// Kills all members.
    pub(in crate::sys) fn kill(&self) {
        self.0.terminate(Signal::KILL.shell_code().into());
    }
}

fn has_console() -> bool {
    // SAFETY: the call takes no arguments.
    unsafe { GetConsoleCP() != 0 }
}

fn resume(child: &Child) -> io::Result<()> {
    // SAFETY: neither call takes a pointer.
    match unsafe { RtlNtStatusToDosError(NtResumeProcess(child.as_raw_handle())) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code as i32)),
    }
}
