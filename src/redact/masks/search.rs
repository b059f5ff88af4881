//! Finds the parts of a text that masks match.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::cassette::Mask;
use crate::redact::line::document;
use crate::redact::placeholder::PlaceholderSpans;
use crate::redact::tokens::scalars;
use crate::util::splice::with_changes;

/// One search is linear, but a mask can be made so that each of many searches reads all the text.
const TIME_FOR_ANY_TEXT: Duration = Duration::from_secs(3);
const TIME_PER_BYTE: Duration = Duration::from_micros(2);

/// Masked text without a gap. It may be made of several matches that touch or overlap.
pub(super) struct Masked {
    pub span: Range<usize>,
    pub parts: Vec<Part>,
}

/// A match, or a group in one.
pub(super) struct Part {
    pub mask: usize,
    /// 0 for the whole match.
    pub group: usize,
    pub span: Range<usize>,
}

/// The search for this mask was given up.
pub(super) struct TooSlow(pub Mask);

/// What `masks` match in `text`, in order.
pub(super) fn masked_in(masks: &[&Mask], text: &str) -> Result<Vec<Masked>, TooSlow> {
    let allowed = TIME_FOR_ANY_TEXT + TIME_PER_BYTE * text.len() as u32;
    let deadline = Instant::now() + allowed;
    let placeholders = PlaceholderSpans::of(text);

    let mut parts = Vec::new();
    for (index, mask) in masks.iter().enumerate() {
        for captures in mask.regex().captures_iter(text) {
            for (group, found) in captures.iter().enumerate() {
                if let Some(found) = found
                    && !found.is_empty()
                    && !placeholders.are_cut_at(found.start())
                    && !placeholders.are_cut_at(found.end())
                {
                    parts.push(Part {
                        mask: index,
                        group,
                        span: found.range(),
                    });
                }
            }
            if Instant::now() > deadline {
                return Err(TooSlow((*mask).clone()));
            }
        }
    }
    Ok(joined(parts))
}

fn joined(mut parts: Vec<Part>) -> Vec<Masked> {
    parts.sort_by_key(|part| part.span.start);
    let mut all: Vec<Masked> = Vec::new();
    for part in parts {
        match all.last_mut() {
            Some(last) if part.span.start <= last.span.end => {
                last.span.end = last.span.end.max(part.span.end);
                last.parts.push(part);
            }
            _ => all.push(Masked {
                span: part.span.clone(),
                parts: vec![part],
            }),
        }
    }
    all
}

/// Whether the mask is written for the text of a JSON document, and not for the strings in it.
///
/// No other mask is tried on that text, where `\S+` would run on through the members that follow.
pub(super) fn is_for_json(mask: &Mask) -> bool {
    mask.as_str().contains('"')
}

/// Whether the mask matches anything in a prompt, an option or a reply.
pub(crate) fn occurs_in(mask: &Mask, text: &str) -> bool {
    let is_in_text = || mask.regex().find_iter(text).any(|found| !found.is_empty());
    let Some(json) = document(text) else {
        return is_in_text();
    };
    if is_for_json(mask) && is_in_text() {
        return true;
    }
    scalars(json).any(|scalar| occurs_in(mask, &scalar.text().unwrap_or(scalar.raw().into())))
}

/// `text` with `<masked>` for all that the masks match. After a search that is too slow it is unchanged.
pub(crate) fn without_masked_text(masks: &[Mask], text: &str) -> String {
    let found = masked_in(&Vec::from_iter(masks), text).unwrap_or_default();
    let changes = found.into_iter().map(|masked| (masked.span, "<masked>"));
    with_changes(text, Vec::from_iter(changes)).into_owned()
}
