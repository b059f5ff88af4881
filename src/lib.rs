//! Record, replay and conformance-test programs that spawn the Claude Code CLI.
//!
//! Such a program is called a *host*. A *cassette* is a recording of what passed between a host and
//! the CLI. This crate helps you to test a host that is written in Rust, and to write one:
//!
//! | To | Use | Cargo feature |
//! |---|---|---|
//! | Test a host against a fake `claude`, with no account and no network | [`testing`] | `testing` |
//! | Turn the CLI's output into typed events and one verdict per turn | [`decode`] | none |
//! | Run turns on the CLI from tokio, with timeouts, retries and cleanup | [`transport`] | `transport` |
//!
//! The default feature, `cli`, has both of those and the `claude-cassette` command. Set
//! `default-features = false` and name what you need. The manual in the repository's `docs/` covers
//! the command, the faults and the cassette format.
//!
//! # Test a host
//!
//! Put [`enable_fake!`] at the top of the test crate. [`Fake`](testing::Fake) then gives each test a
//! `claude` of its own that plays cassettes in order: built-in ones, as here, or your own files.
//!
//! ```
//! use claude_cassette::testing::Fake;
//!
//! claude_cassette::enable_fake!();
//!
//! fn main() {
//!     let claude = Fake::playing(["hello"]).saying("Paris").start();
//!
//!     // Your host goes here. It finds the fake on PATH, or takes `claude.path()`.
//!     let mut host = claude.command("claude");
//!     let output = host.args(["-p", "The capital of France?"]).output().unwrap();
//!
//!     assert_eq!(output.stdout, b"Paris\n");
//!     assert_eq!(claude.calls()[0].turns[0].prompt, "The capital of France?");
//! }
//! ```
//!
//! [`command`](testing::Running::command) also puts the host behind a spending guard, so that a real
//! CLI which it starts by mistake reaches no paid API.
//!
//! ## Verification
//!
//! Dropping the fake panics if a call matched no recording, a turn was not played, or an option had
//! no effect. [`verify`](testing::Running::verify) returns the same as an error.
//!
//! ```
//! use claude_cassette::testing::{Error, Fake, ProblemKind};
//!
//! claude_cassette::enable_fake!();
//!
//! fn main() {
//!     let claude = Fake::playing(["api/overloaded", "hello"]).start();
//!
//!     // This host gives up after the first failure.
//!     claude.command("claude").args(["-p", "hi"]).output().unwrap();
//!
//!     let Err(Error::Verification(problems)) = claude.verify() else { panic!() };
//!     assert_eq!(problems[0].kind, ProblemKind::Unplayed);
//! }
//! ```
//!
//! ## Failures, faults and your own cassettes
//!
//! The built-in cassettes hold the CLI's failures, such as `limit/reached` and `auth/bad-key`.
//! [`with_fault`](testing::Fake::with_fault) injects a fault, such as a cut line or a hang, into any
//! cassette. `claude-cassette list` names both. [`Fake::recording`](testing::Fake::recording) makes a
//! cassette from a real CLI.
//!
//! # Decode the CLI's output
//!
//! The decoder does no I/O. It takes a whole capture, as here, or chunks as they come through a
//! [`Decoder`](decode::Decoder). A [`Verdict`](decode::Verdict) says how a turn ended, what it cost
//! and whether to try again.
//!
//! ```
//! use claude_cassette::decode::{self, Ending, Options, Outcome, Retry};
//!
//! // The CLI calls this a "success".
//! let stdout = br#"{"type":"result","subtype":"success","is_error":true,"api_error_status":529}"#;
//!
//! let verdicts = decode::verdicts(stdout, Options::default(), &Ending::default());
//! assert_eq!(verdicts[0].outcome, Outcome::Overloaded);
//! assert_eq!(verdicts[0].retry, Retry::Backoff);
//! ```
//!
//! # Run turns
//!
//! A [`Transport`](transport::Transport) starts the CLI and gives a verdict for every turn, however it
//! ends. Here it runs on the fake, and retries an overloaded API.
//!
//! ```
//! use std::time::Duration;
//!
//! use claude_cassette::testing::Fake;
//! use claude_cassette::transport::{Config, Options, Transport};
//!
//! claude_cassette::enable_fake!();
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() {
//!     let fake = Fake::playing(["api/overloaded", "hello"]).saying("Paris").start();
//!     let claude = Transport::new(Config {
//!         program: fake.path().into(),
//!         backoff: Duration::from_millis(1),
//!         ..Config::default()
//!     });
//!
//!     let verdict = claude.ask(Options::default(), "The capital of France?").await;
//!     assert_eq!(verdict.text.as_deref(), Some("Paris"));
//! }
//! ```
//!
//! # Compatibility
//!
//! The three modules follow semver. Their types can grow, so end a struct literal in
//! `..Default::default()` and give a `match` a `_` arm.

// The lower layers also hold what only the higher ones use, so only the whole crate shows dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// In the public modules, `pub` means that other crates can use it.
#[warn(unreachable_pub)]
pub mod decode;
#[cfg(feature = "testing")]
#[warn(unreachable_pub)]
pub mod testing;
#[cfg(feature = "transport")]
#[warn(unreachable_pub)]
pub mod transport;

#[cfg(feature = "_base")]
mod protocol;
#[cfg(feature = "_base")]
mod sys;
#[cfg(feature = "_base")]
mod util;
#[cfg(feature = "_base")]
mod versions;

#[cfg(feature = "testing")]
mod cassette;
#[cfg(feature = "testing")]
mod entry;
#[cfg(feature = "testing")]
mod fault;
#[cfg(feature = "testing")]
mod harness;
#[cfg(feature = "testing")]
mod real;
#[cfg(feature = "testing")]
mod record;
#[cfg(feature = "testing")]
mod redact;
#[cfg(feature = "testing")]
mod replay;
#[cfg(feature = "testing")]
mod snapshot;

#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod conform;
#[cfg(feature = "cli")]
mod drift;
#[cfg(feature = "cli")]
mod import;
#[cfg(feature = "cli")]
mod inspect;
#[cfg(feature = "cli")]
mod probe;

#[cfg(feature = "cli")]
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
