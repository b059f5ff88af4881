//! Reduces a host's reply to what decides the CLI's next step, so that two SDKs compare as equal.

use serde_json::Value;

use super::Playback;
use crate::decode::mend;

/// The SDKs differ in these, and they do not change what the CLI does.
const INCIDENTAL: [&str; 4] = ["toolUseID", "decisionClassification", "jsonrpc", "_meta"];

/// `reply` is the `response` object of a reply to the request in the line `request`.
pub(super) fn essence(playback: Playback<'_>, request: &str, reply: &str) -> String {
    let mut reply = parse(reply);
    if reply["subtype"] == "error" {
        return "an error".into();
    }
    let mut response = reply
        .get_mut("response")
        .map(Value::take)
        .unwrap_or_default();
    let asked_input = parse(request)["request"]["input"].to_string();
    let updated_input = response["updatedInput"].to_string();
    if let Some(members) = response.as_object_mut() {
        let call = &playback.context.live;
        if call.matches(&updated_input, &asked_input) || call.repeats(&updated_input, &asked_input)
        {
            members.remove("updatedInput");
        }
        playback.strategy.reduce_reply(members);
    }
    drop_defaults(&mut response);
    response.to_string()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(&mend(json).0).unwrap_or_default()
}

/// Drops what one SDK writes out and another leaves to the default.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, value| {
                let is_off = matches!(key.as_str(), "isError" | "interrupt") && *value == false;
                !(is_off || value.is_null() || INCIDENTAL.contains(&key.as_str()))
            });
            members.values_mut().for_each(drop_defaults);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        _ => {}
    }
}
