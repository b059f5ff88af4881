//! Lines a recorded text up with a live one, and pairs what the masks match in both.

use std::collections::BTreeMap;
use std::ops::Range;

use super::MaskedValue;
use super::search::{Masked, TooSlow, is_for_json, masked_in};
use super::values::is_word_character;
use crate::cassette::Mask;
use crate::decode::Json;
use crate::redact::Live;
use crate::redact::line::document;
use crate::redact::tokens::{Token, tokens};

pub(super) struct Aligner<'a> {
    masks: Vec<&'a Mask>,
    call: &'a Live,
    pub too_slow: Option<Mask>,
}

impl<'a> Aligner<'a> {
    pub fn new(masks: &'a [Mask], call: &'a Live) -> Self {
        Aligner {
            masks: masks.iter().collect(),
            call,
            too_slow: None,
        }
    }

    /// The masked values of two texts, or `None` if they also differ elsewhere.
    pub fn align(&mut self, recorded: &str, live: &str) -> Option<Vec<MaskedValue>> {
        let mut masks = self.masks.clone();
        if let (Some(recorded), Some(live)) = (document(recorded), document(live)) {
            if let Some(values) = self.align_json(recorded, live) {
                return Some(values);
            }
            masks.retain(|mask| is_for_json(mask));
        }
        self.align_text(&masks, recorded, live)
    }

    fn align_json(&mut self, recorded: Json<'_>, live: Json<'_>) -> Option<Vec<MaskedValue>> {
        let mut values = Vec::new();
        let mut live_tokens = tokens(live);
        for token in tokens(recorded) {
            match (token, live_tokens.next()?) {
                (Token::Open { is_list: a }, Token::Open { is_list: b }) if a == b => {}
                (Token::Close, Token::Close) => {}
                (Token::Key(a), Token::Key(b)) | (Token::Scalar(a), Token::Scalar(b)) => {
                    values.extend(match (a.text(), b.text()) {
                        (Some(a), Some(b)) => self.align(&a, &b)?,
                        (None, None) => self.align(a.raw(), b.raw())?,
                        _ => return None,
                    });
                }
                _ => return None,
            }
        }
        Some(values)
    }

    fn align_text(
        &mut self,
        masks: &[&Mask],
        recorded: &str,
        live: &str,
    ) -> Option<Vec<MaskedValue>> {
        let in_recorded = self.search(masks, recorded)?;
        let in_live = self.search(masks, live)?;
        if in_recorded.len() != in_live.len() {
            return None;
        }
        let gaps = gaps_between(&in_recorded, recorded);
        let mut both_gaps = gaps.iter().zip(gaps_between(&in_live, live));
        if !both_gaps.all(|(recorded, live)| self.call.matches(recorded, live)) {
            return None;
        }

        let mut values = Vec::new();
        for (index, (old, new)) in in_recorded.iter().zip(&in_live).enumerate() {
            let whole = MaskedValue::new(&recorded[old.span.clone()], &live[new.span.clone()]);
            values.extend(enclosing_word(&whole, gaps[index], gaps[index + 1]));
            values.extend(path_components(&whole));
            values.push(whole);
            values.extend(inner_values(old, recorded, new, live));
        }
        // Where one recorded value has two live ones, an echo of the whole text can still be played.
        if MaskedValue::has_conflict(&values) {
            values.push(MaskedValue::new(recorded, live));
        }
        Some(values)
    }

    fn search(&mut self, masks: &[&Mask], text: &str) -> Option<Vec<Masked>> {
        if self.too_slow.is_some() {
            return None;
        }
        match masked_in(masks, text) {
            Ok(found) => Some(found),
            Err(TooSlow(mask)) => {
                self.too_slow = Some(mask);
                None
            }
        }
    }
}

/// The text before, between and after the masked parts.
fn gaps_between<'t>(found: &[Masked], text: &'t str) -> Vec<&'t str> {
    let mut gaps = Vec::new();
    let mut start = 0;
    for masked in found {
        gaps.push(&text[start..masked.span.start]);
        start = masked.span.end;
    }
    gaps.push(&text[start..]);
    gaps
}

/// A short value is replaced only as a whole word, so `job42` must be a value where `42` is masked.
fn enclosing_word(value: &MaskedValue, before: &str, after: &str) -> Option<MaskedValue> {
    let start = &before[before.trim_end_matches(is_word_character).len()..];
    let end = &after[..after.len() - after.trim_start_matches(is_word_character).len()];
    if start.is_empty() && end.is_empty() {
        return None;
    }
    Some(MaskedValue {
        recorded: [start, &value.recorded, end].concat(),
        live: [start, &value.live, end].concat(),
    })
}

/// An answer may name a masked path by its last part, and a file's name in the effects is relative.
fn path_components(path: &MaskedValue) -> Vec<MaskedValue> {
    const SEPARATORS: [char; 2] = ['/', '\\'];
    let mut values = Vec::new();
    for (recorded, live) in path
        .recorded
        .rsplit(SEPARATORS)
        .zip(path.live.rsplit(SEPARATORS))
    {
        let value = MaskedValue::new(recorded, live);
        if recorded != live && recorded != path.recorded && value.is_long() {
            values.push(value);
        }
    }
    values
}

/// The groups of a match, and long matches inside the text that another mask covers.
fn inner_values(old: &Masked, recorded: &str, new: &Masked, live: &str) -> Vec<MaskedValue> {
    let new_parts = single_parts(new);
    let mut values = Vec::new();
    for ((mask, group), old_span) in single_parts(old) {
        if let Some(new_span) = new_parts.get(&(mask, group))
            && old_span != old.span
        {
            let value = MaskedValue::new(&recorded[old_span], &live[new_span.clone()]);
            if group > 0 || value.is_long() {
                values.push(value);
            }
        }
    }
    values
}

/// The parts by their mask and group. One that repeats has no sure counterpart, and is left out.
fn single_parts(masked: &Masked) -> BTreeMap<(usize, usize), Range<usize>> {
    let mut spans = BTreeMap::new();
    let mut repeated = Vec::new();
    for part in &masked.parts {
        let key = (part.mask, part.group);
        if spans.insert(key, part.span.clone()).is_some() {
            repeated.push(key);
        }
    }
    for key in repeated {
        spans.remove(&key);
    }
    spans
}
