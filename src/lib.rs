//! Record, replay and conformance-test programs that spawn the Claude Code CLI.
//!
//! Three modules are for use in other crates:
//!
//! - [`decode`] turns the CLI's output into typed events and one verdict per turn. With
//!   `default-features = false` it is the whole crate.
//! - `transport` runs turns on the CLI from tokio.
//! - `testing` gives a Rust test a fake `claude`.
//!
//! The others make up the `claude-cassette` command, and may change in any release. The manual is in
//! the repository's `docs/`.

pub mod decode;

#[cfg(feature = "harness")]
pub mod api;
#[cfg(feature = "harness")]
pub mod cassette;
#[cfg(feature = "harness")]
pub mod cli;
#[cfg(feature = "harness")]
pub mod conform;
#[cfg(feature = "harness")]
pub mod deck;
#[cfg(feature = "harness")]
pub mod drift;
#[cfg(feature = "harness")]
pub mod drive;
#[cfg(feature = "harness")]
pub mod environment;
#[cfg(feature = "harness")]
pub mod exit_code;
#[cfg(feature = "harness")]
mod fake;
#[cfg(feature = "harness")]
pub mod fault;
#[cfg(feature = "harness")]
mod file_error;
#[cfg(feature = "harness")]
pub mod fuzz;
#[cfg(feature = "harness")]
pub mod guard;
#[cfg(feature = "harness")]
pub mod home;
#[cfg(feature = "harness")]
pub mod invocation;
#[cfg(feature = "harness")]
pub mod launch;
#[cfg(feature = "harness")]
pub mod matrix;
#[cfg(feature = "harness")]
pub mod offline;
#[cfg(feature = "harness")]
pub mod parallel;
#[cfg(feature = "harness")]
pub mod probe;
#[cfg(feature = "harness")]
pub mod process;
#[cfg(feature = "harness")]
pub mod record;
#[cfg(feature = "harness")]
pub mod redact;
#[cfg(feature = "harness")]
pub mod release;
#[cfg(feature = "harness")]
pub mod report;
#[cfg(feature = "harness")]
pub mod rig;
#[cfg(feature = "harness")]
pub mod shard;
#[cfg(feature = "harness")]
pub mod shim;
#[cfg(feature = "harness")]
pub mod splice;
#[cfg(feature = "harness")]
mod stage;
#[cfg(feature = "harness")]
pub mod testing;
#[cfg(feature = "harness")]
pub mod text;
#[cfg(feature = "harness")]
pub mod transport;
#[cfg(feature = "harness")]
mod uuid;

#[cfg(feature = "harness")]
pub use file_error::FileError;
