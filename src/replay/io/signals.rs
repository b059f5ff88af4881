//! The CLI's response to signals. SIGTERM and SIGHUP end it even while it is blocked in a write.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM};

use crate::replay::journal::{Journal, note_signal};
use crate::sys;

static IGNORING: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn install(journal: &Journal) -> io::Result<()> {
    // Before `main`, as in a test binary, the runtime has not done this yet.
    sys::on_signal(SIGPIPE, || ())?;
    let file = Arc::new(journal.file()?);
    // The real CLI catches these, and exits with a code.
    for (signal, name, code) in [
        (SIGTERM, "SIGTERM", Some(143)),
        (SIGHUP, "SIGHUP", Some(129)),
        (SIGINT, "SIGINT", None),
    ] {
        let file = Arc::clone(&file);
        sys::on_signal(signal, move || {
            let heeded = !IGNORING.load(Relaxed);
            note_signal(&file, name, code.filter(|_| heeded));
            match code {
                Some(code) if heeded => signal_hook::low_level::exit(code.into()),
                _ => INTERRUPTED.store(heeded, Relaxed),
            }
        })?;
    }
    Ok(())
}

pub(super) fn ignore(ignoring: bool) {
    IGNORING.store(ignoring, Relaxed);
}

/// Whether SIGINT has come since the last call.
pub(super) fn take_interrupt() -> bool {
    INTERRUPTED.swap(false, Relaxed)
}
