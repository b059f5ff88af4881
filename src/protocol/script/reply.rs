//! One reply of a script.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::values;

/// The answer to one request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Serve this only to a request whose latest user message contains the text.
    pub when: Option<String>,
    /// The same with a regular expression, whose groups can be used in the content.
    pub when_regex: Option<String>,
    /// How many requests it answers. The default is one.
    pub times: Option<NonZeroU32>,
    /// A thinking block.
    pub thinking: Option<String>,
    /// A text block.
    pub text: Option<String>,
    /// Every tool call, those that were written in `blocks` included.
    pub tools: Vec<ToolUse>,
    /// Raw content blocks. Each `tool_use` among them stands for the next of `tools`.
    #[serde(deserialize_with = "values::objects")]
    pub blocks: Vec<Map<String, Value>>,
    /// The default is `tool_use` with tools, and `end_turn` without.
    pub stop_reason: Option<String>,
    /// Sent as it stands, over 10 input and 5 output tokens.
    #[serde(deserialize_with = "values::object")]
    pub usage: Map<String, Value>,
    /// Any status other than 200 makes this an error reply.
    pub status: Option<u16>,
    /// The message of an error reply. With status 200 it is sent as an event, after the content.
    pub error: Option<String>,
    /// The error's `type`. The default follows from the status.
    pub error_type: Option<String>,
    /// Response headers, with their names in lower case.
    #[serde(deserialize_with = "values::headers")]
    pub headers: BTreeMap<String, String>,
    /// A pause before the response.
    pub delay_ms: u64,
    /// A pause before each streamed delta.
    pub delta_delay_ms: u64,
    /// Drop the connection after this many streamed events.
    pub cut_after: Option<usize>,
    /// Where the reply begins in its file. The parser sets it.
    pub line: Option<u64>,
}

/// A tool call in a [`Reply`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    /// Such as `Bash` or `mcp__SERVER__TOOL`.
    pub name: String,
    /// The arguments.
    #[serde(default, deserialize_with = "values::object")]
    pub input: Map<String, Value>,
    /// Stands in for running the tool: a string, or a list of content blocks.
    #[serde(default, deserialize_with = "values::tool_result")]
    pub result: Option<Value>,
    /// Whether `result` is an error.
    #[serde(default)]
    pub is_error: bool,
}

impl Reply {
    /// The API's id for the request, which the CLI copies into its events and its transcript.
    pub fn request_id(&self) -> Option<&str> {
        self.headers.get("request-id").map(String::as_str)
    }

    /// The error that answers a request which no reply fits.
    pub fn none_left() -> Self {
        Reply {
            status: Some(400),
            error: Some("the API script has no reply left for this request".into()),
            ..Reply::default()
        }
    }

    /// How many requests it answers before it is used up.
    pub fn uses(&self) -> u32 {
        self.times.map_or(1, NonZeroU32::get)
    }

    /// Whether it has `when` or `when_regex`.
    pub fn has_condition(&self) -> bool {
        self.when.is_some() || self.when_regex.is_some()
    }

    /// Checks a reply as it was written at `line`, and makes it ready to serve.
    pub(super) fn checked(mut self, line: u64) -> Result<Self, String> {
        if self.line.replace(line).is_some() {
            return Err("`line` is set by the parser: remove it".into());
        }
        self.check_status()?;
        self.read_blocks()?;
        for tool in &self.tools {
            if tool.is_error && tool.result.is_none() {
                let name = &tool.name;
                return Err(format!(
                    "the call of `{name}` has `is_error` but no `result`"
                ));
            }
        }
        if self.when.is_some() && self.when_regex.is_some() {
            return Err("a reply has `when` or `when_regex`, not both".into());
        }
        self.check_groups()?;
        Ok(self)
    }

    fn has_plain_content(&self) -> bool {
        self.text.is_some() || self.thinking.is_some() || !self.tools.is_empty()
    }

    fn check_status(&self) -> Result<(), String> {
        let has_content = self.has_plain_content() || !self.blocks.is_empty();
        match self.status.unwrap_or(200) {
            200 if has_content || self.error.is_some() || self.stop_reason.is_some() => Ok(()),
            200 => Err(
                "this reply is empty: give it `text`, `thinking`, `tools`, `blocks` or a `status`"
                    .into(),
            ),
            201..600 if has_content => {
                Err("a reply with an error `status` has no content: its message is `error`".into())
            }
            201..600 => Ok(()),
            status => Err(format!("{status} is not an HTTP status from 200 to 599")),
        }
    }

    /// Checks the raw blocks, and moves their tool calls into `tools`.
    fn read_blocks(&mut self) -> Result<(), String> {
        if !self.blocks.is_empty() && self.has_plain_content() {
            return Err(
                "`blocks` is the whole content: move `thinking`, `text` and `tools` into it".into(),
            );
        }
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let in_block = |cause: String| format!("block {}: {cause}", index + 1);
            values::check_block(block).map_err(in_block)?;
            if block["type"] != "tool_use" {
                continue;
            }
            let keys = ["name", "input", "result", "is_error"];
            let call = keys.into_iter().filter_map(|key| block.remove_entry(key));
            let call = ToolUse::deserialize(Value::Object(call.collect()));
            self.tools
                .push(call.map_err(|error| in_block(error.to_string()))?);
        }
        Ok(())
    }
}
