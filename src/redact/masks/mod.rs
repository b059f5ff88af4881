//! Masks: text that may differ between a recording and the live call.
//!
//! Two texts match if they are the same outside what the masks match. Each recorded value is then
//! paired with the live value in its place, which replaces it in all that is played.

mod align;
mod pieces;
mod search;
mod suggest;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::cell::RefCell;

use align::Aligner;
pub(crate) use pieces::Pieces;
pub(crate) use search::{occurs_in, without_masked_text};
pub(crate) use suggest::suggest_masks;
use values::Values;
pub(crate) use values::{Ambiguous, MaskedValue};

use super::Live;
use super::placeholder::SECRET;
use crate::cassette::Mask;
use crate::util::splice::with_changes;

/// One text of the live call, in both forms that a cassette may hold.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LiveText<'a> {
    /// As the recorder would write it.
    pub redacted: &'a str,
    /// As the host gave it. A recording from elsewhere may hold the live folder as plain text.
    pub given: &'a str,
}

/// What masks have shown so far in a live call.
#[derive(Default)]
pub(super) struct Masking {
    values: RefCell<Values>,
    /// The values of each message that the state folder does not have yet.
    unsaved: RefCell<Vec<Vec<MaskedValue>>>,
    /// A mask whose search was given up. No further search is made.
    too_slow: RefCell<Option<Mask>>,
}

impl Live {
    /// The masked values of two texts, if those are the same outside the masks.
    pub fn masked_values(
        &self,
        masks: &[Mask],
        recorded: &str,
        live: LiveText<'_>,
    ) -> Option<Vec<MaskedValue>> {
        if masks.is_empty() {
            return None;
        }
        let expanded = self.expanded(recorded);
        let mut found = None;
        // A random value may have been taken for a secret. If a mask matches what the live text has
        // in its place, the placeholder is a masked value too.
        if recorded.contains(SECRET) {
            let mut with_secrets = masks.to_vec();
            with_secrets.extend(SECRET.parse());
            found = self.align(&with_secrets, &expanded, live.given);
        }
        // A mask may be written for a path that the recording has as a placeholder. The last try
        // sees such paths as they are now.
        let values = found
            .or_else(|| self.align(masks, recorded, live.redacted))
            .or_else(|| self.align(masks, &expanded, live.given))?;
        let with_folders = |value: MaskedValue| MaskedValue {
            recorded: self.expanded(&value.recorded).into_owned(),
            live: self.expanded(&value.live).into_owned(),
        };
        Some(values.into_iter().map(with_folders).collect())
    }

    fn align(&self, masks: &[Mask], recorded: &str, live: &str) -> Option<Vec<MaskedValue>> {
        if self.too_slow_mask().is_some() {
            return None;
        }
        let mut aligner = Aligner::new(masks, self);
        let found = aligner.align(recorded, live);
        self.masking.too_slow.replace(aligner.too_slow);
        found
    }

    /// The same for a live text that has not been redacted.
    pub fn masked_values_of_given(
        &self,
        masks: &[Mask],
        recorded: &str,
        given: &str,
    ) -> Option<Vec<MaskedValue>> {
        if masks.is_empty() {
            return None;
        }
        let redacted = &self.redacted(given);
        self.masked_values(masks, recorded, LiveText { redacted, given })
    }

    /// Whether live text is the recorded text, but for placeholders and masks. If so, its masked
    /// values hold from now on.
    pub fn accepts(&self, masks: &[Mask], recorded: &str, given: &str) -> bool {
        let Some(mut values) = self.masked_values_of_given(masks, recorded, given) else {
            return self.matches(recorded, given) || self.repeats(recorded, given);
        };
        // A short value that has not changed, such as a request's number, must not undo a prompt's.
        values.retain(|value| value.is_long() || value.recorded != value.live);
        self.learn_masked(values);
        true
    }

    /// Whether live text is the recorded text with the live values that are known, and has some.
    pub fn repeats(&self, recorded: &str, given: &str) -> bool {
        let values = self.masking.values.borrow();
        if values.is_empty() {
            return false;
        }
        let recorded = self.expanded(recorded);
        let changes = values.changes_in_text(&recorded).unwrap_or_default();
        !changes.is_empty() && self.matches(&with_changes(&recorded, changes), given)
    }

    /// Takes the values of one message of the host's. They replace those of earlier messages.
    pub fn learn_masked(&self, values: Vec<MaskedValue>) {
        let (mut secrets, mut values): (Vec<_>, Vec<_>) = values
            .into_iter()
            .partition(|value| value.recorded.contains(SECRET));
        // All secrets have one placeholder, which stays where it cannot be known which is meant.
        if MaskedValue::has_conflict(&secrets) {
            secrets = vec![MaskedValue::new(SECRET, SECRET)];
        }
        if !values.is_empty() {
            self.masking.unsaved.borrow_mut().push(values.clone());
        }
        values.append(&mut secrets);
        self.recall_masked(values);
    }

    /// The same for values that an earlier call has saved.
    pub fn recall_masked(&self, values: Vec<MaskedValue>) {
        let mut known = self.masking.values.borrow_mut();
        known.learn(values);
        for folder in self.own_folders() {
            known.protect(folder);
        }
    }

    /// The values that have been learnt since this was last called, without those of secrets.
    pub fn take_unsaved_masked(&self) -> Vec<Vec<MaskedValue>> {
        self.masking.unsaved.take()
    }

    /// Whether any masked value differs from the recorded one.
    pub fn has_masked_values(&self) -> bool {
        !self.masking.values.borrow().is_empty()
    }

    /// `text` with each masked value as it is in the live call. Its placeholders must be expanded.
    pub fn with_masked_values<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, Ambiguous> {
        let changes = self.masking.values.borrow().changes_in_text(text)?;
        Ok(with_changes(text, changes))
    }

    /// The same for the line of an event, whose protocol fields stay as they are.
    pub fn event_with_masked_values<'a>(&self, line: &'a str) -> Result<Cow<'a, str>, Ambiguous> {
        let changes = self.masking.values.borrow().changes_in_event(line)?;
        Ok(with_changes(line, changes))
    }

    /// The inverse of [`with_masked_values`](Self::with_masked_values).
    pub fn with_recorded_values<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let inverse = self.masking.values.borrow().inverse();
        with_changes(text, inverse.changes_in_text(text).unwrap_or_default())
    }

    /// The mask whose search took too long, after which no mask has matched anything.
    pub fn too_slow_mask(&self) -> Option<Mask> {
        self.masking.too_slow.borrow().clone()
    }

    fn expanded<'a>(&self, recorded: &'a str) -> Cow<'a, str> {
        with_changes(recorded, self.values_in(recorded))
    }
}
