//! Process groups, and making sure that nothing in one is left behind.

use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use libc::c_int;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use signal_hook::consts::{SIGKILL, SIGTERM};

use crate::sys::Exit;

/// A child and all that it starts. Dropping this ends them: SIGTERM, a grace, then SIGKILL.
///
/// A thread of its own does that, so it happens whatever becomes of the caller or its runtime.
pub struct Group(mpsc::Sender<Notice>);

/// The child's stdin, stdout and stderr.
pub type Pipes = (ChildStdin, ChildStdout, ChildStderr);

#[derive(PartialEq)]
enum Notice {
    Stop,
    Exited,
}

impl Group {
    /// Starts `command`. `exited` runs when the child has exited, before the rest of its group is
    /// ended. `reaped` runs when all of it is gone.
    pub fn spawn(
        mut command: Command,
        grace: Duration,
        exited: impl FnOnce() + Send + 'static,
        reaped: impl FnOnce(Exit) + Send + 'static,
    ) -> io::Result<(Group, Pipes)> {
        let (notify, notices) = mpsc::channel();
        let (hand_over, started) = mpsc::channel();
        let group = Group(notify.clone());
        thread::Builder::new().spawn(move || {
            in_own_group(die_with_parent(&mut command))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let mut child = match command.spawn() {
                Ok(child) => child,
                Err(error) => return drop(hand_over.send(Err(error))),
            };
            let pipes = child
                .stdin
                .take()
                .zip(child.stdout.take())
                .zip(child.stderr.take());
            let _ = hand_over.send(
                pipes
                    .map(|((stdin, stdout), stderr)| (stdin, stdout, stderr))
                    .ok_or(io::ErrorKind::BrokenPipe.into()),
            );
            let pid = Pid::from_child(&child);
            thread::spawn(move || {
                wait_without_reaping(pid);
                exited();
                notify.send(Notice::Exited)
            });
            reaped(see_out(child, &notices, grace));
        })?;
        Ok((group, started.recv().map_err(io::Error::other)??))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.send(Notice::Stop);
    }
}

fn see_out(mut child: Child, notices: &mpsc::Receiver<Notice>, grace: Duration) -> Exit {
    let first = notices.recv();
    let deadline = Instant::now() + grace;
    signal_group(child.id(), SIGTERM);
    if first == Ok(Notice::Stop) && notices.recv_timeout(grace).is_err() {
        signal_group(child.id(), SIGKILL);
        let _ = notices.recv();
    }
    let exit = child.wait().map_or(Exit::Code(1), Exit::from);
    // The id stays taken for as long as the group has a member.
    while rustix::process::test_kill_process_group(Pid::from_child(&child)).is_ok() {
        if Instant::now() >= deadline {
            signal_group(child.id(), SIGKILL);
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    exit
}

pub(super) fn wait_without_reaping(pid: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
}

/// On Linux, makes every descendant that loses its parent a child of this process.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// On Linux, kills and reaps all children of this process, and then theirs.
pub fn kill_adopted() {
    let own = std::process::id().to_string();
    let as_child = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = status.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| parent == own)
    };
    loop {
        let children: Vec<Pid> = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(as_child)
            .collect();
        let killed: Vec<_> = children
            .into_iter()
            .filter(|pid| rustix::process::kill_process(*pid, Signal::KILL).is_ok())
            .collect();
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
        }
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
