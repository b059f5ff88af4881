//! The fields of an event that only some output formats have.

use std::borrow::Cow;

use crate::protocol::args::Format;
use crate::protocol::messages::to_json;
use crate::util::splice::{Splice, remove};

const ONLY_WITH_DELTAS: &str = "begun_message_ids";
const ONLY_IN_STREAMS: [&str; 2] = ["written_at", "model_usage_since_last_result"];
const STREAM_CAPABILITIES: [&str; 2] = ["lifecycle_idle_v1", "lifecycle_wakeup_source_v1"];

/// The event without the fields that `format` lacks.
pub(super) fn fit(format: Format, line: &str) -> Cow<'_, str> {
    let line = Cow::Borrowed(line);
    match format {
        Format::StreamWithDeltas | Format::Text => line,
        Format::Stream => without(line, ONLY_WITH_DELTAS),
        Format::Json | Format::JsonVerbose => {
            let line = without(line, ONLY_WITH_DELTAS);
            without_stream_capabilities(ONLY_IN_STREAMS.into_iter().fold(line, without))
        }
    }
}

/// A search for the name spares nearly every line from being parsed.
fn without<'a>(line: Cow<'a, str>, field: &str) -> Cow<'a, str> {
    if memchr::memmem::find(line.as_bytes(), field.as_bytes()).is_none() {
        return line;
    }
    remove(&line, field).into()
}

fn without_stream_capabilities(line: Cow<'_, str>) -> Cow<'_, str> {
    if !line.contains("capabilities") {
        return line;
    }
    let mut splice = Splice::new(&line);
    let Some(list) = splice.find("capabilities").pop() else {
        return line;
    };
    let kept: Vec<_> = list
        .items()
        .filter(|name| !STREAM_CAPABILITIES.iter().any(|gone| name.is(gone)))
        .map(|name| name.to_owned())
        .collect();
    splice.put(list, to_json(&kept)).finish().into()
}
