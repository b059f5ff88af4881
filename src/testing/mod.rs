//! A fake `claude` for Rust tests.
//!
//! ```
//! use claude_cassette::testing::Fake;
//!
//! claude_cassette::enable_fake!();
//!
//! fn main() {
//!     let claude = Fake::playing(["api/overloaded", "hello"]).saying("Paris").start();
//!
//!     let ask = || claude.command("claude").args(["-p", "The capital of France?"]).output().unwrap();
//!     assert!(!ask().status.success());
//!     assert_eq!(ask().stdout, b"Paris\n");
//!     assert_eq!(claude.calls().len(), 2);
//! } // Dropping `claude` panics if a call was unmatched or a cassette unplayed.
//! ```
//!
//! [`Fake::playing`] replays cassettes, and [`Fake::recording`] makes one. Both start as a
//! [`Running`], so one test can do either.
//!
//! Each fake has a folder of its own and changes nothing in this process, so tests can run in parallel.

mod enable;
mod error;
mod fake;
mod recording;
mod running;

#[doc(hidden)]
pub use ctor::declarative::ctor as __ctor;
#[doc(hidden)]
pub use enable::before_main as __before_main;
pub use error::Error;
pub use fake::Fake;
pub use recording::Recording;
pub use running::Running;

pub use crate::protocol::Auth;
pub use crate::replay::journal::{Call, Caught, Played};
pub use crate::replay::verify::{Problem, ProblemKind};
pub use crate::sys::Exit;
pub use crate::util::FileError;
