//! `--as-version`: an event with the measured differences of another release.

use std::borrow::Cow;

use crate::decode::{Event, Json, Kind, TurnResult};
use crate::protocol::args::Format;
use crate::replay::store::Manifest;
use crate::util::splice::{Splice, quote, remove};
use crate::versions::{Fact, Fields, VersionProfile};

/// The event as the release would send it, if it would at all.
pub(super) fn as_release_would<'a>(
    manifest: &Manifest,
    format: Format,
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
        Kind::Result(result) => edit_result(profile, result, &mut splice),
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

/// The fact that says whether a release sends this kind of event, if some do not.
fn fact_that_sends(line: &str) -> Option<Fact> {
    let event = Json::parse(line)?;
    match (
        &*event.text_at("type")?,
        event.text_at("subtype").as_deref(),
    ) {
        ("rate_limit_event", _) => Some(Fact::RateLimitEvent),
        ("command_lifecycle", _) => Some(Fact::PromptLifecycle),
        ("system", Some("api_retry")) => Some(Fact::ApiRetry),
        ("system", Some("status")) => Some(Fact::StatusEvents),
        _ => None,
    }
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

/// The objects in an event whose fields were measured, each with the start of its path.
fn objects_in(event: &Event<'_>) -> Vec<(&'static str, Fields)> {
    match &event.kind {
        Kind::Init(_) => vec![("", Fields::Init)],
        Kind::Stream(_) => vec![("", Fields::StreamEvent)],
        Kind::Assistant(message) if message.error.is_some() => vec![("", Fields::ErrorAssistant)],
        Kind::Assistant(_) => vec![("", Fields::Assistant)],
        Kind::User(_) => vec![("", Fields::User)],
        Kind::ControlResponse(Some(response)) if response.at("response.commands").is_some() => {
            vec![("response.response.", Fields::Initialize)]
        }
        Kind::Result(result) => vec![
            ("", kind_of_result(result)),
            ("usage.", Fields::Usage),
            ("modelUsage.*.", Fields::ModelUsage),
        ],
        _ => Vec::new(),
    }
}

fn kind_of_result(result: &TurnResult<'_>) -> Fields {
    match result.subtype.as_deref() {
        Some("success") if result.is_error.and_then(Json::boolean) == Some(true) => {
            Fields::ErrorResult
        }
        Some("error_during_execution") if result.num_turns == Some(0) => Fields::NotFoundResult,
        _ => Fields::Result,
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
