//! The replies of a script that is written in a test.

use std::time::Duration;

use serde_json::{Map, Value, json};

/// A tool call of the model. It really runs, unless a [result](Self::result) stands in for it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Tool(Value);

impl Tool {
    /// A call of the tool `name`. `input` is a JSON object.
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Tool(json!({"type": "tool_use", "name": name.into(), "input": input}))
    }

    /// Stands in for running the tool: a text, or a JSON list of content blocks.
    pub fn result(mut self, result: impl Into<Value>) -> Self {
        self.0["result"] = result.into();
        self
    }

    /// The same, for a call that failed.
    pub fn error(mut self, result: impl Into<Value>) -> Self {
        self.0["is_error"] = true.into();
        self.result(result)
    }
}

/// One message of the model, or one error of the API. A text or a [`Tool`] converts into one.
///
/// The content comes in the order of the calls that add it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    blocks: Vec<Value>,
    headers: Map<String, Value>,
    /// The other keys of a `[[reply]]`.
    keys: Map<String, Value>,
}

impl Reply {
    /// A reply with no content yet.
    pub fn new() -> Self {
        Reply::default()
    }

    /// Adds a text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.block(json!({"type": "text", "text": text.into()}))
    }

    /// Adds a thinking block.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        self.block(json!({"type": "thinking", "thinking": text.into()}))
    }

    /// Adds a tool call.
    pub fn tool(self, tool: Tool) -> Self {
        self.block(tool.0)
    }

    /// Adds a content block in the shape of the Messages API.
    pub fn block(mut self, block: Value) -> Self {
        self.blocks.push(block);
        self
    }

    /// Fits only a request whose latest prompt or tool result has this text.
    pub fn when(self, text: impl Into<String>) -> Self {
        self.with("when", text.into())
    }

    /// The same with a regular expression. The content can use its groups, as `$1` or `${name}`.
    pub fn when_regex(self, pattern: impl Into<String>) -> Self {
        self.with("when_regex", pattern.into())
    }

    /// Answers this many requests.
    pub fn times(self, count: u32) -> Self {
        self.with("times", count)
    }

    /// The default is `tool_use` with tools, and `end_turn` without.
    pub fn stop_reason(self, reason: impl Into<String>) -> Self {
        self.with("stop_reason", reason.into())
    }

    /// A JSON object of token counts, sent over 10 input and 5 output tokens.
    pub fn usage(self, usage: Value) -> Self {
        self.with("usage", usage)
    }

    /// Makes this an error of the API, with this HTTP status.
    pub fn status(self, status: u16) -> Self {
        self.with("status", status)
    }

    /// The error's message. Without a status, it comes as an event after the content.
    pub fn error(self, message: impl Into<String>) -> Self {
        self.with("error", message.into())
    }

    /// The error's `type`. The default follows from the status.
    pub fn error_type(self, kind: impl Into<String>) -> Self {
        self.with("error_type", kind.into())
    }

    /// Adds a response header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into().into());
        self
    }

    /// Pauses before the response.
    pub fn delay(self, pause: Duration) -> Self {
        self.with("delay_ms", pause.as_millis() as u64)
    }

    /// Pauses before each delta.
    pub fn delta_delay(self, pause: Duration) -> Self {
        self.with("delta_delay_ms", pause.as_millis() as u64)
    }

    /// Drops the connection after this many streamed events.
    pub fn cut_after(self, events: usize) -> Self {
        self.with("cut_after", events)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.into(), value.into());
        self
    }

    pub(super) fn into_json(mut self) -> Value {
        self.keys.insert("blocks".into(), self.blocks.into());
        self.keys.insert("headers".into(), self.headers.into());
        self.keys.into()
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Reply::new().text(text)
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Reply::new().text(text)
    }
}

impl From<Tool> for Reply {
    fn from(tool: Tool) -> Self {
        Reply::new().tool(tool)
    }
}
