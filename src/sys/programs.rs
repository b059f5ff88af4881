//! Finds programs on PATH.

use std::env;
use std::path::{Path, PathBuf};

/// The folders of this process's PATH.
pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into())).collect()
}

/// Whether `path` is a file that this user may run.
pub fn is_runnable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// The first executable called `name` on PATH.
pub fn find_program(name: &str) -> Option<PathBuf> {
    search_path()
        .into_iter()
        .map(|dir| dir.join(name))
        .find(|path| is_runnable(path))
        .and_then(|path| std::path::absolute(path).ok())
}
