//! Small parts that know nothing of cassettes.

#[cfg(feature = "testing")]
pub(crate) mod changes;
pub mod exit_code;
pub(crate) mod file_error;
pub(crate) mod git;
pub mod home;
pub mod json_document;
pub(crate) mod links;
pub mod parallel;
pub mod path_style;
pub mod splice;
pub mod text;
pub(crate) mod utf16;
pub(crate) mod uuid;

pub use file_error::FileError;
