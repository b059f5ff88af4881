//! Pairs a turn's tool calls with their results.

use std::collections::HashMap;

use super::field::word;
use super::limits::MOST_TOOL_CALL_BYTES;
use super::verdict::Problems;
use super::{Json, ToolCall};

/// What a call takes besides its texts: itself, and the allocator's rounding.
const OVERHEAD: usize = size_of::<ToolCall>() + 64;

#[derive(Debug, Default)]
pub(super) struct ToolCalls {
    calls: Vec<ToolCall>,
    /// The positions of the calls that had no result yet when the next one came.
    waiting: HashMap<String, usize>,
    bytes: usize,
    unlisted: u64,
}

impl ToolCall {
    fn new(id: &str, full_name: &str, input: Option<Json<'_>>) -> Self {
        let mcp = full_name
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split_once("__"));
        ToolCall {
            id: id.to_owned(),
            name: mcp.map_or(full_name, |(_, tool)| tool).to_owned(),
            server: mcp.map(|(server, _)| server.to_owned()),
            input: input.map(Json::to_owned),
            is_error: None,
        }
    }

    /// Reads an object with `id`, `name` and `input`.
    pub(super) fn from_json(call: Json<'_>) -> Self {
        ToolCall::new(
            &word(call.get("id")),
            &word(call.get("name")),
            call.get("input"),
        )
    }
}

impl ToolCalls {
    pub(super) fn call(&mut self, id: &str, full_name: &str, input: Option<Json<'_>>) {
        if self.bytes >= MOST_TOOL_CALL_BYTES {
            self.unlisted += 1;
            return;
        }
        match self.calls.last() {
            Some(last) if last.id == id => return,
            Some(last) if last.is_error.is_none() => {
                self.bytes += OVERHEAD + last.id.len();
                self.waiting.insert(last.id.clone(), self.calls.len() - 1);
            }
            _ => {}
        }
        self.bytes += OVERHEAD + id.len() + full_name.len() + input.map_or("", Json::raw).len();
        self.calls.push(ToolCall::new(id, full_name, input));
    }

    pub(super) fn answer(&mut self, id: &str, is_error: bool) {
        let position = match self.calls.last() {
            Some(last) if last.id == id => Some(self.calls.len() - 1),
            _ => self.waiting.remove(id),
        };
        if let Some(position) = position {
            self.calls[position].is_error = Some(is_error);
        }
    }

    pub(super) fn into_list(self, problems: &mut Problems) -> Vec<ToolCall> {
        if self.unlisted > 0 {
            let (count, limit) = (self.unlisted, MOST_TOOL_CALL_BYTES >> 20);
            problems.note(
                "",
                &format!("{count} more tool calls, past a turn's limit of {limit} MiB"),
            );
        }
        self.calls
    }
}
