//! Puts a question of permission to whoever takes them, and reads the answer.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::ruling::{Outcome, Ruling};
use crate::protocol::messages;
use crate::replay::agent::call::{McpTool, ToolCall};
use crate::replay::agent::scope::{Scope, merge};
use crate::replay::agent::tools::mcp;
use crate::replay::context::Context;
use crate::replay::flow::Flow;
use crate::replay::journal::Decider;
use crate::util::uuid::new_uuid;

/// Who `--permission-prompt-tool` names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker<'a> {
    Nobody,
    /// It gets `can_use_tool` requests.
    Host,
    /// An MCP tool, by its full name.
    Tool(&'a str),
}

impl<'a> Asker<'a> {
    pub fn of(context: &'a Context<'_>) -> Self {
        match context.args.value("--permission-prompt-tool") {
            None => Asker::Nobody,
            Some("stdio") => Asker::Host,
            Some(name) => Asker::Tool(name),
        }
    }
}

/// An answer, from the host, the permission tool or a `PermissionRequest` hook.
#[derive(Debug, Deserialize)]
#[serde(
    tag = "behavior",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Decision {
    Allow {
        #[serde(default)]
        updated_input: Option<Map<String, Value>>,
        #[serde(default)]
        updated_permissions: Option<Vec<Value>>,
    },
    Deny {
        message: Option<String>,
        #[serde(default)]
        interrupt: bool,
    },
}

/// A decision, or the ruling for an answer that holds none.
pub type Answered = Result<Decision, Ruling>;

/// The line of a `can_use_tool` request. `fields` say why the CLI asks.
pub fn request(scope: &Scope<'_>, call: &ToolCall, fields: Value) -> String {
    let mut request = json!({
        "subtype": "can_use_tool",
        "tool_name": call.name,
        "input": call.input,
        "tool_use_id": call.id,
    });
    merge(&mut request, fields);
    if let Some(tool) = &call.mcp {
        request["mcp_server"] = tool.described_server();
    }
    if let Some(subagent) = scope.subagent {
        request["agent_id"] = subagent.id.as_str().into();
    }
    messages::request(&new_uuid(), &request)
}

/// Waits for the host's answer to that request.
pub fn await_host(scope: &mut Scope<'_>, request: &str) -> Flow<Answered> {
    Ok(match scope.world.await_answer(request)? {
        Ok(answer) => read(&answer, Decider::Host),
        Err(error) => {
            let message = format!("Tool permission request failed: Error: {error}");
            Err(unreadable(message, Decider::Host))
        }
    })
}

/// Calls the MCP tool with this full name.
pub fn ask_tool(scope: &mut Scope<'_>, name: &str, call: &ToolCall) -> Flow<Answered> {
    let by = Decider::PermissionTool;
    let Some(tool) = McpTool::find(&scope.world.conversation().servers, name) else {
        let known = scope.world.conversation().servers.tool_names().join(", ");
        let error = format!(
            "Error: MCP tool {name} (passed via --permission-prompt-tool) not found. Available \
             MCP tools: {}",
            if known.is_empty() { "none" } else { &known }
        );
        return Ok(Err(Ruling::new(Outcome::NoAsker(error), by, None)));
    };
    let arguments = json!({"tool_name": call.name, "input": call.input, "tool_use_id": call.id});
    let response = mcp::call(scope, &tool, arguments, &call.id)?;
    let text = response["result"]["content"][0]["text"].as_str();
    let answer = serde_json::from_str(text.unwrap_or_default());
    Ok(read(&answer.unwrap_or_default(), by))
}

fn read(answer: &Value, by: Decider) -> Answered {
    match Decision::deserialize(answer) {
        Ok(Decision::Deny { message: None, .. }) | Err(_) => {}
        Ok(decision) => return Ok(decision),
    }
    let who = match by {
        Decider::Host => "canUseTool callback",
        _ => "permission prompt tool",
    };
    let message = format!(
        "The {who} returned an invalid permission result. Expected {{behavior: 'allow', \
         updatedInput?: object}} or {{behavior: 'deny', message: string}}. updatedPermissions may \
         hold at most 4096 updates, rules and directories in all."
    );
    Err(unreadable(message, by))
}

fn unreadable(message: String, by: Decider) -> Ruling {
    Ruling::new(Outcome::Deny(message), by, Some("other"))
}
