//! The version matrix: which releases have which flags and behaviours, as measured.

mod contract;
mod era;
pub mod render;
mod table;

pub use contract::{Contract, Coverage, Requirement, Span};
pub use era::Era;
pub use table::{Cell, Table};
