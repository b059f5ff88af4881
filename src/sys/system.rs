//! The kinds of operating system.

use serde::{Deserialize, Serialize};

/// A kind of operating system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum System {
    /// Linux and macOS.
    Unix,
    /// Windows.
    Windows,
}

impl System {
    /// The one that this program runs on.
    pub const THIS: System = if cfg!(windows) {
        System::Windows
    } else {
        System::Unix
    };
}
