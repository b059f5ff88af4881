//! All platform-specific process code. Unix only.

#![allow(unsafe_code)]

mod exit;
mod programs;
mod signal_names;
mod unix;

use std::path::Path;
use std::{fs, io};

pub use exit::Exit;
pub use programs::{find_program, is_runnable, search_path};
pub(crate) use signal_names::is_signal_name;
pub use unix::group::{
    Group, Pipes, adopt_orphans, die_with_parent, in_own_group, kill_adopted, signal_group,
};
pub use unix::pipes::{Blocking, readable};
pub(crate) use unix::presence::{hold_lock, kill, lock_holders};
pub(crate) use unix::signals::on_signal;
pub use unix::signals::{Forwarder, signal_name, signal_number};

/// Puts `program` at `path`. Not a symlink: the program finds its state beside its real path.
///
/// Fails if it cannot be run there, because a host would then go on to the next `claude` on PATH.
pub fn install_program(program: &Path, path: &Path) -> io::Result<()> {
    link_or_copy(program, path)?;
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).map_err(|_| {
        io::Error::other(format!(
            "programs cannot be run in {}, which may be mounted noexec: choose another folder, \
             or set TMPDIR to one",
            path.parent().unwrap_or(path).display()
        ))
    })
}

/// Puts the folder `new` at `path`, and removes what was there. `path` is never missing meanwhile,
/// except on a file system that cannot exchange two names, such as NFS.
pub fn replace_folder(new: &Path, path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    if !path.exists() {
        return fs::rename(new, path);
    }
    if renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        let _ = fs::remove_dir_all(new);
        return Ok(());
    }
    fs::remove_dir_all(path)?;
    fs::rename(new, path)
}

/// Lets this process have as many open files as the system allows it.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    // macOS reports no upper limit, and refuses more than this.
    limit.current = limit.maximum.or(Some(10_240));
    let _ = setrlimit(Resource::Nofile, limit);
}

fn link_or_copy(program: &Path, path: &Path) -> io::Result<()> {
    if fs::hard_link(program, path).is_ok() {
        return Ok(());
    }
    // A thread that forks now inherits the open copy, which cannot be run until that child execs.
    // The child inherits the lock too, so taking the lock again waits for exactly that.
    let mut source = fs::File::open(program)?;
    let mut copy = fs::File::create_new(path)?;
    copy.lock()?;
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(source.metadata()?.permissions())?;
    drop(copy);
    fs::File::open(path)?.lock_shared()
}

/// A temporary folder that only this user can enter.
pub fn private_temp_dir() -> io::Result<tempfile::TempDir> {
    private_temp_dir_in(&std::env::temp_dir())
}

/// The same, inside `parent`.
pub fn private_temp_dir_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let made = tempfile::Builder::new()
        .prefix("claude-cassette-")
        .permissions(private)
        .tempdir_in(std::path::absolute(parent)?);
    made.map_err(|error| {
        let (parent, kind) = (parent.display(), error.kind());
        io::Error::new(
            kind,
            format!("cannot make a temporary folder in {parent} ({kind}): check TMPDIR"),
        )
    })
}
