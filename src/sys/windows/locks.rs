//! Locks on files and folders.
//!
//! A lock on Windows keeps others from reading and writing the bytes that it covers. So these locks
//! cover bytes far past the end of any file.

use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, WAIT_FAILED};
use windows_sys::Win32::Storage::FileSystem::{
    LOCK_FILE_FLAGS, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{
    CreateMutexW, INFINITE, ReleaseMutex, WaitForSingleObject,
};

use super::api::{check, has_code, own, to_wide};
use super::holders::{FileId, open_for_facts};

const PAST_ANY_FILE: u64 = 1 << 60;
const FILE_LOCK: Range<u64> = PAST_ANY_FILE..PAST_ANY_FILE + 1;
const APPEND_LOCK: Range<u64> = FILE_LOCK.end..FILE_LOCK.end + 1;

/// The bytes from here on are left to the rosters.
pub(super) const FIRST_FREE_BYTE: u64 = APPEND_LOCK.end;

/// Waits until nobody else has locked `file`, and locks it while it is open. Others can still read
/// and write it.
pub fn lock_file(file: &File) -> io::Result<()> {
    hold(file, &FILE_LOCK)
}

/// Whether another holds the lock of [`lock_file`].
pub fn is_locked(file: &File) -> bool {
    is_held(file, &FILE_LOCK)
}

/// Adds `bytes` in one piece to a file that is open for reading and appending, whoever else does.
///
/// Wine and network drives find the end and write in two steps, so it is done under a lock.
pub fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    // A thread that waits for the lock holds up all I/O on its handle, also that of the lock's holder.
    static ONE_THREAD: Mutex<()> = Mutex::new(());
    let _turn = ONE_THREAD.lock().unwrap_or_else(PoisonError::into_inner);
    hold(file, &APPEND_LOCK)?;
    let written = file.write_all(bytes);
    unlock(file, &APPEND_LOCK);
    written
}

/// Waits for these bytes, and locks them.
pub(super) fn hold(file: &File, bytes: &Range<u64>) -> io::Result<()> {
    lock(file, bytes, LOCKFILE_EXCLUSIVE_LOCK)
}

/// Whether another holds any of these bytes. Those who ask do not get in each other's way.
pub(super) fn is_held(file: &File, bytes: &Range<u64>) -> bool {
    match lock(file, bytes, LOCKFILE_FAIL_IMMEDIATELY) {
        Ok(()) => {
            unlock(file, bytes);
            false
        }
        Err(error) => has_code(&error, ERROR_LOCK_VIOLATION),
    }
}

fn lock(file: &File, bytes: &Range<u64>, flags: LOCK_FILE_FLAGS) -> io::Result<()> {
    let (low, high) = halves(bytes.end - bytes.start);
    let mut start = offset(bytes.start);
    // SAFETY: the file is not overlapped, so `start` is not used after the call.
    check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, low, high, &mut start) })
}

fn unlock(file: &File, bytes: &Range<u64>) {
    let (low, high) = halves(bytes.end - bytes.start);
    // SAFETY: the call only reads the offset.
    unsafe { UnlockFileEx(file.as_raw_handle(), 0, low, high, &mut offset(bytes.start)) };
}

fn offset(position: u64) -> OVERLAPPED {
    let (low, high) = halves(position);
    let mut operation = OVERLAPPED::default();
    operation.Anonymous.Anonymous.Offset = low;
    operation.Anonymous.Anonymous.OffsetHigh = high;
    operation
}

fn halves(number: u64) -> (u32, u32) {
    (number as u32, (number >> 32) as u32)
}

/// The lock on a folder, which lasts until it is dropped.
///
/// Windows cannot lock a folder, so it is a mutex that is named after the folder.
pub struct FolderLock {
    mutex: OwnedHandle,
    /// A mutex belongs to the thread that took it.
    _not_send: PhantomData<*const ()>,
}

/// Waits until no other process has locked the folder, and locks it.
pub fn lock_folder(path: &Path) -> io::Result<FolderLock> {
    let folder = open_for_facts(&crate::sys::canonicalize(path)?)?;
    let FileId { volume, index } = FileId::of(folder.as_handle())?;
    let name = to_wide(format!("claude-cassette-{volume:x}-{index:x}"));
    // SAFETY: the name ends in a zero, and the handle is new.
    let mutex = unsafe { own(CreateMutexW(ptr::null(), 0, name.as_ptr())) }?;
    // SAFETY: the call takes no pointer. It also gives us a mutex whose holder was killed.
    if unsafe { WaitForSingleObject(mutex.as_raw_handle(), INFINITE) } == WAIT_FAILED {
        return Err(io::Error::last_os_error());
    }
    Ok(FolderLock {
        mutex,
        _not_send: PhantomData,
    })
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer.
        unsafe { ReleaseMutex(self.mutex.as_raw_handle()) };
    }
}
