//! Reads a real CLI's tool calls, and what became of them, from what it and its host said.

use std::collections::HashMap;

use serde_json::Value;

use crate::protocol::script::texts;
use crate::replay::journal::{Decider, Decision, ToolRecord};

/// The CLI wraps an error in this tag if it refused the call before any permission check.
const REFUSED_EARLY: &str = "<tool_use_error>";

/// The calls in the order in which the model made them. Only stream-json output shows any.
pub(super) fn tool_calls(stdin: &str, stdout: &str) -> Vec<ToolRecord> {
    let mut seen = Seen::default();
    for line in json_lines(stdin) {
        let response = &line["response"];
        seen.answers
            .insert(text(&response["request_id"]), response["response"].clone());
    }
    for event in json_lines(stdout) {
        seen.read(&event);
    }
    seen.calls
}

#[derive(Default)]
struct Seen {
    calls: Vec<ToolRecord>,
    /// The position of each call, by its id.
    positions: HashMap<String, usize>,
    /// The host's answers, by the id of their request.
    answers: HashMap<String, Value>,
}

impl Seen {
    fn read(&mut self, event: &Value) {
        match event["type"].as_str() {
            Some("assistant" | "user") => {
                for block in items(&event["message"]["content"]) {
                    self.read_block(block);
                }
                for meta in items(&event["tool_result_meta"]) {
                    self.read_meta(meta);
                }
            }
            Some("control_request") => self.read_request(event),
            Some("result") => {
                for denial in items(&event["permission_denials"]) {
                    if let Some(call) = self.call(&denial["tool_use_id"]) {
                        call.decision = Decision::Denied;
                    }
                }
                if let Some(call) = self.call(&event["deferred_tool_use"]["id"]) {
                    call.decision = Decision::Deferred;
                    call.decided_by = Some(Decider::Hook);
                }
            }
            _ => {}
        }
    }

    fn read_block(&mut self, block: &Value) {
        if block["type"] == "tool_use" {
            self.positions.insert(text(&block["id"]), self.calls.len());
            self.calls.push(ToolRecord {
                id: text(&block["id"]),
                name: text(&block["name"]),
                input: block["input"].clone(),
                decision: Decision::NotAsked,
                decided_by: None,
                result: None,
                is_error: false,
            });
        } else if block["type"] == "tool_result"
            && let Some(call) = self.call(&block["tool_use_id"])
        {
            call.result = Some(texts(&block["content"]).join("\n"));
            call.is_error = block["is_error"] == true;
            // If it was denied, the turn's result will say so.
            let was_checked = !text(&block["content"]).starts_with(REFUSED_EARLY);
            if call.decision == Decision::NotAsked && was_checked {
                call.decision = Decision::Allowed;
            }
        }
    }

    /// A permission request or a hook's callback, with the host's answer to it.
    fn read_request(&mut self, event: &Value) {
        let Some(answer) = self.answers.remove(&text(&event["request_id"])) else {
            return;
        };
        let Some(call) = self.call(&event["request"]["tool_use_id"]) else {
            return;
        };
        let (answer, key, decider) = if event["request"]["subtype"] == "can_use_tool" {
            (&answer, "behavior", Decider::Host)
        } else {
            (
                &answer["hookSpecificOutput"],
                "permissionDecision",
                Decider::Hook,
            )
        };
        if answer["updatedInput"]
            .as_object()
            .is_some_and(|input| !input.is_empty())
        {
            call.input = answer["updatedInput"].clone();
        }
        call.decision = match answer[key].as_str() {
            Some("allow") => Decision::Allowed,
            Some("deny") => Decision::Denied,
            _ => return,
        };
        call.decided_by = Some(decider);
    }

    /// Newer releases say with each result what was decided, and by whom.
    fn read_meta(&mut self, meta: &Value) {
        let Some(call) = self.call(&meta["id"]) else {
            return;
        };
        let permission = &meta["permission_decision"];
        call.decision = match permission["decision"].as_str() {
            Some("accept") => Decision::Allowed,
            Some("reject") => Decision::Denied,
            _ => return,
        };
        call.decided_by = match permission["source"].as_str() {
            Some("hook") => Some(Decider::Hook),
            _ if call.decided_by == Some(Decider::Host) => Some(Decider::Host),
            Some("config") if meta["non_execution_kind"] == "user-rejected" => {
                Some(Decider::Nobody)
            }
            Some("config") => match permission["reason_type"].as_str() {
                Some("rule") => Some(Decider::Rule),
                // The parts of a shell command may each have had a rule, or have been harmless.
                Some("subcommandResults") => None,
                _ => Some(Decider::Mode),
            },
            _ => Some(Decider::PermissionTool),
        };
    }

    fn call(&mut self, id: &Value) -> Option<&mut ToolRecord> {
        let position = self.positions.get(id.as_str()?)?;
        self.calls.get_mut(*position)
    }
}

fn json_lines(stream: &str) -> impl Iterator<Item = Value> {
    stream
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
