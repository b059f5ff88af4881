//! Waiting on pipes, and blocking I/O on them.

use std::fs::File;
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Console::{
    GetConsoleMode, INPUT_RECORD, KEY_EVENT, PeekConsoleInputW,
};
use windows_sys::Win32::System::IO::CancelSynchronousIo;
use windows_sys::Win32::System::Pipes::{GetNamedPipeServerProcessId, PeekNamedPipe};

use super::api::check;
use super::holders::FileId;

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// A standard stream of this process or a child, or one end of a pipe.
pub trait Pipe: AsHandle {}

impl<T: AsHandle> Pipe for T {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pipe,
    Console,
    /// A file, `NUL`, or a stream that this process was not given.
    Other,
}

impl Kind {
    fn of(stream: BorrowedHandle<'_>) -> Self {
        let stream = stream.as_raw_handle();
        let mut mode = 0;
        // SAFETY: the calls write only to `mode`.
        unsafe {
            match GetFileType(stream) {
                FILE_TYPE_PIPE => Kind::Pipe,
                FILE_TYPE_CHAR if GetConsoleMode(stream, &mut mode) != 0 => Kind::Console,
                _ => Kind::Other,
            }
        }
    }
}

/// Waits for at most `limit` until one of `pipes` can be read or has ended, and says which.
///
/// Windows cannot wait on a pipe without reading from it, so this looks again and again. The pauses
/// grow with the wait, which keeps a busy pipe fast and an idle one cheap.
pub fn wait_readable<const N: usize>(
    pipes: [&dyn Pipe; N],
    limit: Option<Duration>,
) -> io::Result<[bool; N]> {
    let started = Instant::now();
    let limit = limit.unwrap_or(Duration::MAX);
    let streams = pipes.map(|pipe| (pipe.as_handle(), Kind::of(pipe.as_handle())));
    let look = || streams.map(|(stream, kind)| is_readable(stream, kind));
    while !look().contains(&true) {
        let waited = started.elapsed();
        if waited >= limit {
            return Ok([false; N]);
        }
        let pause = (waited / 8).min(LONGEST_PAUSE);
        if pause < SHORTEST_PAUSE {
            thread::yield_now();
        } else {
            thread::sleep(pause.min(limit - waited));
        }
    }
    // A look takes the pipes one by one. A second one finds all that came before what the first
    // found, such as the last output before an exit.
    Ok(look())
}

fn is_readable(stream: BorrowedHandle<'_>, kind: Kind) -> bool {
    match kind {
        Kind::Pipe => !matches!(peek(stream.as_raw_handle()), Ok(0)),
        Kind::Console => has_typed_text(stream.as_raw_handle()),
        Kind::Other => true,
    }
}

/// How many bytes wait in a pipe. It fails once the pipe is empty and has ended.
fn peek(pipe: HANDLE) -> io::Result<usize> {
    let mut waiting = 0;
    let none = ptr::null_mut();
    // SAFETY: the call writes only to `waiting`.
    check(unsafe { PeekNamedPipe(pipe, ptr::null_mut(), 0, none, &mut waiting, none) })?;
    Ok(waiting as usize)
}

/// A console's input also holds events that a read skips, such as a change of focus.
fn has_typed_text(console: HANDLE) -> bool {
    let mut events = [INPUT_RECORD::default(); 128];
    let mut count = 0;
    // SAFETY: the call fills at most the whole array, and a key is read only from a key's event.
    unsafe {
        PeekConsoleInputW(
            console,
            events.as_mut_ptr(),
            events.len() as u32,
            &mut count,
        );
        let mut keys = events[..count as usize]
            .iter()
            .filter(|event| u32::from(event.EventType) == KEY_EVENT)
            .map(|event| event.Event.KeyEvent);
        keys.any(|key| key.bKeyDown != 0 && key.uChar.UnicodeChar != 0)
    }
}

