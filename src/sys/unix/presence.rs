//! Record locks as proof that a process is alive, and is the one that we think.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::process::{Pid, Signal};

/// Locks one byte of `file` until this process closes the file or ends.
pub(crate) fn hold_lock(file: &File, byte: i64) {
    control(file, libc::F_SETLK, &(byte..byte + 1));
}

/// The other processes that hold a lock in `bytes`.
pub(crate) fn lock_holders(file: &File, bytes: Range<i64>) -> Vec<u32> {
    let held = Some(&bytes)
        .filter(|bytes| !bytes.is_empty())
        .and_then(|bytes| control(file, libc::F_GETLK, bytes));
    let Some(lock) = held.filter(|lock| lock.l_type != libc::F_UNLCK as libc::c_short) else {
        return Vec::new();
    };
    let (before, after) = (
        bytes.start..lock.l_start,
        lock.l_start + lock.l_len.max(1)..bytes.end,
    );
    [
        lock_holders(file, before),
        vec![lock.l_pid as u32],
        lock_holders(file, after),
    ]
    .concat()
}

/// Kills one of the [`lock_holders`].
pub(crate) fn kill(pid: u32) {
    let _ = Pid::from_raw(pid as i32).map(|pid| rustix::process::kill_process(pid, Signal::KILL));
}

fn control(file: &File, command: libc::c_int, bytes: &Range<i64>) -> Option<libc::flock> {
    // SAFETY: `flock` is plain data, and `fcntl` reads and writes only that one struct.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        (lock.l_type, lock.l_whence) = (
            libc::F_WRLCK as libc::c_short,
            libc::SEEK_SET as libc::c_short,
        );
        (lock.l_start, lock.l_len) = (bytes.start, bytes.end - bytes.start);
        (libc::fcntl(file.as_raw_fd(), command, &raw mut lock) == 0).then_some(lock)
    }
}
