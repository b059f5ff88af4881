//! Accepts the taps' connections, and gives each a thread that writes its run.

use std::io::{self, PipeReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle, Scope};
use std::time::{Duration, Instant};

use super::run::{self, Shared};
use crate::sys;

/// How long runs may go on after the host has ended. An SDK closes stdin and does not wait.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Collector {
    stop: PipeWriter,
    thread: JoinHandle<Shared>,
}

/// A socket that taps can connect to.
pub(super) struct Listening {
    listener: UnixListener,
    stop: PipeWriter,
    stopped: PipeReader,
}

impl Listening {
    pub fn bind(socket: &Path) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        Ok(Listening {
            listener: UnixListener::bind(socket)?,
            stop,
            stopped,
        })
    }

    pub fn collect_into(self, shared: Shared) -> Collector {
        let Listening {
            listener,
            stop,
            stopped,
        } = self;
        let thread = thread::spawn(move || {
            thread::scope(|scope| {
                let taps = accept_until_stopped(&listener, &stopped, &shared, scope);
                wait_for(&taps);
                shared.stop_recording_kills();
                for tap in taps.iter().filter_map(Weak::upgrade) {
                    let _ = tap.shutdown(Shutdown::Read);
                }
            });
            shared
        });
        Collector { stop, thread }
    }
}

impl Collector {
    /// Waits for the runs.
    pub fn finish(self) -> Shared {
        drop(self.stop);
        crate::util::parallel::joined(self.thread.join())
    }
}

/// Returns the connections, of which those that are still read can be upgraded.
fn accept_until_stopped<'scope>(
    listener: &UnixListener,
    stopped: &PipeReader,
    shared: &'scope Shared,
    scope: &'scope Scope<'scope, '_>,
) -> Vec<Weak<UnixStream>> {
    let mut taps: Vec<Weak<UnixStream>> = Vec::new();
    let mut stopped_at = None;
    while let Ok([true, is_stopped]) = sys::readable([listener.as_fd(), stopped.as_fd()], None) {
        let socket = match listener.accept() {
            Ok((socket, _)) => Arc::new(socket),
            Err(error) => {
                if is_stopped && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
                    shared.marks.set_missing_call(&error.to_string());
                    break;
                }
                // The tap stays in the socket's queue until a file descriptor is free. The limit is
                // raised only now, so that the host does not inherit the change.
                sys::raise_open_file_limit();
                thread::sleep(Duration::from_millis(2));
                continue;
            }
        };
        taps.retain(|tap| tap.strong_count() > 0);
        taps.push(Arc::downgrade(&socket));
        let reader =
            thread::Builder::new().spawn_scoped(scope, move || run::record(&socket, shared));
        if let Err(error) = reader {
            shared
                .marks
                .set_missing_call(&format!("cannot start a thread: {error}"));
        }
    }
    taps
}

fn wait_for(taps: &[Weak<UnixStream>]) {
    let deadline = Instant::now() + GRACE;
    while taps.iter().any(|tap| tap.strong_count() > 0) && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(200));
    }
}
