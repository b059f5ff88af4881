//! Names, handlers and forwarding of signals.

use std::process::Child;
use std::{io, thread};

use libc::c_int;
use rustix::process::{Pid, Signal};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::group::wait_without_reaping;
use crate::sys::Exit;

/// Such as `SIGTERM`. Numbers differ between platforms, so cassettes hold names.
pub fn signal_name(signal: c_int) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("SIG{signal}"), str::to_owned)
}

/// The inverse of [`signal_name`].
pub fn signal_number(name: &str) -> Option<c_int> {
    (1..65).find(|signal| signal_name(*signal) == name)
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
        mut seen: impl FnMut(c_int) + Send,
    ) -> io::Result<Exit> {
        let pid = Pid::from_child(child);
        let handle = self.0.handle();
        thread::scope(|scope| {
            scope.spawn(|| {
                for info in self.0.forever() {
                    seen(info.si_signo);
                    if let Some(signal) =
                        Signal::from_named_raw(info.si_signo).filter(|_| !from_terminal(&info))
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

/// Runs `action` whenever `signal` arrives.
///
/// `action` runs inside the signal handler: it must not allocate, lock or panic.
pub(crate) fn on_signal(
    signal: c_int,
    action: impl Fn() + Send + Sync + 'static,
) -> io::Result<()> {
    // SAFETY: the one caller's actions use atomics, a stack buffer, `write` and `_exit`.
    unsafe { signal_hook::low_level::register(signal, action) }.map(drop)
}

/// The terminal signals the whole group, so the child has had this one already.
fn from_terminal(info: &libc::siginfo_t) -> bool {
    if cfg!(target_os = "linux") {
        info.si_code > 0
    } else {
        // SAFETY: the sender's id is set for every signal that is forwarded.
        unsafe { info.si_pid() == 0 }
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
