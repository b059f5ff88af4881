//! The MCP servers of a call: what is known of each, and the handshake with those in the host.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::decode::{Json, entries, items};
use crate::protocol::args::{McpServer, in_process_servers, servers_of_initialize, tool_name};
use crate::protocol::messages::{Control, to_line, to_raw};
use crate::util::uuid::new_uuid;

/// The tool that is listed for a server which nobody has asked for its tools.
pub const PLACEHOLDER_TOOL: &str = "placeholder";

/// The servers by name.
#[derive(Default)]
pub struct McpServers(BTreeMap<String, Server>);

pub struct Server {
    pub config: McpServer,
    pub state: State,
    /// How many tool calls it has been sent.
    calls: u64,
}

/// How far the connection to a server has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// Nothing has been sent to it.
    Configured,
    /// An in-process server has been sent `initialize`.
    Greeted,
    /// It has named these tools.
    Listed(Vec<String>),
    Failed,
}

impl Server {
    /// Whether it runs in the host's process, and is reached by control requests.
    pub fn is_in_process(&self) -> bool {
        self.config.transport() == "sdk"
    }

    /// Where `init` says that it came from.
    pub fn source(&self) -> &'static str {
        if self.is_in_process() {
            "sdk"
        } else {
            "dynamic"
        }
    }

    /// A server that the fake does not connect to counts as connected.
    pub fn status(&self) -> &'static str {
        match self.state {
            State::Failed => "failed",
            _ => "connected",
        }
    }

    pub fn tools(&self) -> Option<&[String]> {
        match &self.state {
            State::Listed(tools) => Some(tools),
            _ => None,
        }
    }
}

impl McpServers {
    /// Adds servers, or replaces those of the same name.
    pub fn add(&mut self, servers: impl IntoIterator<Item = McpServer>) {
        for config in servers {
            let state = State::Configured;
            self.0.insert(
                config.name.clone(),
                Server {
                    config,
                    state,
                    calls: 0,
                },
            );
        }
    }

    /// Adds the servers that an `initialize` request names, with the tools in their manifests.
    pub(super) fn add_from_initialize(&mut self, request: Json<'_>) {
        self.add(servers_of_initialize(request));
        self.add(in_process_servers(request).map(|name| McpServer {
            config: json!({"type": "sdk", "name": name}),
            name: name.into(),
        }));
        for (name, manifest) in entries(request.get("sdkMcpServerManifests")) {
            self.set_state(&name, listed(manifest.get("toolsListResult")));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Server)> {
        self.0.iter().map(|(name, server)| (name.as_str(), server))
    }

    pub fn set_state(&mut self, name: &str, state: State) {
        if let Some(server) = self.0.get_mut(name) {
            server.state = state;
        }
    }

    /// The JSON-RPC id of the server's next call. The handshake has taken 0 and 1.
    pub fn next_id(&mut self, name: &str) -> u64 {
        self.0.get_mut(name).map_or(0, |server| {
            server.calls += 1;
            server.calls + 1
        })
    }

    /// The full names of the tools that the servers have listed.
    pub fn tool_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, server) in self.iter() {
            let tools = server.tools().into_iter().flatten();
            names.extend(tools.map(|tool| tool_name(name, tool)));
        }
        names
    }

    /// The in-process servers that are in this state. One that had no handshake refuses a call.
    pub fn in_process(&self, state: &State) -> Vec<String> {
        let servers = self
            .iter()
            .filter(|(_, server)| server.is_in_process() && server.state == *state);
        servers.map(|(name, _)| name.into()).collect()
    }

    /// The answer to `mcp_status`.
    pub fn status(&self) -> Value {
        let placeholder = [PLACEHOLDER_TOOL.to_owned()];
        let mut servers = Vec::new();
        for (name, server) in self.iter() {
            let tools = server.tools().unwrap_or(&placeholder).iter();
            let tools: Vec<_> = tools
                .map(|tool| json!({"name": tool, "annotations": {}}))
                .collect();
            servers.push(json!({
                "name": name,
                "status": server.status(),
                "config": server.config.config,
                "tools": tools,
                "scope": "dynamic",
                "source": server.source(),
            }));
        }
        json!({ "mcpServers": servers })
    }
}

/// The state of a server that gave this result to `tools/list`.
pub fn listed(result: Option<Json<'_>>) -> State {
    let tools = items(result.and_then(|result| result.get("tools")));
    let names = tools.filter_map(|tool| tool.text_at("name"));
    State::Listed(names.map(Into::into).collect())
}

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
