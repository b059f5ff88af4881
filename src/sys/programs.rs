//! Finds programs on PATH, and installs them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::{is_runnable, platform};

/// The path of the running program, with every link resolved. macOS and Windows report the path
/// that it was started by.
pub fn this_program() -> io::Result<PathBuf> {
    env::current_exe()?.canonicalize()
}

/// The folders of this process's PATH.
pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&path_variable()).collect()
}

/// The absolute path of the first executable called `name` on PATH.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let found = which::which_in(name, Some(path_variable()), ".").ok()?;
    std::path::absolute(found).ok()
}

fn path_variable() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| platform::process::DEFAULT_PATH.into())
}

/// Puts `program` at `path`. Not a symlink: the program finds its state beside its real path.
///
/// Fails if it cannot be run there, because a host would then go on to the next `claude` on PATH.
pub fn install_program(program: &Path, path: &Path) -> io::Result<()> {
    if fs::hard_link(program, path).is_err() {
        platform::files::copy_program(program, path)?;
    }
    if !is_runnable(path) {
        return Err(io::Error::other(format!(
            "programs cannot be run in {}, which may be mounted noexec: choose another folder, \
             or set TMPDIR to one",
            path.parent().unwrap_or(path).display()
        )));
    }
    Ok(())
}
