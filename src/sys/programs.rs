//! Finds programs on PATH.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use super::platform;

/// The path of the running program, with every link resolved. macOS and Windows report the path
/// that it was started by.
pub fn this_program() -> io::Result<PathBuf> {
    super::canonicalize(env::current_exe()?)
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

/// A command that starts `program` as a shell would find it, on `path` or else on this process's PATH.
/// On Windows it starts what an npm shim leads to, so it may have arguments already.
pub fn program_command(program: &OsStr, path: Option<&OsStr>) -> Command {
    let path = path.map_or_else(path_variable, OsString::from);
    let words = platform::launch::resolve_program(program, &path);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn path_variable() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| platform::process::DEFAULT_PATH.into())
}
