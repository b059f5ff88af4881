//! All platform-specific process code. Unix only.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{fs, thread};

use libc::c_int;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::cassette::Exit;

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match status.signal() {
            Some(signal) => Exit::Signal(signal_name(signal)),
            None => Exit::Code(status.code().unwrap_or_default() as u8),
        }
    }
}

impl Exit {
    /// The number that a shell would report.
    pub fn shell_code(&self) -> u8 {
        match self {
            Exit::Code(code) => *code,
            Exit::Signal(name) => 128 + signal_number(name).unwrap_or(SIGKILL) as u8,
        }
    }

    /// Ends this process in the same way.
    pub fn imitate(&self) -> ! {
        if let Exit::Signal(name) = self {
            // A played crash must not leave a core file in the host's folder.
            let none = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
            let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
            let signal = signal_number(name).unwrap_or(SIGKILL);
            if !matches!(signal, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
        std::process::exit(self.shell_code().into())
    }
}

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
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ =
                rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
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
                if orphaned { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
            });
        }
    }
    command
}

/// Makes the child lead a process group, so that [`signal_group`] reaches what it starts.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Signals the group that `leader` leads. Call it only while the leader is not yet reaped.
pub fn signal_group(leader: u32, signal: c_int) {
    if let Some((group, signal)) = Pid::from_raw(leader as i32).zip(Signal::from_named_raw(signal))
    {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}

/// Waits until one of `fds` can be read or has ended, and says which can.
pub fn readable<const N: usize>(
    fds: [BorrowedFd<'_>; N],
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    poll(fds, PollFlags::IN, limit)
}

fn poll<const N: usize>(
    fds: [BorrowedFd<'_>; N],
    wanted: PollFlags,
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut polled = fds.map(|fd| PollFd::from_borrowed_fd(fd, wanted));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, limit.as_ref()))?;
    Ok(polled.map(|fd| !fd.revents().is_empty()))
}

/// Unbuffered I/O that blocks even on a descriptor that the host left non-blocking.
pub struct Blocking<F>(pub F);

impl<F: AsFd> Blocking<F> {
    fn retry(
        &self,
        wanted: PollFlags,
        mut call: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match rustix::io::retry_on_intr(&mut call) {
                Err(rustix::io::Errno::AGAIN) => drop(poll([self.0.as_fd()], wanted, None)?),
                done => return Ok(done?),
            }
        }
    }
}

impl<F: AsFd> Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<F: AsFd> Write for Blocking<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Puts `program` at `path`. Not a symlink: the program finds its state beside its real path.
pub fn install_program(program: &Path, path: &Path) -> io::Result<()> {
    if fs::hard_link(program, path).is_ok() {
        return Ok(());
    }
    // A thread that forks now inherits the open copy, which cannot be run until that child execs.
    // The child inherits the lock too, so taking the lock again waits for exactly that.
    let mut source = fs::File::open(program)?;
    let mut copy = fs::File::create_new(path)?;
    copy.lock()?;
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(source.metadata()?.permissions())?;
    drop(copy);
    fs::File::open(path)?.lock_shared()
}

/// A temporary folder that only this user can enter.
pub fn private_temp_dir() -> io::Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix("claude-cassette-").permissions(private).tempdir()
}
