//! A two-way channel between processes of this user, as a named pipe.
//!
//! Unlike a socket, a pipe keeps what a killed process had sent. Its I/O is overlapped, or a read
//! that waits would hold up a write on another thread.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{mem, ptr};

use serde::{Deserialize, Serialize};
use windows_sys::Win32::Foundation::{
    ERROR_BROKEN_PIPE, ERROR_IO_PENDING, ERROR_NO_DATA, ERROR_OPERATION_ABORTED, ERROR_PIPE_BUSY,
    ERROR_PIPE_CONNECTED, HANDLE, WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_FLAGS_AND_ATTRIBUTES,
    PIPE_ACCESS_DUPLEX, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
    WaitNamedPipeW,
};
use windows_sys::Win32::System::Threading::{CreateEventW, WaitForSingleObject};
use windows_sys::core::BOOL;

use super::account::OwnerOnly;
use super::api::{check, has_code, own, to_wide};
use super::pipes::wait_readable;

const BUFFER_BYTES: u32 = 256 << 10;

/// How often an operation that waits asks whether it is still wanted.
const TICK_MILLISECONDS: u32 = 10;

const MILLISECONDS_TO_CONNECT: u32 = 60_000;

/// What another process needs to reach a [`Listener`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address(String);

/// Accepts connections.
pub struct Listener {
    /// The instance of the pipe that the next process connects to.
    next: Mutex<OwnedHandle>,
    address: Address,
}

impl Listener {
    /// Listens for the processes of this user. A named pipe needs no folder.
    pub fn bind(_dir: &Path) -> io::Result<Self> {
        let number = fastrand::u128(..);
        let address = Address(format!(r"\\.\pipe\claude-cassette-{number:032x}"));
        let first = new_instance(&address, FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        Ok(Listener {
            next: Mutex::new(first),
            address,
        })
    }

    /// Where to connect.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Waits for a connection. Returns `None` once `stopped` has ended and nobody is waiting.
    pub fn accept_until(&self, stopped: &PipeReader) -> io::Result<Option<Connection>> {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        let is_stopped = || !matches!(wait_readable([stopped], Some(Duration::ZERO)), Ok([false]));
        // SAFETY: `complete` keeps the operation alive until it has ended.
        let connect = |pipe, operation| unsafe { ConnectNamedPipe(pipe, operation) };
        match complete(&next, connect, is_stopped) {
            Ok(_) => {}
            // The process came before this call, and may have gone again. What it sent is there.
            Err(error) if has_code(&error, ERROR_PIPE_CONNECTED) => {}
            Err(error) if has_code(&error, ERROR_NO_DATA) => {}
            Err(error) if has_code(&error, ERROR_OPERATION_ABORTED) => return Ok(None),
            Err(error) => return Err(error),
        }
        let connected = mem::replace(&mut *next, new_instance(&self.address, 0)?);
        Ok(Some(Connection::new(connected)))
    }
}

fn new_instance(address: &Address, flags: FILE_FLAGS_AND_ATTRIBUTES) -> io::Result<OwnedHandle> {
    let access = OwnerOnly::new()?;
    // SAFETY: the name and the attributes outlive the call, which opens a new handle.
    unsafe {
        own(CreateNamedPipeW(
            to_wide(&address.0).as_ptr(),
            PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
            PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            &access.attributes(),
        ))
    }
}

/// One end of a channel. A shared reference reads and writes, so two threads can use it at once.
pub struct Connection(Arc<End>);

struct End {
    pipe: OwnedHandle,
    has_stopped_reading: AtomicBool,
}

impl Connection {
    fn new(pipe: OwnedHandle) -> Self {
        Connection(Arc::new(End {
            pipe,
            has_stopped_reading: AtomicBool::new(false),
        }))
    }

    /// Connects to a [`Listener`].
    pub fn open(address: &Address) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true);
        options.custom_flags(FILE_FLAG_OVERLAPPED);
        loop {
            match options.open(&address.0) {
                // Another process has taken the instance, and the listener has yet to make the next.
                Err(error) if has_code(&error, ERROR_PIPE_BUSY) => {}
                opened => return Ok(Connection::new(opened?.into())),
            }
            let name = to_wide(&address.0);
            // SAFETY: the name ends in a zero.
            check(unsafe { WaitNamedPipeW(name.as_ptr(), MILLISECONDS_TO_CONNECT) })?;
        }
    }

    /// Another handle for the same end.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Connection(Arc::clone(&self.0)))
    }

    /// Ends the input after what has arrived, also for a thread that is waiting for more.
    pub fn stop_reading(&self) {
        self.0.has_stopped_reading.store(true, SeqCst);
    }
}

impl Read for &Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_stopped = || self.0.has_stopped_reading.load(SeqCst);
        let length = buffer.len().min(BUFFER_BYTES as usize) as u32;
        // SAFETY: `buffer` is borrowed until the operation has ended.
        let read = |pipe, operation| unsafe {
            ReadFile(
                pipe,
                buffer.as_mut_ptr(),
                length,
                ptr::null_mut(),
                operation,
            )
        };
        match complete(&self.0.pipe, read, is_stopped) {
            Err(error) if has_code(&error, ERROR_BROKEN_PIPE) => Ok(0),
            Err(error) if has_code(&error, ERROR_OPERATION_ABORTED) => Ok(0),
            length => length,
        }
    }
}

impl Write for &Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(BUFFER_BYTES as usize) as u32;
        // SAFETY: `bytes` is borrowed until the operation has ended.
        let write = |pipe, operation| unsafe {
            WriteFile(pipe, bytes.as_ptr(), length, ptr::null_mut(), operation)
        };
        complete(&self.0.pipe, write, || false)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts an operation and waits for its end. Returns how many bytes it moved.
///
/// One that has to wait is cancelled once `is_stopped`, and fails with `ERROR_OPERATION_ABORTED`.
fn complete(
    pipe: &OwnedHandle,
    start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL,
    is_stopped: impl Fn() -> bool,
) -> io::Result<usize> {
    let pipe = pipe.as_raw_handle();
    // SAFETY: the call opens a new handle.
    let event = unsafe { own(CreateEventW(ptr::null(), 1, 0, ptr::null())) }?;
    let mut operation = OVERLAPPED {
        hEvent: event.as_raw_handle(),
        ..OVERLAPPED::default()
    };
    let operation = &raw mut operation;
    if let Err(error) = check(start(pipe, operation))
        && !has_code(&error, ERROR_IO_PENDING)
    {
        return Err(error);
    }
    let mut length = 0;
    // SAFETY: nothing returns before `GetOverlappedResult` has seen the operation end.
    unsafe {
        while WaitForSingleObject(event.as_raw_handle(), TICK_MILLISECONDS) == WAIT_TIMEOUT {
            if is_stopped() {
                CancelIoEx(pipe, operation);
            }
        }
        check(GetOverlappedResult(pipe, operation, &mut length, 1))?;
    }
    Ok(length as usize)
}
