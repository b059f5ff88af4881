//! What the recorded CLI answered to its host's control requests.

use serde_json::Value;

use crate::cassette::builtin_line;
use crate::decode::Json;
use crate::replay::store::RecordedAnswer;

/// The answers of the run that is playing, or that is likely to.
#[derive(Default)]
pub struct RecordedAnswers(Vec<RecordedAnswer>);

impl RecordedAnswers {
    pub fn replace(&mut self, answers: Vec<RecordedAnswer>) {
        self.0 = answers;
    }

    /// The lines that answered the same request. Of several, each is used in turn and the last stays.
    pub(super) fn take(&mut self, request: Json<'_>) -> Option<Vec<String>> {
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
        let live = parse(request.raw());
        let is_same = |answer: &RecordedAnswer| {
            let recorded = parse(&answer.request);
            let both_initialize =
                recorded["subtype"] == "initialize" && live["subtype"] == "initialize";
            both_initialize || recorded == live
        };
        let first = self.0.iter().position(is_same)?;
        if self.0[first + 1..].iter().any(is_same) {
            Some(self.0.remove(first).lines)
        } else {
            Some(self.0[first].lines.clone())
        }
    }
}

/// The real CLI's answer to `initialize`, for a recording that has none.
pub(super) fn standard_handshake() -> String {
    builtin_line("sdk/handshake", "control_response")
}
