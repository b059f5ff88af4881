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
//! [`Fake::replying`] plays a script that the test holds, [`Fake::playing`] plays cassettes and
//! script files, and [`Fake::recording`] makes a cassette. Each starts as a [`Running`].
//!
//! Each fake has a folder of its own and changes nothing in this process, so tests can run in parallel.

mod enable;
mod error;
mod fake;
mod recording;
mod running;
mod script;

#[doc(hidden)]
pub use ctor::declarative::ctor as __ctor;
#[doc(hidden)]
pub use enable::before_main as __before_main;
pub use error::Error;
pub use fake::Fake;
pub use recording::Recording;
pub use running::Running;
pub use script::{Reply, Tool};

pub use crate::protocol::Auth;
pub use crate::replay::journal::{Call, Caught, Decider, Decision, Played, ToolRecord};
pub use crate::replay::verify::{Problem, ProblemKind};
pub use crate::sys::Exit;
pub use crate::util::FileError;
