//! The MCP servers of a call.

mod entry;
mod messages;
mod server;
mod stored;

use serde_json::{Value, json};

pub use self::entry::check_entry;
pub use self::messages::{initialize, initialized, list_tools, request};
pub use self::server::{Origin, PLACEHOLDER_TOOL, Server, State};
pub use self::stored::{Approval, Scope, StoredServer, in_effect};
use crate::decode::{Json, entries};
use crate::protocol::args::{
    Args, McpServer, in_process_servers, servers_of_initialize, tool_name, tool_prefix,
};

/// The servers, in the order in which the CLI lists them.
#[derive(Default)]
pub struct McpServers(Vec<Server>);

impl McpServers {
    /// Adds the servers that the call was launched with.
    pub fn add(&mut self, servers: impl IntoIterator<Item = McpServer>) {
        self.add_from(Origin::Launch, servers);
    }

    /// Adds servers. Of two with one name, that with the later origin stays.
    pub fn add_from(&mut self, origin: Origin, servers: impl IntoIterator<Item = McpServer>) {
        for config in servers {
            if self
                .get(&config.name)
                .is_some_and(|known| known.origin > origin)
            {
                continue;
            }
            self.remove(&config.name);
            self.0.push(Server {
                config,
                origin: origin.clone(),
                state: State::Configured,
                greeting: Value::Null,
                calls: 0,
            });
        }
        self.0
            .sort_by_key(|server| (server.is_in_process(), server.origin.clone()));
    }

    /// Adds the servers that the CLI's files hold.
    pub fn add_stored(&mut self, servers: &[StoredServer]) {
        for server in in_effect(servers) {
            self.add_from(server.scope.origin(), [server.for_a_call()]);
            if server.approval == Approval::Disabled {
                self.set_state(&server.name, State::Disabled);
            }
        }
    }

    /// Adds the servers that an `initialize` request names, with the tools in their manifests.
    pub(super) fn add_from_initialize(&mut self, args: &Args, request: Json<'_>) {
        if args.has("--await-initialize") {
            self.add(servers_of_initialize(request));
        }
        self.add(in_process_servers(request).map(|name| McpServer {
            config: json!({"type": "sdk", "name": name}),
            name: name.into(),
        }));
        for (name, manifest) in entries(request.get("sdkMcpServerManifests")) {
            let mut manifest: Value = manifest.raw().parse().unwrap_or_default();
            if let Some(server) = self.get_mut(&name)
                && manifest.is_object()
            {
                server.state = State::listed(&manifest["toolsListResult"]);
                server.greeting = manifest["initializeResult"].take();
            }
        }
    }

    /// Whether a server has the same command or address. The CLI then leaves a plugin's out.
    pub fn has_one_like(&self, other: &McpServer) -> bool {
        let is_same = |server: &Server| {
            ["command", "args", "url"]
                .iter()
                .all(|key| server.config.config[key] == other.config[key])
        };
        self.iter().any(is_same)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|server| server.name() != name);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Server> {
        self.iter().find(|server| server.name() == name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Server> {
        self.0.iter_mut().find(|server| server.name() == name)
    }

    pub fn set_state(&mut self, name: &str, state: State) {
        if let Some(server) = self.get_mut(name) {
            server.state = state;
        }
    }

    /// The server of the tool that the model knows by `full_name`, and the server's name for it.
    ///
    /// The model sees `files.list` as `files_list`. The server need not have listed the tool.
    pub fn find_tool<'a>(&'a self, full_name: &'a str) -> Option<(&'a Server, &'a str)> {
        self.iter().find_map(|server| {
            let shown = full_name.strip_prefix(&tool_prefix(server.name()))?;
            let mut listed = server.tools().into_iter().flatten();
            let own_name = listed.find(|tool| tool_name(server.name(), tool) == full_name);
            Some((server, own_name.unwrap_or(shown)))
        })
    }

    /// The JSON-RPC id of the server's next call. The handshake has taken 0 and 1.
    pub fn next_id(&mut self, name: &str) -> u64 {
        self.get_mut(name).map_or(0, |server| {
            server.calls += 1;
            server.calls + 1
        })
    }

    /// The full names of the tools that the servers have listed.
    pub fn tool_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for server in self.iter() {
            let tools = server.tools().into_iter().flatten();
            names.extend(tools.map(|tool| tool_name(server.name(), tool)));
        }
        names
    }

    /// The first in-process server in this state. One that had no handshake refuses a call.
    pub fn next_in_process(&self, state: &State) -> Option<String> {
        let server = self
            .iter()
            .find(|server| server.is_in_process() && server.state == *state)?;
        Some(server.name().into())
    }

    /// The list in the answer to `mcp_status`.
    pub fn described(&self) -> Value {
        self.iter().map(Server::described).collect()
    }
}
