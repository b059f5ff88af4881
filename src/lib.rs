//! x
pub mod decode;
pub mod api; pub mod cassette; pub mod environment; pub mod fault; mod file_error; pub mod guard; pub mod launch; pub mod offline; pub mod process; pub mod record; pub mod redact; pub mod release; pub mod splice; pub mod text;
pub use file_error::FileError;
pub mod cli; pub mod shim; pub mod exit_code;
