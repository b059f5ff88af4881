//! All tests that need only Rust. `cargo xtask interop` has those with a real release or client.

mod api;
mod cassette;
mod compared;
mod conform;
mod control;
mod decode;
mod docs;
mod drift;
mod faults;
mod format;
mod front;
mod fuzz;
mod guard;
mod helper;
mod hosts;
mod layers;
mod limits;
mod live_mcp;
mod matching;
mod matrix;
mod mistakes;
mod offline;
mod properties;
mod real_run;
mod record;
mod redact;
mod rendered;
mod replacing;
mod round_trip;
mod shim;
mod speed;
mod support;
mod transcripts;
mod transport;
mod verification;

claude_cassette::enable_fake!();
