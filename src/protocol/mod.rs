//! What the real CLI takes and says: its arguments, its variables, its messages, and API scripts.

pub mod args;
pub(crate) mod auth;
mod deltas;
mod describe;
pub mod environment;
pub mod messages;
#[cfg(feature = "testing")]
pub(crate) mod prices;
#[cfg(feature = "testing")]
pub(crate) mod queue;
#[cfg(feature = "testing")]
pub mod script;
pub(crate) mod settings;
#[cfg(feature = "testing")]
pub(crate) mod slash_command;
#[cfg(feature = "testing")]
pub(crate) mod tool;
pub(crate) mod totals;

pub use auth::Auth;
pub(crate) use auth::Login;
pub(crate) use deltas::delta_pieces;
pub(crate) use describe::{describe_line, in_few_words};

/// What the CLI says after three seconds of a stdin that is open and silent.
pub(crate) const SILENT_STDIN_WARNING: &str = "Warning: no stdin data received in 3s, proceeding without it. \
If piping from a slow command, redirect stdin explicitly: < /dev/null to skip, or wait longer.\n";
