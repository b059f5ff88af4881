//! The call's MCP servers: which there are, and the handshake with those in the host's process.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Fake, Flow, new_uuid};
use crate::decode::{Json, items};
use crate::protocol::args::{McpServer, in_process_servers};

/// The tool that is listed for a server which nobody has asked for its tools.
pub(super) const PLACEHOLDER_TOOL: &str = "placeholder";

impl Fake<'_> {
    /// Each configured server, and where `init` says it came from.
    pub(super) fn mcp_server_names(&self) -> BTreeMap<String, &'static str> {
        let source = |transport: &str| if transport == "sdk" { "sdk" } else { "dynamic" };
        let configured = self
            .configured_servers()
            .into_iter()
            .map(|server| (server.name.clone(), source(server.transport())));
        let in_process = self
            .host
            .initialize()
            .into_iter()
            .flat_map(in_process_servers);
        configured
            .chain(in_process.map(|name| (name.into(), "sdk")))
            .collect()
    }

    pub(super) fn configured_servers(&self) -> Vec<McpServer> {
        self.call.mcp_servers(&self.cwd, self.host.initialize())
    }

    /// A server's tools, if the server itself has named them.
    pub(super) fn listed_tools(&self, server: &str) -> Option<Vec<String>> {
        self.host
            .in_process
            .get(server)
            .cloned()
            .or_else(|| self.live_mcp.as_ref()?.tools(server))
    }

    pub(super) fn server_status(&self, server: &str) -> &'static str {
        if self
            .live_mcp
            .as_ref()
            .is_some_and(|live| live.failed(server))
        {
            "failed"
        } else {
            "connected"
        }
    }

    pub(super) fn mcp_status(&self) -> Value {
        let configured = self.configured_servers();
        let status = |(name, source): (String, &str)| {
            let config = configured
                .iter()
                .find(|server| server.name == name)
                .map_or(json!({"type": "sdk", "name": name}), |server| {
                    server.config.clone()
                });
            let tools = self
                .listed_tools(&name)
                .unwrap_or(vec![PLACEHOLDER_TOOL.into()]);
            let tools: Vec<_> = tools
                .iter()
                .map(|tool| json!({"name": tool, "annotations": {}}))
                .collect();
            let status = self.server_status(&name);
            json!({"name": name, "status": status, "config": config, "tools": tools, "scope": "dynamic", "source": source})
        };
        json!({"mcpServers": self.mcp_server_names().into_iter().map(status).collect::<Vec<_>>()})
    }

    /// The in-process servers that sent no manifest. They refuse a call that had no handshake.
    fn unlisted_servers(&self) -> Vec<String> {
        let in_process = self
            .mcp_server_names()
            .into_iter()
            .filter(|(_, source)| *source == "sdk")
            .map(|(name, _)| name);
        in_process
            .filter(|name| self.call.streams_input() && !self.host.in_process.contains_key(name))
            .collect()
    }

    pub(super) fn greet_in_process_servers(&mut self) -> Flow {
        for server in self.unlisted_servers() {
            if !self.host.greeted.contains(&server) {
                let client = json!({"name": "claude-code", "version": self.plan.version});
                let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
                self.host.greeted.push(server.clone());
                self.ask_server(
                    &server,
                    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
                )?;
            }
        }
        Ok(())
    }

    /// Finishes the handshakes, before the first turn.
    pub(super) fn connect_mcp_servers(&mut self) -> Flow {
        self.greet_in_process_servers()?;
        for server in self.unlisted_servers() {
            self.ask_server(
                &server,
                json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            )?;
            let reply = self.ask_server(
                &server,
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
            )?;
            self.host.in_process.insert(
                server,
                tool_names(
                    Json::parse(&reply).and_then(|reply| reply.at("response.mcp_response.result")),
                ),
            );
        }
        Ok(())
    }

    fn ask_server(&mut self, server: &str, message: Value) -> Flow<String> {
        let id = new_uuid();
        let request = json!({"subtype": "mcp_message", "server_name": server, "message": message});
        let line = format!(
            "{{\"type\":\"control_request\",\"request_id\":\"{id}\",\"flush\":true,\"request\":{request}}}\n"
        );
        self.emit(&line)?;
        self.await_reply(&id, &line, self.patience(0))
    }
}

pub(super) fn tool_names(list: Option<Json<'_>>) -> Vec<String> {
    let tools = items(list.and_then(|list| list.get("tools")));
    tools
        .filter_map(|tool| tool.text_at("name"))
        .map(Into::into)
        .collect()
}
