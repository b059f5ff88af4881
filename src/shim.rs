//! What a binary of this package does when it is installed under the name `claude`.

use std::env;
use std::ffi::OsString;

use anyhow::Result;

use crate::cassette::Exit;
use crate::exit_code;
use crate::launch::SHIM_NAME;
use crate::record::tap;
use crate::text::printable;

/// Becomes the fake or the recorder, by the state beside this program, and never returns.
/// Returns at once if this program has any other name.
pub fn take_over_if_called_as_claude() {
    let Ok(program) = env::current_exe() else { return };
    let Some(dir) = program.parent().filter(|_| program.ends_with(SHIM_NAME)) else { return };
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    end(tap::run(dir, &args))
}

fn end(result: Result<Exit>) -> ! {
    let exit = result.unwrap_or_else(|error| {
        eprintln!("claude-cassette: {}", printable(&format!("{error:#}")));
        Exit::Code(exit_code::UNMATCHED)
    });
    exit.imitate()
}
