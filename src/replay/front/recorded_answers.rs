//! What the recorded CLI answered to its host's control requests.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::control::HostRequest;
use crate::cassette::builtin_line;
use crate::decode::Json;
use crate::replay::context::Context;
use crate::replay::store::RecordedAnswer;
use crate::util::splice::{Splice, quote, with_changes};

/// A host fills these fields anew in each run.
const CHANGING_FIELDS: [&str; 5] = [
    "description",
    "message_uuid",
    "mtime",
    "session_id",
    "user_message_id",
];

/// The answers of the run that is playing, or that is likely to.
#[derive(Default)]
pub struct RecordedAnswers {
    answers: Vec<RecordedAnswer>,
    /// How often each request has been answered. It outlasts the guess at the run.
    given: HashMap<String, usize>,
}

impl RecordedAnswers {
    pub fn replace(&mut self, answers: Vec<RecordedAnswer>) {
        self.answers = answers;
    }

    /// The lines that answered the same request. Of several, each is used in turn and the last stays.
    pub fn take(&mut self, context: &Context<'_>, request: &HostRequest) -> Option<Vec<String>> {
        if self.answers.is_empty() {
            return None;
        }
        let live = comparable(request.body()?.raw());
        let is_same =
            |answer: &&RecordedAnswer| context.live.matches(&comparable(&answer.request), &live);
        let same: Vec<_> = self.answers.iter().filter(is_same).collect();
        let last = same.last()?;
        let given = self.given.entry(live).or_default();
        let answer = same.get(*given).unwrap_or(last);
        *given += 1;
        Some(answer.lines.clone())
    }
}

/// What two requests must have in common to get the same answer.
fn comparable(request: &str) -> String {
    let mut fields: Map<String, Value> = serde_json::from_str(request).unwrap_or_default();
    // The matcher has compared the options in this one.
    if fields
        .get("subtype")
        .is_some_and(|subtype| subtype == "initialize")
    {
        fields.retain(|name, _| name == "subtype");
    }
    fields.retain(|name, _| !CHANGING_FIELDS.contains(&name.as_str()));
    Value::from(fields).to_string()
}

/// A line of a recorded answer, with the ids and the paths of the live call.
pub fn fitted(
    context: &Context<'_>,
    line: &str,
    request: &HostRequest,
    session_id: &str,
) -> String {
    let line = Splice::new(line)
        .replace("response.request_id", request.id.get())
        .replace("request_id", request.id.get())
        .replace("session_id", &quote(session_id))
        .finish();
    with_changes(&line, context.live.values_in(&line)).into_owned()
}

/// The real CLI's answer to `initialize`, for a recording that has none.
pub(super) fn standard_handshake() -> String {
    builtin_line("sdk/handshake", "control_response")
}

/// One of the lists in that answer.
pub(super) fn standard_list(name: &str) -> Vec<Value> {
    let handshake = standard_handshake();
    let list = Json::parse(&handshake).and_then(|line| line.at("response.response")?.get(name));
    serde_json::from_str(list.map_or("[]", Json::raw)).unwrap_or_default()
}

/// The models that the pinned release offers.
pub(super) fn standard_models() -> &'static [Value] {
    static MODELS: LazyLock<Vec<Value>> = LazyLock::new(|| standard_list("models"));
    &MODELS
}
