//! Small MCP servers under `/mcp/`, for runs that need a healthy one.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// A request must carry this as its bearer token.
const MCP_TOKEN: &str = "made-up-mcp-token-0123456789";

/// The names of each server's tools.
pub type McpTools = std::collections::BTreeMap<String, Vec<String>>;

/// What a server has unless it is told otherwise.
pub(super) const USUAL_TOOLS: [&str; 2] = ["search", "publish"];

pub(super) async fn serve(tools: Vec<String>, headers: HeaderMap, body: Bytes) -> Response {
    if headers
        .get(header::AUTHORIZATION)
        .is_none_or(|given| *given != format!("Bearer {MCP_TOKEN}"))
    {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    if request["id"].is_null() {
        return StatusCode::ACCEPTED.into_response();
    }
    let params = &request["params"];
    let tool = |name| json!({"name": name, "description": "A tool of the stand-in", "inputSchema": {"type": "object"}});
    let (key, value) = match request["method"].as_str() {
        Some("initialize") => {
            // A release that does not wait for its servers would otherwise win the race now and then.
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            let server = json!({"name": "stand-in", "version": "1"});
            (
                "result",
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}),
            )
        }
        Some("tools/list") => (
            "result",
            json!({"tools": tools.iter().map(tool).collect::<Vec<_>>()}),
        ),
        Some("tools/call") => (
            "result",
            json!({"content": [{"type": "text", "text": format!("done: {}", params["arguments"])}]}),
        ),
        _ => (
            "error",
            json!({"code": -32601, "message": "Method not found"}),
        ),
    };
    (
        [(header::CONTENT_TYPE, "application/json")],
        json!({"jsonrpc": "2.0", "id": request["id"], key: value}).to_string(),
    )
        .into_response()
}

/// The configuration of the server at `url`.
pub fn mcp_server(url: &str) -> Value {
    json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {MCP_TOKEN}")}})
}

/// An `--mcp-config` with one server, `cms`, for the mock API at `url`.
pub fn mcp_config(url: &str) -> String {
    json!({"mcpServers": {"cms": mcp_server(&format!("{url}/mcp/0"))}}).to_string()
}
