//! Files, folders and links.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, GENERIC_READ};
use windows_sys::Win32::Storage::FileSystem::{
    CreateDirectoryW, CreateFileW, FILE_APPEND_DATA, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, OPEN_ALWAYS,
};
use windows_sys::Win32::System::IO::DeviceIoControl;

use super::account::OwnerOnly;
use super::api::{check, has_code, own, to_wide};
use super::holders::ANY_NODE;
pub use super::locks::{FolderLock, append, is_locked, lock_file, lock_folder};

/// The name of the CLI's program. Node and the Python SDK refuse to start a `.cmd`.
pub const CLI_FILE_NAME: &str = "claude.exe";

/// How long a virus scanner or an indexer may keep a new file open.
const LONGEST_SCAN: Duration = Duration::from_secs(2);

/// Fills `buffer` from `offset`, and leaves the file's position as it is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    at_offset(file, offset, |mut file| file.read_exact(buffer))
}

/// Writes all of `bytes` at `offset`, and leaves the file's position as it is.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    at_offset(file, offset, |mut file| file.write_all(bytes))
}

/// Windows moves the position even in a read or write that names its offset.
fn at_offset(
    mut file: &File,
    offset: u64,
    act: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(offset))?;
    let acted = act(file);
    file.seek(SeekFrom::Start(position))?;
    acted
}

/// Makes `link` a link to the file or folder `target`.
///
/// A folder gets a junction, which every user may make. A symbolic link to a file needs Developer
/// Mode or an administrator.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let target = target.as_ref();
    let link = link.as_ref();
    let reached = link.parent().unwrap_or(link).join(target);
    if !reached.is_dir() {
        std::os::windows::fs::symlink_file(target, link)?;
        // Wine reports success, and makes nothing.
        return link.symlink_metadata().map(drop);
    }
    fs::create_dir(link)?;
    turn_into_junction(link, &reached).inspect_err(|_| {
        let _ = fs::remove_dir(link);
    })
}

/// Makes the empty folder `link` lead to `target`. Rust's own function for this is not yet stable.
fn turn_into_junction(link: &Path, target: &Path) -> io::Result<()> {
    const FSCTL_SET_REPARSE_POINT: u32 = 0x0009_00A4;
    const MOUNT_POINT_TAG: [u16; 2] = [0x0003, 0xA000];
    let mut name = to_wide(target.canonicalize()?);
    // The kernel's form of `\\?\C:\x` is `\??\C:\x`.
    name[1] = b'?'.into();
    let name_bytes = size_of_val(&name[..]) as u16;
    // A `REPARSE_DATA_BUFFER`: the length of its data, and then the offset and the length of the
    // name and of an empty name for display. Both names end in a zero.
    let data_length = [8 + name_bytes + 2, 0];
    let places = [0, name_bytes - 2, name_bytes, 0];
    let buffer = [&MOUNT_POINT_TAG[..], &data_length, &places, &name, &[0]].concat();
    let mut options = File::options();
    let folder = options.write(true).custom_flags(ANY_NODE).open(link)?;
    // SAFETY: the call reads only `buffer`, and the folder is not overlapped.
    check(unsafe {
        DeviceIoControl(
            folder.as_raw_handle(),
            FSCTL_SET_REPARSE_POINT,
            buffer.as_ptr().cast(),
            size_of_val(&buffer[..]) as u32,
            ptr::null_mut(),
            0,
            &mut 0,
            ptr::null_mut(),
        )
    })
}

/// Whether the last part of `path` is `name`, in any case: a search of PATH may give `claude.EXE`.
pub fn is_named(path: &Path, name: &str) -> bool {
    path.file_name()
        .is_some_and(|last| last.eq_ignore_ascii_case(name))
}

/// Whether `path` is a file that Windows can start.
pub fn is_runnable(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_program = ["exe", "com", "cmd", "bat"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known));
    is_program && path.is_file()
}

/// Makes a folder that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let access = OwnerOnly::new()?;
    // SAFETY: the path and the attributes outlive the call.
    check(unsafe { CreateDirectoryW(long_path(path)?.as_ptr(), &access.attributes()) })
}

/// Makes the temporary folder of `builder` in `parent`, so that only this user can enter it.
pub(in crate::sys) fn create_private_temp_dir(
    builder: &mut tempfile::Builder<'_, '_>,
    parent: &Path,
) -> io::Result<TempDir> {
    // `tempfile` finds the name, but cannot set who has access.
    let dir = builder.tempdir_in(parent)?;
    once_free(|| fs::remove_dir(dir.path()))?;
    once_free(|| create_private_folder(dir.path()))?;
    Ok(dir)
}

/// Opens a file for reading and appending. If it is new, only this user can read it.
pub fn append_privately(path: &Path) -> io::Result<File> {
    let access = OwnerOnly::new()?;
    let path = long_path(path)?;
    // SAFETY: the path and the attributes outlive the call, which opens a new handle.
    let file = unsafe {
        own(CreateFileW(
            path.as_ptr(),
            GENERIC_READ | FILE_APPEND_DATA,
            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
            &access.attributes(),
            OPEN_ALWAYS,
            FILE_ATTRIBUTE_NORMAL,
            ptr::null_mut(),
        ))
    };
    file.map(File::from)
}

/// The path of something in a folder that exists, in the form that may exceed 260 characters.
fn long_path(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Ok(to_wide(folder.canonicalize()?.join(name))),
        _ => Ok(to_wide(path)),
    }
}

/// Puts the folder `new` at `path`, and removes what was there. Windows cannot exchange two names,
/// so `path` is missing for a moment. If a file in it is in use, this fails and changes nothing.
pub fn replace_folder(new: &Path, path: &Path) -> io::Result<()> {
    if !path.exists() {
        return once_free(|| fs::rename(new, path));
    }
    let old = path.with_extension("old");
    let _ = fs::remove_dir_all(&old);
    once_free(|| fs::rename(path, &old))?;
    if let Err(error) = once_free(|| fs::rename(new, path)) {
        let _ = fs::rename(&old, path);
        return Err(error);
    }
    let _ = fs::remove_dir_all(&old);
    Ok(())
}

/// Tries `change` again while another program has the file open, for as long as a scan may take.
pub(super) fn once_free(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let deadline = Instant::now() + LONGEST_SCAN;
    let is_in_use = |error: &io::Error| {
        has_code(error, ERROR_ACCESS_DENIED) || has_code(error, ERROR_SHARING_VIOLATION)
    };
    loop {
        match change() {
            Err(error) if is_in_use(&error) && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10));
            }
            changed => return changed,
        }
    }
}

/// Puts a copy of `program` at `path`. A hard link could not be removed while `program` runs.
pub fn install_program(program: &Path, path: &Path) -> io::Result<()> {
    fs::copy(program, path).map(drop)
}

/// Lets this process have as many open files as the system allows it, which on Windows it has.
pub fn raise_open_file_limit() {}
