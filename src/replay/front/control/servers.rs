//! The requests that change which MCP servers a call has. The shell starts and stops them after.

use serde_json::json;

use super::{Answer, HostRequest};
use crate::decode::entries;
use crate::protocol::args::McpServer;
use crate::replay::front::Conversation;
use crate::replay::front::mcp::{McpServers, Origin, Server, State};

/// The server that `request` names, or the error for one that is not there.
pub fn named_server<'s>(
    servers: &'s McpServers,
    request: &HostRequest,
) -> Result<&'s Server, Answer> {
    let name = request.text("serverName").unwrap_or_default();
    servers
        .get(&name)
        .ok_or_else(|| Answer::error(format!("Server not found: {name}")))
}

pub(super) fn status(servers: &McpServers, request: &HostRequest) -> Answer {
    let mut response = json!({"mcpServers": servers.described()});
    if request.is_true("with_config_errors") {
        response["configErrors"] = json!([]);
    }
    Answer::returning(response)
}

pub(super) fn toggle(servers: &mut McpServers, request: &HostRequest) -> Answer {
    let name = match named_server(servers, request) {
        Ok(server) => server.name().to_owned(),
        Err(error) => return error,
    };
    let state = if request.is_true("enabled") {
        State::Configured
    } else {
        State::Disabled
    };
    servers.set_state(&name, state);
    Answer::done()
}

pub(super) fn reconnect(servers: &mut McpServers, request: &HostRequest) -> Answer {
    let server = match named_server(servers, request) {
        Ok(server) => server,
        Err(error) => return error,
    };
    let name = server.name().to_owned();
    if server.state == State::Disabled {
        return Answer::error(format!(
            "MCP server {name} is disabled — enable it (mcp_toggle) before reconnecting"
        ));
    }
    if server.is_in_process() {
        return Answer::error("SDK servers should be handled in print.ts");
    }
    servers.set_state(&name, State::Configured);
    Answer::done()
}

/// Replaces the in-process servers, and those of the last such request. The others stay.
pub(super) fn set_servers(servers: &mut McpServers, request: &HostRequest) -> Answer {
    let mut wanted = Vec::new();
    for (name, config) in entries(request.get("servers")) {
        let config = config.raw().parse().unwrap_or_default();
        wanted.push(McpServer {
            name: name.into(),
            config,
        });
    }
    wanted.sort_by_key(|server| server.transport() != "sdk");

    let in_process = servers.iter().filter(|server| server.is_in_process());
    let outside = servers
        .iter()
        .filter(|server| !server.is_in_process() && server.origin == Origin::Request);
    let mut removed = Vec::new();
    for server in in_process.chain(outside) {
        let Some(position) = wanted.iter().position(|new| new.name == server.name()) else {
            removed.push(server.name().to_owned());
            continue;
        };
        let new = &wanted[position];
        if new.config == server.config.config
            || (server.is_in_process() && new.transport() == "sdk")
        {
            wanted.remove(position);
        }
    }
    for name in &removed {
        servers.remove(name);
    }
    let added: Vec<_> = wanted.iter().map(|server| server.name.clone()).collect();
    servers.add_from(Origin::Request, wanted);
    Answer::returning(json!({"added": added, "removed": removed, "errors": {}}))
}

/// Takes a notification from an in-process server. One with new tools is asked for them again.
pub(super) fn notify(servers: &mut McpServers, request: &HostRequest) -> Answer {
    let method = request
        .get("message")
        .and_then(|message| message.get("method"));
    let name = request.text("server_name").unwrap_or_default();
    let has_listed = servers
        .get(&name)
        .is_some_and(|server| server.is_in_process() && server.tools().is_some());
    if has_listed && method.is_some_and(|method| method.is("notifications/tools/list_changed")) {
        servers.set_state(&name, State::Greeted);
    }
    Answer::done()
}

pub(super) fn override_mode(conversation: &mut Conversation, request: &HostRequest) -> Answer {
    let name = request.text("serverName").unwrap_or_default();
    let modes = &mut conversation.settings.modes_of_servers;
    match request.text("mode") {
        Some(mode) if mode == "default" || mode == "auto" => modes.insert(name.clone(), mode),
        Some(mode) => {
            return Answer::error(format!(
                "set_mcp_permission_mode_override: a server cannot have the mode {mode}"
            ));
        }
        None => modes.remove(&name),
    };
    if conversation.servers.get(&name).is_some() {
        return Answer::done();
    }
    let warning = format!(
        "MCP server '{name}' is not yet known; override stored but will not apply until a server \
         with that exact name connects."
    );
    Answer::returning(json!({ "warning": warning }))
}

pub(super) fn clear_auth(servers: &McpServers, request: &HostRequest) -> Answer {
    match named_server(servers, request) {
        Ok(server) if server.config.config["url"].is_string() => Answer::returning(json!({})),
        Ok(server) => {
            let kind = server.config.config["type"].as_str().unwrap_or("undefined");
            Answer::error(format!("Cannot clear auth for server type \"{kind}\""))
        }
        Err(error) => error,
    }
}

pub(super) fn finish_oauth(request: &HostRequest) -> Answer {
    let name = request.text("serverName").unwrap_or_default();
    Answer::error(format!("No active OAuth flow for server: {name}"))
}

pub(super) fn enable_channel(servers: &McpServers, request: &HostRequest) -> Answer {
    let name = request.text("serverName").unwrap_or_default();
    if !servers.get(&name).is_some_and(Server::is_connected) {
        return Answer::error(format!("server {name} is not connected"));
    }
    Answer::error(format!(
        "server {name} is not plugin-sourced; channel_enable requires a marketplace plugin"
    ))
}
