//! The child that the faults `child` and `hold-stdout` leave behind. It is this program again.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use crate::replay::journal::Journal;
use crate::replay::store::StateDir;
use crate::sys::{self, Exit};

/// Makes this program a child that does nothing for that many milliseconds.
const LINGER_VARIABLE: &str = "CLAUDE_CASSETTE_LINGER_MS";

/// Starts a child, and returns its process id.
pub(super) fn start(lives: Duration, holds_output: bool) -> io::Result<u32> {
    let output = || {
        if holds_output {
            Stdio::inherit()
        } else {
            Stdio::null()
        }
    };
    let child = Command::new(sys::this_program()?)
        .env(LINGER_VARIABLE, lives.as_millis().to_string())
        .stdin(Stdio::null())
        .stdout(output())
        .stderr(output())
        .spawn()?;
    Ok(child.id())
}

/// If this process is such a child, waits for its time and returns its exit.
pub(super) fn linger_if_asked(state: &StateDir) -> Option<Exit> {
    let milliseconds = env::var(LINGER_VARIABLE).ok()?.parse().ok()?;
    let _alive = Journal::attend_as_child(state);
    state.die_with_owner();
    std::thread::sleep(Duration::from_millis(milliseconds));
    Some(Exit::Code(0))
}
