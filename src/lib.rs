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
mod cassette;
#[cfg(feature = "harness")]
mod commands;
#[cfg(feature = "harness")]
mod conform;
#[cfg(feature = "harness")]
mod drift;
#[cfg(feature = "harness")]
mod entry;
#[cfg(feature = "harness")]
mod fault;
#[cfg(feature = "harness")]
mod harness;
#[cfg(feature = "harness")]
mod inspect;
#[cfg(feature = "harness")]
mod probe;
#[cfg(feature = "harness")]
mod protocol;
#[cfg(feature = "harness")]
mod real;
#[cfg(feature = "harness")]
mod record;
#[cfg(feature = "harness")]
mod redact;
#[cfg(feature = "harness")]
mod replay;
#[cfg(feature = "harness")]
mod sys;
#[cfg(feature = "harness")]
pub mod testing;
#[cfg(feature = "harness")]
pub mod transport;
#[cfg(feature = "harness")]
mod util;
#[cfg(feature = "harness")]
mod versions;

#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod __internal {
    //! What this package's own binaries, tests and xtask need. It may change in any release.

    macro_rules! expose {
        ($($layer:ident),*) => {
            $(pub mod $layer {
                pub use crate::$layer::*;
            })*
        };
    }

    expose!(
        cassette, commands, conform, entry, fault, harness, inspect, probe, protocol, real, record,
        redact, replay, sys, util, versions
    );
}
