//! The version matrix: which releases have which flags and behaviours, as measured.

mod table;

pub use table::{Cell, Table};
