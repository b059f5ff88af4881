//! The operations of `sys` on Linux and macOS.

pub mod group;
pub mod pipes;
pub mod presence;
pub mod signals;
