//! The messages to an MCP server in the host's process.

use serde_json::{Value, json};

use crate::protocol::messages::{Control, to_line, to_raw};
use crate::util::uuid::new_uuid;

/// The first message of the handshake.
pub fn initialize(cli_version: &str) -> Value {
    let params = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "claude-code", "version": cli_version},
    });
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

/// The second.
pub fn initialized() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
}

/// The third and last.
pub fn list_tools() -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
}

/// The control request that takes `message` to an in-process server.
pub fn request(server: &str, message: &Value) -> String {
    let request = json!({"subtype": "mcp_message", "server_name": server, "message": message});
    to_line(&Control::Request {
        request_id: &new_uuid(),
        flush: true,
        request: &to_raw(&request),
    })
}
