//! What [`Beneath`](super::Beneath) reads and writes.

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    /// Nothing.
    Absent,
    /// An ordinary file.
    File {
        /// Its content.
        bytes: Vec<u8>,
        /// Its permission bits. A file that is written without them gets the usual ones.
        /// Windows has none.
        mode: Option<u32>,
    },
    /// A symbolic link to this target.
    Link(String),
    /// A folder.
    Folder,
    /// Nothing that can be reached: a link or a file stands where the path needs a folder.
    Blocked,
    /// A file that is over the limit.
    TooLarge,
    /// A pipe, a socket or a device.
    Special,
}

/// A name for a new node, until it takes the place of the old one.
pub(super) fn temporary_name() -> String {
    format!(".claude-cassette-{:016x}.tmp", fastrand::u64(..))
}
