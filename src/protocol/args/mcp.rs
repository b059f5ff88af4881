//! The servers in `--mcp-config`.

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

use super::Args;
use crate::decode::{Json, items};

/// One configured server.
#[derive(Debug, Clone)]
pub struct McpServer {
    /// Its key under `mcpServers`.
    pub name: String,
    /// Its entry there.
    pub config: Value,
}

impl McpServer {
    /// `stdio`, `http`, `sse`, or `sdk` for one in the host's own process.
    pub fn transport(&self) -> &str {
        self.config["type"].as_str().unwrap_or("stdio")
    }
}

/// How the names of a server's tools begin.
pub fn tool_prefix(server: &str) -> String {
    format!("mcp__{}__", plain(server))
}

/// The name under which the model and the host see a server's tool.
pub fn tool_name(server: &str, tool: &str) -> String {
    tool_prefix(server) + &plain(tool)
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The names of the servers that an `initialize` request says are in the host's own process.
pub fn in_process_servers(initialize: Json<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    items(initialize.get("sdkMcpServers")).filter_map(Json::text)
}

/// The servers that an `initialize` request configures.
pub fn servers_of_initialize(request: Json<'_>) -> Vec<McpServer> {
    servers_in(request).unwrap_or_default()
}

impl Args {
    /// The servers of every `--mcp-config`, inline or in a file, and of the `initialize` request.
    pub fn mcp_servers(&self, cwd: &Path, initialize: Option<Json<'_>>) -> Vec<McpServer> {
        let configs = self
            .values("--mcp-config")
            .map(|value| read_config(value, cwd))
            .chain(initialize.map(servers_in));
        configs.flatten().flatten().collect()
    }
}

/// The servers of one value, or the CLI's complaint about it.
pub(super) fn read_config(value: &str, cwd: &Path) -> Result<Vec<McpServer>, String> {
    if value.trim().is_empty() {
        return Ok(Vec::new());
    }
    if let Some(config) = Json::parse(value) {
        return servers_in(config);
    }
    let path = cwd.join(value);
    let text = std::fs::read_to_string(&path)
        .map_err(|_| format!("MCP config file not found: {}", path.display()))?;
    servers_in(
        Json::parse(text.trim_start_matches('\u{feff}')).ok_or("MCP config is not a valid JSON")?,
    )
}

pub(super) fn servers_in(config: Json<'_>) -> Result<Vec<McpServer>, String> {
    let servers = config
        .get("mcpServers")
        .ok_or("mcpServers: Invalid input: expected record, received undefined")?;
    let server = |(name, config): (Cow<'_, str>, Json<'_>)| McpServer {
        name: name.into(),
        config: serde_json::from_str(config.raw()).unwrap_or_default(),
    };
    Ok(servers.entries().map(server).collect())
}
