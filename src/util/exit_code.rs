//! The exit codes of `claude-cassette` and of the fake.

/// All is well.
pub const FINE: u8 = 0;

/// A check found failures.
pub const FOUND_FAILURES: u8 = 1;

/// A wrong call, or input that cannot be read.
pub const BAD_INPUT: u8 = 2;

/// A call that matched no recording, or a failed verification.
pub const UNMATCHED: u8 = 125;

/// A run that was interrupted, as a shell reports Ctrl-C.
pub const INTERRUPTED: u8 = 130;
