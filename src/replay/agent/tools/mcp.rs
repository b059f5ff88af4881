//! Calls the tools of MCP servers, and shapes their results.

use serde_json::{Value, json};

use crate::protocol::tool::ToolOutput;
use crate::replay::agent::call::{McpTool, ToolCall, texts_in};
use crate::replay::agent::scope::Scope;
use crate::replay::flow::Flow;
use crate::replay::front::mcp;

/// Makes the call, and returns the JSON-RPC response.
pub fn call(scope: &mut Scope<'_>, tool: &McpTool, arguments: Value, call_id: &str) -> Flow<Value> {
    let id = scope.world.conversation().servers.next_id(&tool.server);
    let params = json!({
        "name": tool.name,
        "arguments": arguments,
        "_meta": {"claudecode/toolUseId": call_id, "progressToken": id},
    });
    if !tool.is_in_process {
        return scope.world.call_server(tool, params);
    }
    let message = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    Ok(
        match scope.world.ask(&mcp::request(&tool.server, &message))? {
            Ok(mut answer) => answer["mcp_response"].take(),
            Err(error) => json!({"error": {"message": error}}),
        },
    )
}

pub fn run(scope: &mut Scope<'_>, tool: &McpTool, tool_call: &ToolCall) -> Flow<ToolOutput> {
    let response = call(scope, tool, tool_call.input.clone(), &tool_call.id)?;
    let result = &response["result"];
    if let Some(message) = response["error"]["message"].as_str() {
        return Ok(server_error(message));
    }
    if result["isError"] == true {
        return Ok(server_error(&texts_in(&result["content"]).join("\n")));
    }
    if let Some(structured) = result.get("structuredContent").filter(|it| !it.is_null()) {
        let text = structured.to_string();
        let details = json!({"content": text, "structuredContent": structured});
        return Ok(ToolOutput::success(text, details));
    }
    let blocks = result["content"].as_array().into_iter().flatten();
    let blocks: Vec<Value> = blocks.map(for_model).collect();
    if blocks.is_empty() {
        let text = format!("({} completed with no output)", tool_call.name);
        return Ok(ToolOutput::success(text, blocks.into()));
    }
    Ok(ToolOutput::success(blocks.clone(), blocks.into()))
}

/// What a `PostToolUse` hook sees of a result.
pub fn response_for_hooks(output: &ToolOutput) -> &Value {
    output.details.get("content").unwrap_or(&output.details)
}

/// The result that a hook has put in the place of the server's.
pub fn replaced(content: Value) -> ToolOutput {
    let details = json!({"content": content, "structuredContentOmitted": true});
    ToolOutput::success(content, details)
}

fn server_error(message: &str) -> ToolOutput {
    ToolOutput::failure(message).with_meta("mcp_error_source", "downstream_error".into())
}

/// A block of MCP as the Messages API writes it.
fn for_model(block: &Value) -> Value {
    match block["type"].as_str() {
        Some("text") => json!({"type": "text", "text": block["text"]}),
        Some("image") => {
            let source =
                json!({"type": "base64", "media_type": block["mimeType"], "data": block["data"]});
            json!({"type": "image", "source": source})
        }
        _ => block.clone(),
    }
}
