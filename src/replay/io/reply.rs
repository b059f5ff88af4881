//! Waits for the host's reply to a request, and compares it with the recorded one.

use std::time::Duration;

use serde_json::Value;

use super::{Fake, Flow};
use crate::decode::{Json, mend};

/// The SDKs differ in these, and they do not change what the CLI does.
const INCIDENTAL: [&str; 4] = ["toolUseID", "decisionClassification", "jsonrpc", "_meta"];

impl Fake<'_> {
    /// Returns the `response` object of the host's reply to `request`, a whole line.
    pub(super) fn await_reply(
        &mut self,
        id: &str,
        request: &str,
        patience: Duration,
    ) -> Flow<String> {
        let reply = self.wait(Some(patience), |fake| fake.inbox.replies.remove(id))?;
        reply.map_err(|how| self.gave_up(&format!("the reply to {}", describe(request)), how))
    }

    /// A built-in serves any host, so there only the decision must be the same.
    pub(super) fn compare_reply(
        &self,
        request: &str,
        recorded: &str,
        live: &str,
        any_call: bool,
    ) -> Flow {
        let parse = |json: &str| serde_json::from_str::<Value>(&mend(json).0).unwrap_or_default();
        let asked = parse(request);
        let essence = |reply: &str| {
            let mut reply = parse(reply);
            if reply["subtype"] == "error" {
                return "an error".to_owned();
            }
            let mut response = reply["response"].take();
            let unchanged = self.same(
                &response["updatedInput"].to_string(),
                &asked["request"]["input"].to_string(),
            );
            if let Some(members) = response.as_object_mut() {
                members.retain(|key, _| {
                    if any_call {
                        key == "behavior"
                    } else {
                        key != "updatedInput" || !unchanged
                    }
                });
            }
            simplify(&mut response);
            response.to_string()
        };
        let (recorded, live) = (essence(recorded), essence(live));
        if self.plan.play.ignores("replies") || self.same(&recorded, &live) {
            return Ok(());
        }
        Err(self.differs(
            &format!("the reply to {}", describe(request)),
            "replies",
            &recorded,
            &live,
        ))
    }
}

/// Drops what one SDK writes out and another leaves to the default.
fn simplify(value: &mut Value) {
    match value {
        Value::Object(members) => {
            let is_default = |key: &str, value: &Value| {
                value.is_null() || (matches!(key, "isError" | "interrupt") && *value == false)
            };
            members.retain(|key, value| {
                !INCIDENTAL.contains(&key.as_str()) && !is_default(key, value)
            });
            members.values_mut().for_each(simplify);
        }
        Value::Array(items) => items.iter_mut().for_each(simplify),
        _ => {}
    }
}

/// Such as `can_use_tool Write`.
pub(super) fn describe(request: &str) -> String {
    let paths = [
        "subtype",
        "tool_name",
        "input.hook_event_name",
        "server_name",
        "message.method",
        "message.params.name",
    ];
    let request = Json::parse(request).and_then(|line| line.get("request"));
    paths
        .into_iter()
        .filter_map(|path| request?.text_at(path))
        .collect::<Vec<_>>()
        .join(" ")
}
