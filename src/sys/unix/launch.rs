//! Finds what to start for a program's name.

use std::ffi::{OsStr, OsString};
use std::process::Command;

/// Linux's limit for one argument. That of macOS is higher.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;

/// A length that one argument may have, with room left for the others.
pub const LONG_ARGUMENT_BYTES: usize = 110_000;

/// The program to start for `program`, and its first arguments. Unix searches PATH by itself, and
/// runs a script as it does any program.
pub(in crate::sys) fn resolve_program(program: &OsStr, _path: &OsStr) -> Vec<OsString> {
    vec![program.into()]
}

/// Whether the system takes all the arguments of `command`.
pub fn fits_command_line(command: &Command) -> bool {
    let mut arguments = command.get_args();
    arguments.all(|argument| argument.len() <= LONGEST_ARGUMENT)
}
