//! Temporary folders that only this user can enter.

use std::path::Path;
use std::{env, io};

use tempfile::TempDir;

use super::TEMP_VARIABLES;
use super::platform::files::create_private_temp_dir;

/// Makes a private folder in the system's temporary folder.
pub fn private_temp_dir() -> io::Result<TempDir> {
    private_temp_dir_in(&env::temp_dir())
}

/// Makes a private temporary folder in `parent`.
pub fn private_temp_dir_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("claude-cassette-");
    let made = create_private_temp_dir(&mut builder, &std::path::absolute(parent)?);
    made.map_err(|error| {
        let message = format!(
            "cannot make a temporary folder in {} ({}): check {}",
            parent.display(),
            error.kind(),
            TEMP_VARIABLES.join(" and ")
        );
        io::Error::new(error.kind(), message)
    })
}
