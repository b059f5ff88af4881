//! The requests that reach the call's MCP servers.

use serde_json::{Value, json};

use crate::protocol::script::texts;
use crate::protocol::tool::mcp_parts;
use crate::replay::failure::{CassetteFailure, HostFailure};
use crate::replay::flow::Flow;
use crate::replay::front::control::{self, Answer, HostRequest, named_server};
use crate::replay::front::mcp::State;
use crate::replay::io::connection::Connection;
use crate::replay::journal::{JournalEvent, Used};

impl Connection<'_> {
    /// A script's host gets the truth about its servers, as on the real CLI. A cassette's host needs
    /// `--live-mcp` for that, so that its tests run where the servers do not.
    pub(super) fn start_servers_for_host(&mut self) {
        let is_live = self.context.options().live_mcp;
        let wants_all = is_live || self.source.script.is_some();
        self.start_servers(|_| wants_all);
        if is_live && self.has_outside_servers() {
            self.journal.note(JournalEvent::Used(Used::McpStatus));
        }
    }

    pub(super) fn server_status(&mut self, request: &HostRequest) -> Flow<Answer> {
        self.start_servers_for_host();
        self.connect_in_process_servers()?;
        Ok(control::answer(
            self.context,
            &mut self.conversation,
            request,
        ))
    }

    pub(super) fn restart_server(&mut self, request: &HostRequest) -> Flow<Answer> {
        let answer = control::answer(self.context, &mut self.conversation, request);
        if answer.has_failed() {
            return Ok(answer);
        }
        self.start_servers_for_host();
        self.connect_in_process_servers()?;
        let name = request.text("serverName").unwrap_or_default();
        Ok(self.failure_of(&name).map_or(answer, Answer::error))
    }

    pub(super) fn set_servers(&mut self, request: &HostRequest) -> Answer {
        let mut answer = control::answer(self.context, &mut self.conversation, request);
        self.start_servers_for_host();
        if let Some(response) = answer.response() {
            let added = response["added"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let errors = added.filter_map(|name| Some((name, self.failure_of(name)?)));
            response["errors"] = errors.collect();
        }
        answer
    }

    fn failure_of(&self, server: &str) -> Option<&str> {
        match &self.conversation.servers.get(server)?.state {
            State::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// The host wants what only the server knows, so this starts it under any source.
    pub(super) fn call_for_host(&mut self, request: &HostRequest) -> Flow<Answer> {
        let tool = request.text("tool").unwrap_or_default();
        let Some((shown_server, _)) = mcp_parts(&tool) else {
            return Ok(Answer::error(format!(
                "Not a fully-qualified MCP tool name: {tool}"
            )));
        };
        let found = self.conversation.servers.find_tool(&tool);
        let name = found
            .map_or(shown_server, |(server, _)| server.name())
            .to_owned();
        self.start_servers(|server| server == name);
        let found = self.conversation.servers.find_tool(&tool);
        let Some((server, own_name)) = found.filter(|(server, _)| server.is_connected()) else {
            let message = format!("MCP server not connected: {name}");
            return Ok(Answer::coded_error(message, "mcp_server_not_connected"));
        };
        if server.is_in_process() {
            return Ok(Answer::error(format!(
                "mcp_call does not support SDK MCP servers. SDK servers are caller-provided — invoke {name} directly."
            )));
        }
        let mut params = json!({"name": own_name, "arguments": {}});
        if request.has("arguments") {
            params["arguments"] = request.value("arguments");
        }
        let response = self.call_server(&name, params)?;
        Ok(answer_of_tool(&response, request))
    }

    pub(super) fn read_resource(&mut self, request: &HostRequest) -> Flow<Answer> {
        let name = request.text("serverName").unwrap_or_default();
        let uri = request.text("uri").unwrap_or_default();
        if !uri.starts_with("ui://") {
            return Ok(Answer::error(
                "mcp_read_resource: uri must use the ui:// scheme",
            ));
        }
        self.start_servers(|server| server == name);
        let server = match named_server(&self.conversation.servers, request) {
            Ok(server) => server,
            Err(error) => return Ok(error),
        };
        if server.is_in_process() {
            return Ok(Answer::error(
                "mcp_read_resource does not support SDK MCP servers: the caller hosts them and can read them directly",
            ));
        }
        if !server.is_connected() {
            let status = server.status();
            return Ok(Answer::error(format!(
                "MCP server {name} is not connected (status: {status})"
            )));
        }
        let response = self
            .live_servers
            .read_resource(&name, &uri, self.context.patience(0));
        let response = response.map_err(|error| HostFailure::McpServer(format!("{error:#}")))?;
        Ok(match response["error"]["message"].as_str() {
            Some(message) => Answer::error(format!("mcp_read_resource: {message}")),
            None => Answer::returning(json!({"contents": response["result"]["contents"]})),
        })
    }

    pub(super) fn authenticate_server(&self, request: &HostRequest) -> Flow<Answer> {
        let server = match named_server(&self.conversation.servers, request) {
            Ok(server) => server,
            Err(error) => return Ok(error),
        };
        if server.config.config["url"].is_string() {
            let what = format!("how the MCP server {} signs a user in", server.name());
            return Err(CassetteFailure::Unknown(what).into());
        }
        let kind = server.config.transport();
        Ok(Answer::error(format!(
            "Server type \"{kind}\" does not support OAuth authentication"
        )))
    }
}

/// The answer to `mcp_call`, from the server's JSON-RPC response.
fn answer_of_tool(response: &Value, request: &HostRequest) -> Answer {
    if let Some(message) = response["error"]["message"].as_str() {
        return Answer::error(message);
    }
    let result = &response["result"];
    let mut answer = json!({"content": result["content"]});
    if result["isError"] == true {
        if !request.is_true("soft_error_result") {
            return Answer::error(texts(&result["content"]).join("\n"));
        }
        answer["isError"] = true.into();
    } else if let Some(structured) = result.get("structuredContent") {
        answer = json!({"content": structured.to_string(), "structuredContent": structured});
    }
    if let Some(meta) = result.get("_meta") {
        answer["_meta"] = meta.clone();
    }
    Answer::returning(answer)
}
