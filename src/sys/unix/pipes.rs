//! Waiting on pipes, and blocking I/O on them.

use std::ffi::c_int;
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;
use rustix::ioctl::{Getter, Opcode, ioctl};

/// A standard stream of this process or a child, or one end of a pipe.
pub trait Pipe: AsFd {}

impl<T: AsFd> Pipe for T {}

/// Waits for at most `limit` until one of `pipes` can be read or has ended, and says which.
pub fn wait_readable<const N: usize>(
    pipes: [&dyn Pipe; N],
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    poll(pipes.map(|pipe| pipe.as_fd()), PollFlags::IN, limit)
}

/// Whether stdin, stdout and stderr are open. If one is not, the next file would take its place.
pub fn has_standard_streams() -> bool {
    use rustix::stdio::{stderr, stdin, stdout};
    let is_open = |stream| rustix::io::fcntl_getfd(stream).is_ok();
    [stdin(), stdout(), stderr()].into_iter().all(is_open)
}

/// How many bytes can be read without waiting.
pub(in crate::sys) fn unread_bytes(pipe: &impl Pipe) -> io::Result<usize> {
    Ok(rustix::io::ioctl_fionread(pipe)? as usize)
}

/// What is the same for all processes that have this file, pipe or terminal open.
pub fn identity_of(stream: &dyn AsFd) -> io::Result<impl Hash + use<>> {
    let status = rustix::fs::fstat(stream)?;
    Ok((status.st_dev, status.st_ino))
}

/// How many of the bytes that were written to `pipe` its reader has yet to take.
pub fn undelivered_bytes(pipe: &impl Pipe) -> io::Result<usize> {
    match FileType::from_raw_mode(rustix::fs::fstat(pipe)?.st_mode) {
        FileType::Fifo => unread_bytes(pipe),
        // Node gives its children sockets.
        FileType::Socket => {
            // SAFETY: TIOCOUTQ writes one `c_int`.
            let queued =
                unsafe { ioctl(pipe, Getter::<{ libc::TIOCOUTQ as Opcode }, c_int>::new()) };
            Ok(queued? as usize)
        }
        _ => Ok(0),
    }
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

impl<F: Pipe> Blocking<F> {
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

impl<F: Pipe> Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<F: Pipe> Write for Blocking<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
