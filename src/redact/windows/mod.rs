//! Windows paths in a cassette.
//!
//! A cassette has slashes below a folder's placeholder, whichever system recorded it. So the
//! recorder turns backslashes into slashes, and a replay in a Windows folder turns them back.
//! Which is needed follows from the folder's own path, so all of this runs on any system.

mod deltas;
mod folder;
mod json;
mod notation;
mod playing;
mod tail;
#[cfg(test)]
mod tests;

pub(crate) use deltas::WindowsDeltas;
pub(super) use folder::{Mention, WindowsFolder, is_windows_path};
pub(super) use notation::Notation;
pub(super) use playing::Playing;
use tail::Tail;
