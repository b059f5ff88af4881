//! Follows links in the way that the CLI does.

use std::io;
use std::path::{Path, PathBuf};

use super::path_style::PathStyle;
use crate::sys::canonicalize;

/// Where an existing path ends. On Windows one without a link keeps its case and its short names,
/// which [`canonicalize`] would change, so that it still starts with the working folder.
pub fn without_links(path: &Path) -> io::Result<PathBuf> {
    let real = canonicalize(path)?;
    if PathStyle::of(&real) == PathStyle::Windows && !path.ancestors().any(Path::is_symlink) {
        return std::path::absolute(path);
    }
    Ok(real)
}
