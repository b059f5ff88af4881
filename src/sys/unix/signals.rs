//! Signals: their names, handling them, and passing them on.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{io, thread};

use libc::{
    SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN,
    SIGTTOU, SIGUSR1, SIGUSR2, c_int,
};
use rustix::process::{Pid, Resource, Rlimit};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::kernel;
use super::process::wait_without_reaping;
use crate::sys::Exit;
use crate::sys::exit::local_signal;

/// A signal of this platform. Numbers differ between platforms, so cassettes hold names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(c_int);

impl Signal {
    /// The terminal has gone.
    pub const HUP: Signal = Signal(SIGHUP);
    /// Ctrl-C.
    pub const INT: Signal = Signal(SIGINT);
    /// A request to end.
    pub const TERM: Signal = Signal(SIGTERM);
    /// Ends a process at once.
    pub const KILL: Signal = Signal(SIGKILL);

    /// The signal with this [name](Self::name), if this platform has it.
    pub fn from_name(name: &str) -> Option<Self> {
        (1..=64).map(Signal).find(|signal| signal.name() == name)
    }

    /// Such as `SIGTERM`, or `SIG34` for one that has no name.
    pub fn name(self) -> String {
        match signal_hook::low_level::signal_name(self.0) {
            Some(name) => name.to_owned(),
            None => format!("SIG{}", self.0),
        }
    }

    /// What a shell reports for a process that this signal killed.
    pub(in crate::sys) fn shell_code(self) -> u8 {
        128 + self.0 as u8
    }

    /// It is `None` for a real-time signal, which the C library may have reserved.
    pub(super) fn sendable(self) -> Option<rustix::process::Signal> {
        rustix::process::Signal::from_named_raw(self.0)
    }
}

/// How a process ended.
pub(in crate::sys) fn exit_of(status: ExitStatus) -> Exit {
    match status.signal() {
        Some(number) => Exit::Signal(Signal(number).name()),
        None => Exit::Code(status.code().unwrap_or_default().into()),
    }
}

/// Ends this process with the same signal, or with the low byte of the code.
pub(in crate::sys) fn end_as(exit: &Exit) -> ! {
    if let Exit::Signal(name) = exit {
        die_of(local_signal(name));
    }
    std::process::exit(exit.shell_code().into())
}

/// Kills this process with `signal`. Returns if that signal does not end a process.
fn die_of(signal: Signal) {
    // A played crash must not leave a core file in the host's folder.
    let no_core = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = rustix::process::setrlimit(Resource::Core, no_core);
    if !matches!(signal.0, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) {
        let _ = signal_hook::low_level::emulate_default_handler(signal.0);
    }
}

/// Runs `action` whenever `signal` arrives.
///
/// `action` runs inside the signal handler: it must not allocate, lock or panic.
pub fn on_signal(signal: Signal, action: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    // SAFETY: the callers' actions use atomics, a stack buffer, `write` and `_exit`.
    unsafe { signal_hook::low_level::register(signal.0, action) }.map(drop)
}

/// Ends this process with no cleanup, which is the only safe way inside [`on_signal`].
pub fn exit_from_handler(code: u8) -> ! {
    signal_hook::low_level::exit(code.into())
}

/// Makes a write to a closed pipe an error. Rust's runtime does this too, but only from `main` on.
pub fn survive_broken_pipes() -> io::Result<()> {
    on_signal(Signal(SIGPIPE), || ())
}

/// Makes SIGINT, SIGTERM and SIGHUP set `flag` instead of ending this process.
pub fn set_on_termination(flag: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(flag))?;
    }
    Ok(())
}

/// Passes the signals that this process gets on to a child.
pub struct Forwarder(SignalsInfo<WithRawSiginfo>);

impl Forwarder {
    /// Call this before the spawn, so that no signal falls in between.
    pub fn listen() -> io::Result<Self> {
        // A handler would undo `nohup` for the child, which inherits only "ignore".
        let signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
        SignalsInfo::new(signals.into_iter().filter(|signal| !is_ignored(*signal))).map(Forwarder)
    }

    /// Waits for the child, and tells `seen` of each signal before the child gets it.
    pub fn wait(
        mut self,
        child: &mut Child,
        mut seen: impl FnMut(Signal) + Send,
    ) -> io::Result<Exit> {
        let pid = Pid::from_child(child);
        let handle = self.0.handle();
        thread::scope(|scope| {
            scope.spawn(|| {
                for info in self.0.forever() {
                    let signal = Signal(info.si_signo);
                    seen(signal);
                    // The terminal signals the whole group, so the child has had its signals already.
                    if !kernel::is_from_terminal(&info)
                        && let Some(signal) = signal.sendable()
                    {
                        let _ = rustix::process::kill_process(pid, signal);
                    }
                }
            });
            // The child stays unreaped until forwarding stops, so that its id cannot be reused.
            wait_without_reaping(pid);
            handle.close();
        });
        child.wait().map(Exit::from)
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in a plain C struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
