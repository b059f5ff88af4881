//! Temporary folders that only this user can enter.

use std::path::Path;
use std::{env, io};

use tempfile::TempDir;

use super::platform;

/// Makes a private folder in the system's temporary folder.
pub fn private_temp_dir() -> io::Result<TempDir> {
    private_temp_dir_in(&env::temp_dir())
}

/// Makes a private temporary folder in `parent`.
pub fn private_temp_dir_in(parent: &Path) -> io::Result<TempDir> {
    let made = tempfile::Builder::new()
        .prefix("claude-cassette-")
        .permissions(platform::files::private_permissions())
        .tempdir_in(std::path::absolute(parent)?);
    made.map_err(|error| {
        let message = format!(
            "cannot make a temporary folder in {} ({}): check TMPDIR",
            parent.display(),
            error.kind()
        );
        io::Error::new(error.kind(), message)
    })
}
