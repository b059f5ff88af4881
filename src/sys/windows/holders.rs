//! Whether a file has changed, and which processes are still at work on it.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FileBasicInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
};

use super::api::{check, has_code};
pub use super::process::is_running;

/// Opens a link itself, and a folder as well as a file.
pub(super) const ANY_NODE: u32 = FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS;

/// Windows counts time from 1601, in ticks of 100 nanoseconds.
const TICKS_AT_UNIX_EPOCH: i64 = 116_444_736_000_000_000;

/// Differs once a file has been changed or replaced, even by a program that sets its time back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    /// When its content, its name or its attributes last changed, by a clock that may be coarse.
    pub changed: SystemTime,
    id: FileId,
    length: u64,
}

impl FileStamp {
    /// The stamp of a file, a folder or a link itself.
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = open_for_facts(path)?;
        let mut times = FILE_BASIC_INFO::default();
        // SAFETY: `times` is the struct of that information class.
        check(unsafe {
            GetFileInformationByHandleEx(
                file.as_raw_handle(),
                FileBasicInfo,
                (&raw mut times).cast(),
                size_of_val(&times) as u32,
            )
        })?;
        // FAT keeps only the time of the last write.
        let ticks = match times.ChangeTime {
            0 => times.LastWriteTime,
            changed => changed,
        };
        let ticks = (ticks - TICKS_AT_UNIX_EPOCH).max(0) as u64;
        Ok(FileStamp {
            changed: UNIX_EPOCH + Duration::from_nanos(ticks.saturating_mul(100)),
            id: FileId::of(file.as_handle())?,
            length: file.metadata()?.len(),
        })
    }
}

/// What is the same for all names of a file or folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    pub volume: u32,
    pub index: u64,
}

impl FileId {
    pub(super) fn of(file: BorrowedHandle<'_>) -> io::Result<Self> {
        let mut facts = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the call writes only to `facts`.
        check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) })?;
        Ok(FileId {
            volume: facts.dwVolumeSerialNumber,
            index: u64::from(facts.nFileIndexHigh) << 32 | u64::from(facts.nFileIndexLow),
        })
    }
}

/// Opens a file, a folder or a link without access to its content, which no other process can deny.
pub(super) fn open_for_facts(path: &Path) -> io::Result<File> {
    File::options()
        .access_mode(FILE_READ_ATTRIBUTES)
        .custom_flags(ANY_NODE)
        .open(path)
}

/// The processes that may be writing files beside a process. Windows does not tell who has a file
/// open, so here they are all processes.
pub struct Writers;

impl Writers {
    /// Those beside the process `pid`.
    pub fn beside(_pid: u32) -> Self {
        Writers
    }

    /// Whether one of them has the file at `path` open for writing.
    pub fn have_open(&self, path: &Path) -> bool {
        let without_writers = File::options()
            .read(true)
            .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE)
            .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
            .open(path);
        without_writers.is_err_and(|error| has_code(&error, ERROR_SHARING_VIOLATION))
    }
}
