//! The error for a file that a user wrote or saved.

use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;

/// Names the file, the line if there is one, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", .line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct FileError {
    /// The path, or a built-in's name.
    pub file: String,
    /// Counted from 1.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl FileError {
    pub(crate) fn new(
        file: impl fmt::Display,
        line: Option<u64>,
        cause: impl fmt::Display,
    ) -> Self {
        FileError { file: file.to_string(), line, cause: cause.to_string() }
    }

    /// An error at a byte offset in `text`.
    pub(crate) fn at(file: &str, text: &str, offset: usize, cause: impl fmt::Display) -> Self {
        let line =
            memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count() + 1;
        FileError::new(file, Some(line as u64), cause)
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String, FileError> {
    std::fs::read_to_string(path).map_err(|cause| FileError::new(path.display(), None, cause))
}

/// Parses TOML so that a file saved with CRLF has the same multi-line strings as one without.
pub(crate) fn parse_toml<T: DeserializeOwned>(
    file: &str,
    text: &mut String,
) -> Result<T, FileError> {
    *text = text.replace("\r\n", "\n");
    toml::from_str(text).map_err(|error| match error.span() {
        Some(span) => FileError::at(file, text, span.start, error.message()),
        None => FileError::new(file, None, error.message()),
    })
}
