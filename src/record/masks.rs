//! Checks the masks that a recording is to keep in its header.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};

use crate::cassette::{MOST_MASKS, Mask};
use crate::redact::{Scrubber, occurs_in};

/// Fails, before any turn is spent, on masks that a header cannot hold.
pub(super) fn check(masks: &[Mask], known: &Scrubber) -> Result<()> {
    ensure!(
        masks.len() <= MOST_MASKS,
        "a cassette holds at most {MOST_MASKS} masks"
    );
    for mask in masks {
        let redacted = known.clone().text(mask.as_str());
        ensure!(
            redacted == mask.as_str(),
            "the mask `{redacted}` holds a secret or a private path, which the cassette would keep: match only the part that changes"
        );
    }
    Ok(())
}

/// The masks that have matched nothing that a host has sent.
#[derive(Default)]
pub(super) struct UnusedMasks(Mutex<Vec<Mask>>);

impl UnusedMasks {
    pub fn new(masks: &[Mask]) -> Self {
        UnusedMasks(Mutex::new(masks.into()))
    }

    /// Takes an argument, a message or a prompt.
    pub fn search(&self, text: &str) {
        self.lock().retain(|mask| !occurs_in(mask, text));
    }

    pub fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    pub fn take(&self) -> Vec<Mask> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Mask>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
