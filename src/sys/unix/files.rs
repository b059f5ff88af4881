//! Files, folders and links.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Access, CWD, RenameFlags};
use rustix::process::{Resource, getrlimit, setrlimit};
use tempfile::TempDir;

use super::kernel;

const OWNER_ONLY: u32 = 0o700;

/// The name of the CLI's program.
pub const CLI_FILE_NAME: &str = "claude";

/// Fills `buffer` from `offset`, whatever the file's position is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Writes all of `bytes` at `offset`, whatever the file's position is.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Makes `link` a symbolic link to the file or folder `target`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Whether the last part of `path` is `name`.
pub fn is_named(path: &Path, name: &str) -> bool {
    path.ends_with(name)
}

/// Whether `path` is a file that this user may run.
pub fn is_runnable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// Makes a folder that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(OWNER_ONLY).create(path)
}

/// Opens a file for appending. If it is new, only this user can read it.
pub fn append_privately(path: &Path) -> io::Result<File> {
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

/// Makes the temporary folder of `builder` in `parent`, so that only this user can enter it.
pub(in crate::sys) fn create_private_temp_dir(
    builder: &mut tempfile::Builder<'_, '_>,
    parent: &Path,
) -> io::Result<TempDir> {
    builder
        .permissions(Permissions::from_mode(OWNER_ONLY))
        .tempdir_in(parent)
}

/// Adds `bytes` in one piece to a file that is open for reading and appending, whoever else does.
pub fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

/// Waits until nobody else has locked `file`, and locks it while it is open. Others can still read
/// and write it.
pub fn lock_file(file: &File) -> io::Result<()> {
    file.lock()
}

/// Whether another holds the lock of [`lock_file`].
pub fn is_locked(file: &File) -> bool {
    if file.try_lock_shared().is_err() {
        return true;
    }
    let _ = file.unlock();
    false
}

/// The lock on a folder, which lasts until it is dropped.
pub struct FolderLock {
    _folder: File,
}

/// Waits until no other process has locked the folder, and locks it.
pub fn lock_folder(path: &Path) -> io::Result<FolderLock> {
    let folder = File::open(path)?;
    folder.lock()?;
    Ok(FolderLock { _folder: folder })
}

/// Puts the folder `new` at `path`, and removes what was there. `path` is never missing meanwhile,
/// except on a file system that cannot exchange two names, such as NFS.
pub fn replace_folder(new: &Path, path: &Path) -> io::Result<()> {
    if !path.exists() {
        return fs::rename(new, path);
    }
    if rustix::fs::renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        let _ = fs::remove_dir_all(new);
        return Ok(());
    }
    fs::remove_dir_all(path)?;
    fs::rename(new, path)
}

/// Puts `program` at `path`. Not a symlink: the program finds its state beside its real path.
///
/// Fails if it cannot be run there, because a host would then go on to the next `claude` on PATH.
pub fn install_program(program: &Path, path: &Path) -> io::Result<()> {
    kernel::link_or_copy_program(program, path)?;
    if !is_runnable(path) {
        return Err(io::Error::other(format!(
            "programs cannot be run in {}, which may be mounted noexec: choose another folder, \
             or set TMPDIR to one",
            path.parent().unwrap_or(path).display()
        )));
    }
    Ok(())
}

/// Lets this process have many open files. macOS starts it with 256.
pub fn raise_open_file_limit() {
    /// macOS refuses more, even where it reports no upper limit.
    const MANY: u64 = 10_240;
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(MANY, |most| most.min(MANY));
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}
