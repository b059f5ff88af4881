//! Waiting on pipes, and blocking I/O on them.

use std::hash::Hash;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{FdSetElement, FdSetIter, Timespec, fd_set_insert, fd_set_num_elements};
use rustix::fs::FileType;

use super::kernel;

/// A standard stream of this process or a child, or one end of a pipe.
pub trait Pipe: AsFd {}

impl<T: AsFd> Pipe for T {}

/// Waits for at most `limit` until one of `pipes` can be read or has ended, and says which.
pub fn wait_readable<const N: usize>(
    pipes: [&dyn Pipe; N],
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    select(pipes.map(|pipe| pipe.as_fd()), Direction::Read, limit)
}

/// Gives the child no descriptor but its standard streams. `bound` runs in the child between fork
/// and exec, and returns a number above all of them.
#[cfg(any(test, target_os = "macos"))]
pub(super) fn close_on_exec_below(command: &mut std::process::Command, bound: fn() -> i32) {
    use std::os::unix::process::CommandExt;

    // SAFETY: `fcntl` neither allocates nor locks, and fails for a number that is not open.
    unsafe {
        command.pre_exec(move || {
            for descriptor in 3..bound() {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
}

/// Whether stdin, stdout and stderr are open. If one is not, the next file would take its place.
pub fn has_standard_streams() -> bool {
    use rustix::stdio::{stderr, stdin, stdout};
    let is_open = |stream| rustix::io::fcntl_getfd(stream).is_ok();
    [stdin(), stdout(), stderr()].into_iter().all(is_open)
}

/// Keeps the standard streams from every child that is not given them, as Unix does by itself.
pub fn withhold_standard_streams() {}

/// How many bytes can be read without waiting.
pub(in crate::sys) fn unread_bytes(pipe: &impl Pipe) -> io::Result<usize> {
    Ok(rustix::io::ioctl_fionread(pipe)? as usize)
}

/// What is the same for all processes that have this file, pipe or terminal open.
pub fn identity_of(stream: &dyn AsFd) -> io::Result<impl Hash + use<>> {
    let status = rustix::fs::fstat(stream)?;
    Ok((status.st_dev, status.st_ino))
}

/// Waits for at most `limit` until the reader of `pipe` has taken all that was written to it, and
/// says whether it has.
pub fn wait_until_read(pipe: &impl Pipe, limit: Duration) -> bool {
    let deadline = Instant::now() + limit;
    while undelivered_bytes(pipe).unwrap_or(0) > 0 {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_micros(20));
    }
    true
}

/// How many of the bytes that were written to `pipe` its reader has yet to take.
fn undelivered_bytes(pipe: &impl Pipe) -> io::Result<usize> {
    match FileType::from_raw_mode(rustix::fs::fstat(pipe)?.st_mode) {
        FileType::Fifo => kernel::bytes_in_pipe(pipe.as_fd()),
        // Node gives its children sockets.
        FileType::Socket => kernel::bytes_in_socket(pipe.as_fd()),
        _ => Ok(0),
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

/// Not `poll`, which on macOS does not support devices, such as a terminal and `/dev/null`.
fn select<const N: usize>(
    fds: [BorrowedFd<'_>; N],
    direction: Direction,
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    let numbers = fds.map(|fd| fd.as_raw_fd());
    let bound = numbers.iter().max().map_or(0, |highest| highest + 1);
    // macOS refuses a longer time.
    let limit = limit.map(|limit| limit.min(Duration::from_secs(100_000_000)));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let mut set = vec![FdSetElement::default(); fd_set_num_elements(N, bound)];
    rustix::io::retry_on_intr(|| {
        for number in numbers {
            fd_set_insert(&mut set, number);
        }
        let (readers, writers) = match direction {
            Direction::Read => (Some(&mut set[..]), None),
            Direction::Write => (None, Some(&mut set[..])),
        };
        // SAFETY: the descriptors are borrowed, so they stay open.
        unsafe { rustix::event::select(bound, readers, writers, None, limit.as_ref()) }
    })?;
    Ok(numbers.map(|number| FdSetIter::new(&set).any(|ready| ready == number)))
}

/// Unbuffered I/O that blocks even on a descriptor that the host left non-blocking.
pub struct Blocking<F>(pub F);

impl<F: Pipe> Blocking<F> {
    fn retry(
        &self,
        direction: Direction,
        mut call: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match rustix::io::retry_on_intr(&mut call) {
                Err(rustix::io::Errno::AGAIN) => drop(select([self.0.as_fd()], direction, None)?),
                done => return Ok(done?),
            }
        }
    }
}

impl<F: Pipe> Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(Direction::Read, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<F: Pipe> Write for Blocking<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(Direction::Write, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::FromRawFd;
    use std::os::unix::net::UnixStream;
    use std::ptr::null_mut;

    use super::*;

    const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

    #[test]
    fn a_silent_terminal_is_not_readable_and_the_null_device_is() {
        let mut ends = [0; 2];
        let [keyboard, terminal] = &mut ends;
        // SAFETY: `openpty` writes two descriptors, which nothing else owns.
        let [_keyboard, terminal] = unsafe {
            let outcome = libc::openpty(keyboard, terminal, null_mut(), null_mut(), null_mut());
            assert_eq!(outcome, 0);
            ends.map(|end| File::from_raw_fd(end))
        };
        let null = File::open("/dev/null").unwrap();
        let ready = wait_readable([&terminal, &null], AT_ONCE);
        assert_eq!(ready.unwrap(), [false, true]);
    }

    #[test]
    fn bytes_are_undelivered_until_they_are_read() {
        fn check(mut reader: impl Read, mut writer: impl Pipe + Write) {
            writer.write_all(b"abc").unwrap();
            assert!(undelivered_bytes(&writer).unwrap() >= 3);
            reader.read_exact(&mut [0; 3]).unwrap();
            assert_eq!(undelivered_bytes(&writer).unwrap(), 0);
        }
        let (reader, writer) = io::pipe().unwrap();
        check(reader, writer);
        let (reader, writer) = UnixStream::pair().unwrap();
        check(reader, writer);
    }

    #[test]
    fn a_child_does_not_hold_a_pipe_that_was_not_yet_close_on_exec() {
        use std::os::unix::process::CommandExt;

        let (reader, writer) = io::pipe().unwrap();
        let mut command = std::process::Command::new("sleep");
        // The flag is taken off in the child alone, so that no other test inherits the pipe.
        let unmark = move || {
            Ok(rustix::io::fcntl_setfd(
                &writer,
                rustix::io::FdFlags::empty(),
            )?)
        };
        // SAFETY: the closure makes one system call.
        unsafe { command.arg("120").pre_exec(unmark) };
        close_on_exec_below(&mut command, || 1024);
        let mut child = command.spawn().unwrap();
        drop(command);
        let has_ended = wait_readable([&reader], Some(Duration::from_secs(30)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(has_ended.unwrap(), [true]);
    }

    #[test]
    fn a_pipe_may_be_named_twice_and_have_any_number() {
        crate::sys::raise_open_file_limit();
        let (silent, _open) = io::pipe().unwrap();
        let (written, mut writer) = io::pipe().unwrap();
        writer.write_all(b"x").unwrap();
        // C's `fd_set` ends at 1,024.
        let high = rustix::io::fcntl_dupfd_cloexec(&written, 2000).unwrap();
        let ready = wait_readable([&written, &silent, &written, &high], None);
        assert_eq!(ready.unwrap(), [true, false, true, true]);
    }
}
