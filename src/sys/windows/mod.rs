//! The operations of `sys` on Windows.

#![allow(unsafe_code)]

pub(super) mod account;
mod api;
pub(super) mod beneath;
pub(super) mod channel;
pub(super) mod files;
pub(super) mod holders;
mod job_object;
pub(super) mod launch;
pub(super) mod liveness;
pub(super) mod locks;
pub(super) mod pipes;
pub(super) mod process;
pub(super) mod signals;
pub(super) mod tree;
