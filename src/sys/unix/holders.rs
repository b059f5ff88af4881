//! Whether a file has changed, and which processes are still at work on it.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, test_kill_process};

use super::kernel;
use super::process::lineage;

/// Differs once a file has been changed or replaced, even by a program that sets its time back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    /// When its content, its name or its permissions last changed, by a clock that may be coarse.
    pub changed: SystemTime,
    inode: u64,
    length: u64,
}

impl FileStamp {
    /// The stamp of a file, a folder or a link itself.
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        let since_epoch =
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Ok(FileStamp {
            changed: UNIX_EPOCH + since_epoch,
            inode: metadata.ino(),
            length: metadata.len(),
        })
    }
}

/// Whether there is a process with this id that its parent has not yet waited for.
pub fn is_running(pid: u32) -> bool {
    Pid::from_raw(pid as i32).is_some_and(|pid| test_kill_process(pid).is_ok())
}

/// The processes that may be writing files beside a process: it, its ancestors, and the other
/// processes of its session that it did not start.
pub struct Writers(HashSet<PathBuf>);

impl Writers {
    /// Those beside the process `pid`.
    pub fn beside(pid: u32) -> Self {
        Writers(files_written_beside(pid))
    }

    /// Whether one of them has the file at the real path `path` open for writing.
    pub fn have_open(&self, path: &Path) -> bool {
        self.0.contains(path)
    }
}

fn files_written_beside(pid: u32) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    if !is_running(pid) {
        return files;
    }
    let Some(pid) = Pid::from_raw(pid as i32) else {
        return files;
    };
    let session = kernel::session_of(pid);
    let ancestors: Vec<Pid> = lineage(pid).collect();
    for other in kernel::process_ids() {
        let is_in_session = kernel::session_of(other) == session;
        let is_beside = is_in_session && !lineage(other).any(|ancestor| ancestor == pid);
        if is_beside || ancestors.contains(&other) {
            files.extend(kernel::files_written_by(other));
        }
    }
    files
}
