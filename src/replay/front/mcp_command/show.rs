//! What `mcp list` and `mcp get` print.

use std::path::Path;

use serde::Serialize;

use super::{remove_command, shown_value};
use crate::protocol::messages::to_line;
use crate::replay::front::mcp::{Approval, Scope, StoredServer, in_effect};

/// A server, and why the connection to it failed, if one was tried and did.
pub struct Checked<'a> {
    pub server: &'a StoredServer,
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    name: &'a str,
    r#type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    display_url: Option<&'a str>,
    state: &'a str,
}

impl Checked<'_> {
    /// Its state in `mcp list --json`, and in words.
    fn state(&self) -> (&'static str, &'static str) {
        match self.server.approval {
            Approval::Approved if self.error.is_some() => ("failed", "✘ Failed to connect"),
            Approval::Approved => ("connected", "✔ Connected"),
            Approval::FolderNotTrusted => (
                "not-checked",
                "- Not checked (folder not trusted; run `claude` here)",
            ),
            Approval::Pending => (
                "pending-approval",
                "⏸ Pending approval (run `claude` here and approve when asked)",
            ),
            Approval::Rejected => (
                "rejected",
                "✘ Rejected (see disabledMcpjsonServers in settings)",
            ),
            Approval::Disabled => (
                "disabled",
                "⊘ Disabled for this project (re-enable via /mcp)",
            ),
        }
    }

    pub fn json_line(&self) -> String {
        let server = self.server;
        to_line(&Row {
            name: &server.name,
            r#type: &server.transport(),
            display_url: server.text("url").as_deref(),
            state: self.state().0,
        })
    }

    fn line(&self) -> String {
        let server = self.server;
        let mut line = format!("{}: {}", server.name, server.endpoint());
        if !server.is_stdio() {
            line += &format!(" ({})", server.transport().to_uppercase());
        }
        line += &format!(" - {}", self.state().1);
        if let Some(error) = &self.error {
            line += &format!(" — {error}");
        }
        line + "\n"
    }

    /// The output of `mcp get`.
    pub fn details(&self) -> String {
        let server = self.server;
        let mut lines = vec![
            format!("Scope: {}", server.scope.description()),
            format!("Status: {}", self.state().1),
        ];
        lines.extend(self.error.iter().map(|error| format!("Issue: {error}")));
        lines.push(format!("Type: {}", server.transport()));
        if server.is_stdio() {
            lines.push(format!(
                "Command: {}",
                server.text("command").unwrap_or_default()
            ));
            if !server.arguments().is_empty() {
                lines.push(format!("Args: {}", server.arguments().join(" ")));
            }
            lines.extend(pair_lines(server, "env", "Environment:", "="));
        } else {
            lines.push(format!("URL: {}", server.endpoint()));
            lines.extend(pair_lines(server, "headers", "Headers:", ": "));
            lines.extend(oauth_line(server));
        }
        format!(
            "{}:\n  {}\n\nTo remove this server, run: {}\n",
            server.name,
            lines.join("\n  "),
            remove_command(&server.name, server.scope)
        )
    }
}

fn pair_lines(server: &StoredServer, key: &str, heading: &str, separator: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, value) in server.pairs(key) {
        lines.push(format!("  {name}{separator}{}", shown_value(&name, &value)));
    }
    if !lines.is_empty() {
        lines.insert(0, heading.into());
    }
    lines
}

fn oauth_line(server: &StoredServer) -> Option<String> {
    let mut parts = Vec::new();
    if server.field("oauth.clientId").is_some() {
        parts.push("client_id configured".into());
    }
    if let Some(port) = server.field("oauth.callbackPort") {
        parts.push(format!("callback_port {}", port.raw()));
    }
    (!parts.is_empty()).then(|| format!("OAuth: {}", parts.join(", ")))
}

/// The start of `mcp list`.
pub fn list(servers: &[Checked<'_>]) -> String {
    if servers.is_empty() {
        return "No MCP servers configured. Use `claude mcp add` to add a server.\n".into();
    }
    let lines: String = servers.iter().map(Checked::line).collect();
    format!("Checking MCP server health…\n\n{lines}")
}

/// The end of `mcp list`: a `.mcp.json` that is `broken`, and the names that scopes disagree on.
pub fn diagnostics(servers: &[StoredServer], broken: Option<(&Path, serde_json::Error)>) -> String {
    let mark = if broken.is_some() { '✘' } else { '⚠' };
    let mut sections = String::new();
    if let Some((path, error)) = broken {
        sections += &format!(
            "\n[Has errors] {}\nLocation: {}\n └ [Error] MCP config is not a valid JSON (line {}, column {})\n",
            Scope::Project.description(),
            path.display(),
            error.line(),
            error.column()
        );
    }
    let conflicts = conflicts(servers);
    if !conflicts.is_empty() {
        sections += &format!("\n[Conflicting scopes]\n{conflicts}");
    }
    if sections.is_empty() {
        return sections;
    }
    format!(
        "\nMCP config diagnostics {mark}\n\n\
         For help configuring MCP servers, see: https://code.claude.com/docs/en/mcp\n{sections}\n"
    )
}

fn conflicts(servers: &[StoredServer]) -> String {
    let mut text = String::new();
    for shown in in_effect(servers) {
        let name = &shown.name;
        let namesakes = Vec::from_iter(servers.iter().filter(|server| server.name == *name));
        let differs =
            |it: &&StoredServer| it.scope != shown.scope && it.endpoint() != shown.endpoint();
        if !namesakes.iter().any(differs) {
            continue;
        }
        let endpoints = namesakes
            .iter()
            .map(|it| format!("{} ({})", it.scope, it.endpoint()));
        let commands = namesakes
            .iter()
            .map(|it| format!("`{}`", remove_command(name, it.scope)));
        text += &format!(
            "├ Server \"{name}\" is defined in multiple scopes with different endpoints: {}. \
             OAuth tokens are stored per endpoint, so authenticating in one context will not carry over.\n\
             └ Keep the correct endpoint and remove the others: {}\n",
            Vec::from_iter(endpoints).join(", "),
            Vec::from_iter(commands).join(" or ")
        );
    }
    text
}
