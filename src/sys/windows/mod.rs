//! The operations of `sys` on Windows.

#![allow(unsafe_code)]

mod api;
mod job_object;
pub(super) mod process;
pub(super) mod signals;
pub(super) mod tree;
