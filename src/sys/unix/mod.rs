//! The operations of `sys` on Linux and macOS.

#![allow(unsafe_code)]

pub(super) mod account;
pub(super) mod beneath;
pub(super) mod channel;
pub(super) mod files;
pub(super) mod holders;
pub(super) mod launch;
pub(super) mod liveness;
#[cfg(any(test, target_os = "macos"))]
mod marked;
pub(super) mod pipes;
pub(super) mod process;
pub(super) mod signals;
pub(super) mod tree;
mod watchdog;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
