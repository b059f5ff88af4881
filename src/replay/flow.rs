//! What cuts the fake short, wherever it is.

use super::failure::Failure;
use crate::sys::Exit;

pub type Flow<T = ()> = Result<T, Stop>;

#[derive(Debug)]
pub enum Stop {
    /// A fault or a bad line of input ends the process.
    Exit(Exit),
    /// The host interrupted a turn that was not waiting for that.
    Interrupted(Interrupt),
    Failed(Failure),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interrupt {
    Request,
    Signal,
}

impl<T: Into<Failure>> From<T> for Stop {
    fn from(failure: T) -> Self {
        Stop::Failed(failure.into())
    }
}
