//! Supervises a process tree, so that nothing in it is left behind.

use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::{Exit, Pipes, ProcessTree, Signal};

/// A child and all that it starts. Dropping this ends them: SIGTERM, a grace period, then SIGKILL.
///
/// A thread of its own does that, so it happens whatever becomes of the caller or its runtime.
pub struct Group(mpsc::Sender<Notice>);

enum Notice {
    Stop,
    Exited,
    SignalAll(Signal),
    SignalChild(Signal),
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
        // The child dies with the thread that started it, so the supervising thread starts it.
        thread::Builder::new().spawn(move || {
            let (tree, pipes) = match ProcessTree::spawn(&mut command) {
                Ok(spawned) => spawned,
                Err(error) => {
                    let _ = hand_over.send(Err(error));
                    return;
                }
            };
            let _ = hand_over.send(Ok(pipes));
            let wait_for_exit = tree.exit_waiter();
            thread::spawn(move || {
                wait_for_exit();
                exited();
                let _ = notify.send(Notice::Exited);
            });
            reaped(supervise(tree, &notices, grace));
        })?;
        let pipes = started.recv().map_err(io::Error::other)??;
        Ok((group, pipes))
    }

    /// Sends `signal` to the whole group, as a terminal does.
    pub fn signal_all(&self, signal: Signal) {
        let _ = self.0.send(Notice::SignalAll(signal));
    }

    /// Sends `signal` to the child alone.
    pub fn signal_child(&self, signal: Signal) {
        let _ = self.0.send(Notice::SignalChild(signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.send(Notice::Stop);
    }
}

/// Waits until the child exits or is to be stopped, and then ends its whole tree.
fn supervise(mut tree: ProcessTree, notices: &mpsc::Receiver<Notice>, grace: Duration) -> Exit {
    let is_running = loop {
        match notices.recv() {
            Ok(Notice::SignalAll(signal)) => tree.signal(signal),
            Ok(Notice::SignalChild(signal)) => tree.signal_child(signal),
            Ok(Notice::Stop) => break true,
            Ok(Notice::Exited) | Err(_) => break false,
        }
    };
    let deadline = Instant::now() + grace;
    tree.signal(Signal::TERM);
    if is_running && notices.recv_timeout(grace).is_err() {
        tree.signal(Signal::KILL);
        let _ = notices.recv();
    }
    let exit = tree.wait().unwrap_or(Exit::Code(1));
    while tree.is_alive() {
        if Instant::now() >= deadline {
            tree.signal(Signal::KILL);
            break;
        }
        thread::sleep(Duration::from_millis(2));
    }
    exit
}
