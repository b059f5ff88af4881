//! Compares the live call with a recorded run under that run's masks.

use super::Matcher;
use crate::cassette::Mask;
use crate::redact::{MaskedValue, occurs_in};
use crate::replay::store::index::Row;
use crate::replay::store::{Recordings, RunMeta};

impl Matcher<'_> {
    /// Learns the live values of the turn that was chosen. They hold for all that is played later.
    pub fn learn_masked_values(&self, run: &RunMeta, row: &Row, recordings: &mut impl Recordings) {
        // The earlier prompts of the run that is under way have been learnt.
        let goes_on = row.turn > 0 && self.playing.is_some_and(|it| it.number == run.number);
        let mut values = Vec::new();
        if !goes_on {
            for field in run.options.keys() {
                values.extend(self.masked_option(run, field).unwrap_or_default());
            }
        }
        let first = if goes_on { row.turn } else { 0 };
        for turn in first..=row.turn {
            // With `--repeat`, a run's first turn may answer a later prompt.
            let live_turn = self.turn().saturating_sub((row.turn - turn) as usize);
            if let Some(recorded) = recordings.prompt(run, turn) {
                values.extend(
                    self.masked_prompt(run, &recorded, live_turn)
                        .unwrap_or_default(),
                );
            }
            self.context.live.learn_masked(std::mem::take(&mut values));
        }
    }

    /// Whether the mask matches anything in the call's options or its latest prompt.
    pub fn has_text_for(&self, mask: &Mask) -> bool {
        let prompt = self.prompts.and_then(|prompts| prompts.get(self.turn()));
        let mut texts = self
            .options
            .verbatim_values()
            .chain(prompt.map(|it| it.given));
        texts.any(|text| occurs_in(mask, text))
    }

    /// The masked values of an option, if it differs in nothing else.
    pub(super) fn masked_option(&self, run: &RunMeta, field: &str) -> Option<Vec<MaskedValue>> {
        // A mask for UUIDs must not let a call resume another session than the recorded one.
        if run.masks.is_empty() || field == "resume" {
            return None;
        }
        let call = &self.context.live;
        let normalised = run.options.get(field)?;
        let live = self.options.get(field)?;
        let verbatim = run.verbatim_options.get(field).unwrap_or(normalised);
        let live_verbatim = self.options.verbatim(field).unwrap_or(live.given);
        call.masked_values_of_given(&run.masks, verbatim, live_verbatim)
            .or_else(|| call.masked_values(&run.masks, normalised, live))
    }

    /// The same for a prompt.
    pub(super) fn masked_prompt(
        &self,
        run: &RunMeta,
        recorded: &str,
        turn: usize,
    ) -> Option<Vec<MaskedValue>> {
        let live = self.prompts?.get(turn)?;
        self.context.live.masked_values(&run.masks, recorded, live)
    }
}
