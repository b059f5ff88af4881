//! Ends the fakes of a launcher that was killed, and so could not end them itself.
//!
//! The launcher locks a file, and the kernel drops the lock when it dies. A launcher that ends
//! normally removes the file first.

use std::fs::File;
use std::path::Path;
use std::{io, thread};

use super::StateDir;
use crate::sys::Exit;

const FILE: &str = "owner";

/// Makes this process the owner of the shim in `dir` while the file is open.
pub(crate) fn own(dir: &Path) -> io::Result<File> {
    let file = File::create(StateDir::in_folder(dir).file(FILE))?;
    file.lock().map(|()| file)
}

impl StateDir {
    /// Kills this process when the owner dies. A plain shim has no owner.
    pub fn die_with_owner(&self) {
        let path = self.file(FILE);
        let Ok(file) = File::open(&path) else { return };
        thread::spawn(move || {
            if file.lock_shared().is_ok() && path.exists() {
                Exit::Signal("SIGKILL".into()).imitate();
            }
        });
    }
}
