//! Which of our processes are alive, by record locks.
//!
//! Each process locks the byte of a shared file at its own id. The kernel drops a lock with its
//! holder, so a lock never names a process that has ended or is not ours.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::process::{Pid, Signal};

/// A list of living processes, kept on a shared file. One file holds several, told apart by number.
#[derive(Debug, Clone, Copy)]
pub struct Roster(pub u8);

impl Roster {
    /// Puts this process on the list until it ends, or closes any handle of the file.
    pub fn join(self, file: &File) {
        let byte = self.bytes().start + i64::from(std::process::id());
        control(file, libc::F_SETLK, &(byte..byte + 1));
    }

    /// The ids of the other processes on the list.
    pub fn others(self, file: &File) -> Vec<u32> {
        lock_holders(file, self.bytes())
    }

    fn bytes(self) -> Range<i64> {
        const IDS: i64 = 1 << 32;
        let start = i64::from(self.0) * IDS;
        start..start + IDS
    }
}

/// Kills a process that is known to be alive and ours, such as one on a [`Roster`].
pub fn kill(pid: u32) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

/// The kernel names any one lock in a range, so the bytes before and after it are searched too.
fn lock_holders(file: &File, bytes: Range<i64>) -> Vec<u32> {
    if bytes.is_empty() {
        return Vec::new();
    }
    let Some(lock) = control(file, libc::F_GETLK, &bytes) else {
        return Vec::new();
    };
    if lock.l_type == libc::F_UNLCK as libc::c_short {
        return Vec::new();
    }
    let lock_end = lock.l_start + lock.l_len.max(1);
    let mut holders = lock_holders(file, bytes.start..lock.l_start);
    holders.push(lock.l_pid as u32);
    holders.extend(lock_holders(file, lock_end..bytes.end));
    holders
}

fn control(file: &File, command: libc::c_int, bytes: &Range<i64>) -> Option<libc::flock> {
    // SAFETY: `flock` is plain data, and `fcntl` reads and writes only that one struct.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as libc::c_short;
        lock.l_whence = libc::SEEK_SET as libc::c_short;
        lock.l_start = bytes.start;
        lock.l_len = bytes.end - bytes.start;
        (libc::fcntl(file.as_raw_fd(), command, &raw mut lock) == 0).then_some(lock)
    }
}
