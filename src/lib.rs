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
pub mod cassette;
#[cfg(feature = "harness")]
pub mod commands;
#[cfg(feature = "harness")]
pub mod conform;
#[cfg(feature = "harness")]
pub mod drift;
#[cfg(feature = "harness")]
pub mod entry;
#[cfg(feature = "harness")]
pub mod fault;
#[cfg(feature = "harness")]
pub mod harness;
#[cfg(feature = "harness")]
pub mod inspect;
#[cfg(feature = "harness")]
pub mod probe;
#[cfg(feature = "harness")]
pub mod protocol;
#[cfg(feature = "harness")]
pub mod real;
#[cfg(feature = "harness")]
pub mod record;
#[cfg(feature = "harness")]
pub mod redact;
#[cfg(feature = "harness")]
pub mod replay;
#[cfg(feature = "harness")]
pub mod sys;
#[cfg(feature = "harness")]
pub mod testing;
#[cfg(feature = "harness")]
pub mod transport;
#[cfg(feature = "harness")]
pub mod util;
#[cfg(feature = "harness")]
pub mod versions;
