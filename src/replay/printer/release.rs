//! `--as-version`: an event with the measured differences of another release.

use std::borrow::Cow;

use crate::decode::{Block, Event, Kind, Message, TurnResult};
use crate::protocol::args::Format;
use crate::replay::store::Manifest;
use crate::util::splice::{Splice, quote, remove};
use crate::versions::{Fact, VersionProfile, fact_that_sends, objects_in};

/// The text blocks of the latest message in the main conversation.
#[derive(Default)]
pub(super) struct LatestText {
    message_id: String,
    blocks: Vec<String>,
}

impl LatestText {
    fn add(&mut self, message: &Message<'_>) {
        let id = message.id.as_deref().unwrap_or_default();
        if id != self.message_id {
            self.message_id = id.into();
            self.blocks.clear();
        }
        for block in &message.blocks {
            if matches!(block, Block::Text(_)) {
                self.blocks.extend(block.text().map(String::from));
            }
        }
    }

    /// The last block, if the result's text is all the blocks joined.
    fn last_block_of(&self, result: &TurnResult<'_>) -> Option<&String> {
        if result.result?.text()? == self.blocks.concat() {
            self.blocks.last()
        } else {
            None
        }
    }
}

/// The event as the release would send it, if it would at all.
pub(super) fn as_release_would<'a>(
    manifest: &Manifest,
    format: Format,
    latest: &mut LatestText,
    line: &'a str,
) -> Option<Cow<'a, str>> {
    let profile = &manifest.profile;
    if profile.is_default() {
        return Some(line.into());
    }
    let Some(event) = Event::parse(line) else {
        return Some(line.into());
    };
    if fact_that_sends(line).is_some_and(|fact| profile.lacks(fact)) {
        return None;
    }
    let mut splice = Splice::new(line);
    match &event.kind {
        Kind::Init(_) => {
            splice.replace("claude_code_version", &quote(&manifest.version));
        }
        Kind::Assistant(message) if event.parent_tool_use_id.is_none() => latest.add(message),
        Kind::Result(result) => {
            edit_result(profile, result, &mut splice);
            if profile.lacks(Fact::ResultJoinsTextBlocks)
                && let Some(block) = latest.last_block_of(result)
            {
                splice.replace("result", &quote(block));
            }
        }
        _ => {}
    }
    let mut line = splice.finish();
    for (parent, fields) in objects_in(&event) {
        for field in profile.missing_fields(fields) {
            line = remove(&line, &format!("{parent}{field}"));
        }
    }
    let leaves_separators_raw = if format.is_stream() {
        Fact::RawSeparatorsInStream
    } else {
        Fact::RawSeparatorsInJson
    };
    if profile.has(leaves_separators_raw) {
        line = with_raw_separators(&line);
    }
    Some(line.into())
}

fn edit_result(profile: &VersionProfile, result: &TurnResult<'_>, splice: &mut Splice<'_>) {
    let hit_turn_cap = result.subtype.as_deref() == Some("error_max_turns");
    if hit_turn_cap && profile.lacks(Fact::MaxTurnsIsError) {
        splice.replace("is_error", "false");
    }
    // An error of the API has its own stop reason, which those releases did pass on.
    let is_api_error = result.stop_reason.as_deref() == Some("stop_sequence");
    if !is_api_error && profile.lacks(Fact::ResultStopReason) {
        splice.replace("stop_reason", "null");
    }
}

/// It works between escaped backslashes, so that the text `\\u2028` stays as it is.
fn with_raw_separators(line: &str) -> String {
    let parts = line.split(r"\\").map(|part| {
        part.replace(r"\u2028", "\u{2028}")
            .replace(r"\u2029", "\u{2029}")
    });
    parts.collect::<Vec<_>>().join(r"\\")
}
