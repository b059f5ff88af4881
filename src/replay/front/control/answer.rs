//! The answer to a control request, and the answers that are always the same.

use serde_json::{Map, Value, json};

use super::HostRequest;
use crate::decode::Json;
use crate::protocol::messages::to_line;

/// What the pinned release answered, by subtype: a `response`, an `error`, or neither.
const MEASURED: &str = include_str!("../../../../releases/control.json");

const UNSUPPORTED: &str = "unsupported_request";

/// A control response that has no id yet, with the events around it.
#[derive(Debug, Default)]
pub struct Answer {
    /// The members of the response, other than its subtype and its id.
    fields: Map<String, Value>,
    before: Vec<String>,
    after: Vec<String>,
}

impl Answer {
    /// A success with no `response`.
    pub fn done() -> Self {
        Answer::default()
    }

    pub fn returning(response: Value) -> Self {
        Answer::done().with("response", response)
    }

    pub fn error(message: impl Into<String>) -> Self {
        Answer::done().with("error", message.into().into())
    }

    /// An error that a program can tell by its `code`.
    pub fn coded_error(message: impl Into<String>, code: &str) -> Self {
        Answer::error(message).with("error_code", code.into())
    }

    pub fn unsupported(subtype: &str) -> Self {
        let message = format!("Unsupported control request subtype: {subtype}");
        Answer::coded_error(message, UNSUPPORTED)
    }

    /// The answer that the data has for this subtype.
    pub fn fixed(subtype: &str) -> Self {
        let Some(measured) = Json::parse(MEASURED).and_then(|all| all.get(subtype)) else {
            return Answer::unsupported(subtype);
        };
        Answer {
            fields: serde_json::from_str(measured.raw()).expect("each answer is an object"),
            ..Answer::default()
        }
    }

    pub fn response(&mut self) -> Option<&mut Value> {
        self.fields.get_mut("response")
    }

    pub fn has_failed(&self) -> bool {
        self.fields.contains_key("error")
    }

    pub fn is_unsupported(&self) -> bool {
        self.fields
            .get("error_code")
            .is_some_and(|code| code == UNSUPPORTED)
    }

    fn with(mut self, field: &str, value: Value) -> Self {
        self.fields.insert(field.into(), value);
        self
    }

    /// Adds events that are printed before the response.
    pub fn preceded_by(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.before.extend(lines);
        self
    }

    pub fn followed_by(mut self, line: String) -> Self {
        self.after.push(line);
        self
    }

    /// All that is printed for `request`.
    pub fn into_lines(self, request: &HostRequest) -> Vec<String> {
        #[derive(serde::Serialize)]
        #[serde(tag = "type", rename = "control_response")]
        struct Line<'a> {
            response: Response<'a>,
        }
        #[derive(serde::Serialize)]
        struct Response<'a> {
            subtype: &'a str,
            request_id: &'a serde_json::value::RawValue,
            #[serde(flatten)]
            fields: &'a Map<String, Value>,
        }
        let response = Response {
            subtype: if self.has_failed() {
                "error"
            } else {
                "success"
            },
            request_id: &request.id,
            fields: &self.fields,
        };
        let mut lines = self.before;
        lines.push(to_line(&Line { response }));
        lines.extend(self.after);
        lines
    }
}

/// What the `response` to this subtype always has. The caller adds what depends on the call.
pub fn fixed_part(subtype: &str) -> Value {
    let response = Answer::fixed(subtype).fields.remove("response");
    response.unwrap_or(json!({}))
}
