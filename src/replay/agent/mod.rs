//! The agent loop that plays a script, and its parts.

#[allow(dead_code, unused_imports)]
pub mod permissions;
