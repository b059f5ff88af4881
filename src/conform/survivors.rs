//! The fakes, and their children, that are still there when the host has ended.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::replay::journal;
use crate::sys;

/// A fake whose host has exited gets EOF, and needs this long at most to go.
const TIME_TO_LEAVE: Duration = Duration::from_millis(1000);

/// Their process ids.
#[derive(Default)]
pub(super) struct Survivors {
    pub fakes: Vec<u32>,
    pub children: Vec<u32>,
}

impl Survivors {
    /// `dir` is the fake's folder.
    pub fn now(dir: &Path) -> io::Result<Self> {
        let (fakes, children) = journal::survivors(dir)?;
        Ok(Survivors { fakes, children })
    }

    /// Gives the fakes, and their children if those are judged, up to [`TIME_TO_LEAVE`] to end.
    pub fn after_a_moment(dir: &Path, judges_children: bool) -> Self {
        let deadline = Instant::now() + TIME_TO_LEAVE;
        loop {
            let alive = Survivors::now(dir).unwrap_or_default();
            let awaits_children = judges_children && !alive.children.is_empty();
            let all_gone = alive.fakes.is_empty() && !awaits_children;
            if all_gone || Instant::now() > deadline {
                return alive;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn kill(self) {
        for pid in self.fakes.into_iter().chain(self.children) {
            sys::kill(pid);
        }
    }
}
