//! Ends the fakes of a launcher that was killed, and so could not end them itself.
//!
//! The launcher locks a file, and the kernel drops the lock when it dies. A launcher that ends
//! normally removes the file first.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{io, thread};

use super::StateDir;
use crate::sys::Exit;

const FILE: &str = "owner";

/// This process owns a shim until this is dropped.
pub(crate) struct Ownership {
    path: PathBuf,
    _lock: File,
}

/// Makes this process the owner of the shim in `dir`.
pub(crate) fn own(dir: &Path) -> io::Result<Ownership> {
    let path = StateDir::in_folder(dir).file(FILE);
    let file = File::create(&path)?;
    file.lock()?;
    Ok(Ownership { path, _lock: file })
}

impl Drop for Ownership {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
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
