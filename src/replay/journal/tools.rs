//! The tool calls of a spawn, each with its decision and its result.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One call of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolRecord {
    /// The id that the model gave it.
    pub id: String,
    /// Such as `Bash` or `mcp__SERVER__TOOL`.
    pub name: String,
    /// The input, with the changes that a hook or the host made.
    pub input: Value,
    /// Whether it was let through.
    pub decision: Decision,
    /// Who decided that.
    pub decided_by: Option<Decider>,
    /// The text that the model got. A deferred call has none.
    pub result: Option<String>,
    /// Whether that text is an error.
    pub is_error: bool,
}

/// What became of a tool call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// It was let through.
    Allowed,
    /// It was kept from running.
    Denied,
    /// A hook put it off.
    Deferred,
    /// It ended before anyone decided, as a call of an unknown tool does.
    NotAsked,
}

/// Who decided on a tool call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    /// A `PreToolUse` or `PermissionRequest` hook.
    Hook,
    /// A permission rule.
    Rule,
    /// The permission mode, with what it lets through unasked.
    Mode,
    /// The host, in its answer to `can_use_tool`.
    Host,
    /// The MCP tool that `--permission-prompt-tool` names.
    PermissionTool,
    /// The call needed permission, and there was nobody to ask.
    Nobody,
    /// The cassette, whose recorded decision stood.
    Recording,
}
