//! Which of our processes are alive, by byte locks.
//!
//! Each process locks the byte of a shared file at its own id. The system drops a lock with its
//! holder, so a lock never names a process that has ended or is not ours.

use std::fs::File;
use std::ops::Range;

use super::locks::{FIRST_FREE_BYTE, hold, is_held};
pub use super::process::kill;

const IDS: u64 = 1 << 32;

/// A list of living processes, kept on a shared file. One file holds several, told apart by number.
#[derive(Debug, Clone, Copy)]
pub struct Roster(pub u8);

impl Roster {
    /// Puts this process on the list until it ends, or closes the file.
    pub fn join(self, file: &File) {
        let byte = self.first_byte() + u64::from(std::process::id());
        let _ = hold(file, &(byte..byte + 1));
    }

    /// The ids of the other processes on the list.
    pub fn others(self, file: &File) -> Vec<u32> {
        let first = self.first_byte();
        let held = held_bytes(file, first..first + IDS);
        let ids = held.into_iter().map(|byte| (byte - first) as u32);
        ids.filter(|id| *id != std::process::id()).collect()
    }

    fn first_byte(self) -> u64 {
        FIRST_FREE_BYTE + u64::from(self.0) * IDS
    }
}

/// Windows tells only whether a range holds a lock, so the range is halved down to single bytes.
fn held_bytes(file: &File, bytes: Range<u64>) -> Vec<u64> {
    if !is_held(file, &bytes) {
        return Vec::new();
    }
    let middle = bytes.start.midpoint(bytes.end);
    if middle == bytes.start {
        return vec![middle];
    }
    let mut held = held_bytes(file, bytes.start..middle);
    held.extend(held_bytes(file, middle..bytes.end));
    held
}
