//! Whether a file has changed, and which processes are still at work on it.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, test_kill_process};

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

/// The files that are open for writing in the process `pid`, in its ancestors, and in the other
/// processes of its session that it did not start. It is empty on a system without `/proc`.
pub fn files_written_beside(pid: u32) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    let Some(own) = Family::of(pid) else {
        return files;
    };
    let ancestors: Vec<u32> = lineage(pid).collect();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Ok(other) = process.file_name().to_string_lossy().parse() else {
            continue;
        };
        let is_in_session = Family::of(other).is_some_and(|it| it.session == own.session);
        let is_beside = is_in_session && !lineage(other).any(|ancestor| ancestor == pid);
        if !is_beside && !ancestors.contains(&other) {
            continue;
        }
        for descriptor in fs::read_dir(process.path().join("fd"))
            .into_iter()
            .flatten()
            .flatten()
        {
            // The link's own permissions show how the file was opened.
            let mode = descriptor.metadata().map(|link| link.permissions().mode());
            if mode.is_ok_and(|mode| mode & 0o200 != 0) {
                files.extend(fs::read_link(descriptor.path()));
            }
        }
    }
    files
}

/// A process, its parent, and so on.
fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |pid| Some(Family::of(*pid)?.parent))
}

struct Family {
    parent: u32,
    session: u32,
}

impl Family {
    fn of(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // After the program's name come the state, the parent, the group and the session.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Family {
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
        })
    }
}