/// Whether this process was given stdin, stdout and stderr.
pub fn has_standard_streams() -> bool {
    standard_streams().iter().all(|stream| !stream.is_null())
}

/// Keeps the standard streams from every child that is not given them. Windows would pass them on
/// beside the child's own, and the host would not see the end of stdout until that child has gone.
pub fn withhold_standard_streams() {
    for stream in standard_streams() {
        // SAFETY: the call takes no pointer.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

fn standard_streams() -> [HANDLE; 3] {
    [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ]
}

/// How many bytes can be read without waiting.
pub(in crate::sys) fn unread_bytes(pipe: &impl Pipe) -> io::Result<usize> {
    match peek(pipe.as_handle().as_raw_handle()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
        waiting => waiting,
    }
}

#[derive(Hash)]
enum Identity {
    /// A pipe has no number, so the process that made it stands for it.
    PipeOf(u32),
    /// It is not told apart from a hidden one, since a host has no use for such a stream.
    Console,
    File(FileId),
}

/// What is the same for all processes that have this file, pipe or console open.
pub fn identity_of(stream: &dyn AsHandle) -> io::Result<impl Hash + use<>> {
    let stream = stream.as_handle();
    match Kind::of(stream) {
        Kind::Pipe => {
            let mut maker = 0;
            // SAFETY: the call writes only to `maker`.
            check(unsafe { GetNamedPipeServerProcessId(stream.as_raw_handle(), &mut maker) })?;
            Ok(Identity::PipeOf(maker))
        }
        Kind::Console => Ok(Identity::Console),
        Kind::Other => FileId::of(stream).map(Identity::File),
    }
}

/// Waits for at most `limit` until the reader of `pipe` has taken all that was written to it, and
/// says whether it has.
///
/// The free space of a pipe does not tell, because a read that waits takes some of it. A flush
/// does, but has no time limit, so it runs on another thread.
pub fn wait_until_read(pipe: &impl Pipe, limit: Duration) -> bool {
    const TIME_TO_FLUSH: Duration = Duration::from_millis(2);
    if Kind::of(pipe.as_handle()) != Kind::Pipe {
        return true;
    }
    let Ok(pipe) = pipe.as_handle().try_clone_to_owned() else {
        return true;
    };
    let (sender, flushed) = mpsc::channel();
    let flusher = thread::spawn(move || {
        let _ = File::from(pipe).sync_all();
        let _ = sender.send(());
    });
    if flushed.recv_timeout(limit.max(TIME_TO_FLUSH)).is_ok() {
        return true;
    }
    // The flush would hold up the next write. It may not have begun yet.
    // SAFETY: the call takes no pointer.
    while unsafe { CancelSynchronousIo(flusher.as_raw_handle()) } == 0 {
        if flushed.recv_timeout(TIME_TO_FLUSH).is_ok() {
            return true;
        }
    }
    false
}

/// Unbuffered I/O. A console goes through Rust's own streams, which turn UTF-8 into its UTF-16.
pub struct Blocking<F>(pub F);

impl<F: Pipe> Blocking<F> {
    fn as_file(&self) -> ManuallyDrop<File> {
        // SAFETY: the file is never dropped, and is used only while the stream is borrowed.
        ManuallyDrop::new(unsafe { File::from_raw_handle(self.0.as_handle().as_raw_handle()) })
    }

    fn is_console(&self) -> bool {
        Kind::of(self.0.as_handle()) == Kind::Console
    }
}

impl<F: Pipe> Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_console() {
            return io::stdin().read(buffer);
        }
        self.as_file().read(buffer)
    }
}

impl<F: Pipe> Write for Blocking<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_console() {
            return self.as_file().write(bytes);
        }
        if self.as_file().as_raw_handle() == io::stderr().as_raw_handle() {
            return io::stderr().write(bytes);
        }
        let length = io::stdout().write(bytes)?;
        io::stdout().flush()?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
