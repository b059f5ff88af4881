//! Starts, stops and calls the MCP servers of the call, and greets those in the host's process.

use serde_json::Value;

use super::connection::Connection;
use crate::protocol::args::tool_prefix;
use crate::replay::agent::gate::Asker;
use crate::replay::effects::mcp::Identity;
use crate::replay::failure::{CassetteFailure, HostFailure};
use crate::replay::flow::Flow;
use crate::replay::front::mcp::{self, Server, State};
use crate::replay::journal::{JournalEvent, Used};

impl Connection<'_> {
    /// Connects to the stdio and HTTP servers that the run in hand may call.
    pub fn start_needed_servers(&mut self) {
        let context = self.context;
        let source = &self.source;
        let mut tools: Vec<String> = source
            .script
            .iter()
            .flat_map(|script| script.mcp_tools.clone())
            .collect();
        // A built-in that calls no tool asks nobody.
        if let Asker::Tool(name) = Asker::of(context)
            && (source.script.is_some() || source.calls_tools)
        {
            tools.push(name.into());
        }
        let wants_all = context.options().live_mcp;
        self.start_servers(|name| {
            wants_all
                || tools
                    .iter()
                    .any(|tool| tool.starts_with(&tool_prefix(name)))
        });
        if wants_all && self.source.script.is_some() && self.has_outside_servers() {
            self.journal.note(JournalEvent::Used(Used::McpStatus));
        }
    }

    pub fn has_outside_servers(&self) -> bool {
        !self.conversation.servers.iter().all(Server::is_in_process)
    }

    /// Connects to the stdio and HTTP servers that are wanted, given by name, and stops those that
    /// the host has taken away. One that cannot be reached is no error here: it fails when it is called.
    ///
    /// The session must have its id, which a stdio server is told.
    pub fn start_servers(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let context = self.context;
        let servers = &mut self.conversation.servers;
        for name in self.live_servers.names() {
            if servers.get(&name).and_then(Server::tools).is_none() {
                self.live_servers.stop(&name);
            }
        }
        let unstarted = servers
            .iter()
            .filter(|server| !server.is_in_process() && server.state == State::Configured);
        let wanted: Vec<String> = unstarted
            .map(Server::name)
            .filter(|name| is_wanted(name))
            .map(Into::into)
            .collect();
        for name in wanted {
            let identity = Identity {
                version: context.manifest.version.clone(),
                session_id: self.conversation.session.id().into(),
                cwd: context.cwd.clone(),
                more_folders: context.args.values("--add-dir").map(Into::into).collect(),
            };
            let server = servers.get_mut(&name).expect("it was listed above");
            match self
                .live_servers
                .connect(&server.config, &context.env, &identity)
            {
                Ok(handshake) => {
                    server.greeting = handshake.greeting;
                    server.state = State::Listed(handshake.tools);
                }
                Err(error) => server.state = State::Failed(format!("{error:#}")),
            }
        }
    }

    /// Sends `tools/call` to a stdio or HTTP server, and returns the JSON-RPC response.
    pub fn call_server(&mut self, server: &str, params: Value) -> Flow<Value> {
        let tool = params["name"].as_str().unwrap_or_default();
        match self
            .conversation
            .servers
            .get(server)
            .map(|known| &known.state)
        {
            Some(State::Listed(_)) => {}
            Some(State::Failed(error)) => {
                let message = format!("cannot connect to the MCP server {server}: {error}");
                return Err(HostFailure::McpServer(message).into());
            }
            _ => {
                let what = format!("what {tool} returns: the MCP server {server} was not started");
                return Err(CassetteFailure::Unknown(what).into());
            }
        }
        self.output.flush_whole_lines();
        self.journal
            .note(JournalEvent::McpCall(format!("{server}/{tool}")));
        let response = self
            .live_servers
            .call_tool(server, params, self.context.patience(0));
        Ok(response.map_err(|error| HostFailure::McpServer(format!("{error:#}")))?)
    }

    /// Starts the handshake with each MCP server in the host's process that has sent no manifest.
    pub fn greet_in_process_servers(&mut self) -> Flow {
        while let Some(name) = self
            .conversation
            .servers
            .next_in_process(&State::Configured)
        {
            self.conversation.servers.set_state(&name, State::Awaited);
            let greeting =
                self.ask_in_process(&name, &mcp::initialize(&self.context.manifest.version))?;
            if let Some(server) = self.awaited_server(&name) {
                server.greeting = greeting;
                server.state = State::Greeted;
            }
        }
        Ok(())
    }

    /// Finishes those handshakes.
    pub fn connect_in_process_servers(&mut self) -> Flow {
        self.greet_in_process_servers()?;
        while let Some(name) = self.conversation.servers.next_in_process(&State::Greeted) {
            self.conversation.servers.set_state(&name, State::Awaited);
            self.ask_in_process(&name, &mcp::initialized())?;
            let result = self.ask_in_process(&name, &mcp::list_tools())?;
            if let Some(server) = self.awaited_server(&name) {
                server.state = State::listed(&result);
            }
        }
        Ok(())
    }

    /// The server, unless the host has switched it off or removed it during its handshake.
    fn awaited_server(&mut self, name: &str) -> Option<&mut Server> {
        let server = self.conversation.servers.get_mut(name)?;
        (server.state == State::Awaited).then_some(server)
    }

    /// Returns the `result` of the server's response.
    fn ask_in_process(&mut self, name: &str, message: &Value) -> Flow<Value> {
        let reply: Value = self
            .ask(&mcp::request(name, message))?
            .parse()
            .unwrap_or_default();
        Ok(reply["response"]["mcp_response"]["result"].clone())
    }
}
