//! One MCP server of a call, and what is known of it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::protocol::args::McpServer;

/// The tool that is listed for a server which nobody has asked for its tools.
pub const PLACEHOLDER_TOOL: &str = "placeholder";

/// A tool's hints in MCP, and in the answer to `mcp_status`.
const HINTS: [(&str, &str); 3] = [
    ("readOnlyHint", "readOnly"),
    ("destructiveHint", "destructive"),
    ("openWorldHint", "openWorld"),
];

pub struct Server {
    pub config: McpServer,
    pub origin: Origin,
    pub state: State,
    /// Its result for `initialize`. It is null until the server has been reached.
    pub greeting: Value,
    /// How many tool calls it has been sent.
    pub(super) calls: u64,
}

/// What configured a server. The CLI lists servers in this order, and a later one hides an earlier.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The plugin in this folder.
    Plugin(PathBuf),
    User,
    Project,
    Local,
    /// `--mcp-config`, or the host's `initialize`.
    Launch,
    /// `mcp_set_servers`.
    Request,
}

/// How far the connection to a server has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// Nothing has been sent to it.
    Configured,
    /// An in-process server owes a reply in its handshake.
    Awaited,
    /// An in-process server has answered `initialize`.
    Greeted,
    /// It has listed these tools, each in MCP's form.
    Listed(Vec<Value>),
    /// It could not be reached, for this reason.
    Failed(String),
    /// The host has switched it off.
    Disabled,
}

impl State {
    /// The state of a server that gave this result to `tools/list`.
    pub fn listed(result: &Value) -> Self {
        State::Listed(result["tools"].as_array().cloned().unwrap_or_default())
    }
}

impl Server {
    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// Whether it runs in the host's process, and is reached by control requests.
    pub fn is_in_process(&self) -> bool {
        self.config.transport() == "sdk"
    }

    /// Where `init` says that it came from.
    pub fn source(&self) -> &'static str {
        match self.origin {
            _ if self.is_in_process() => "sdk",
            Origin::Plugin(_) => "plugin",
            _ => self.scope(),
        }
    }

    fn scope(&self) -> &'static str {
        match self.origin {
            Origin::User => "user",
            Origin::Project => "project",
            Origin::Local => "local",
            Origin::Plugin(_) | Origin::Launch | Origin::Request => "dynamic",
        }
    }

    pub fn status(&self) -> &'static str {
        match self.state {
            State::Awaited => "pending",
            State::Failed(_) => "failed",
            State::Disabled => "disabled",
            State::Configured | State::Greeted | State::Listed(_) => "connected",
        }
    }

    /// A server that the fake does not connect to counts as connected.
    pub fn is_connected(&self) -> bool {
        matches!(
            self.state,
            State::Configured | State::Greeted | State::Listed(_)
        )
    }

    pub fn has_resources(&self) -> bool {
        self.is_connected() && self.greeting["capabilities"]["resources"].is_object()
    }

    /// The names of its tools, if it has listed them.
    pub fn tools(&self) -> Option<Vec<&str>> {
        let State::Listed(tools) = &self.state else {
            return None;
        };
        Some(
            tools
                .iter()
                .filter_map(|tool| tool["name"].as_str())
                .collect(),
        )
    }

    /// Its entry in the answer to `mcp_status`.
    pub(super) fn described(&self) -> Value {
        let mut entry = json!({
            "name": self.name(),
            "status": self.status(),
            "transport": self.config.transport(),
            "scope": self.scope(),
            "source": self.source(),
        });
        let config = &self.config.config;
        if self.config.transport() == "stdio" {
            let args = config.get("args").cloned().unwrap_or(json!([]));
            entry["config"] = json!({"type": "stdio", "command": config["command"], "args": args});
        } else if let Some(address) = config["url"].as_str() {
            entry["config"] = config.clone();
            if let Ok(url) = url::Url::parse(address)
                && self.origin == Origin::Project
            {
                entry["urlHost"] = url[url::Position::BeforeHost..url::Position::AfterPort].into();
            }
        }
        if let Origin::Plugin(folder) = &self.origin {
            entry["pluginDir"] = folder.to_string_lossy().into();
        }
        match &self.state {
            State::Awaited | State::Disabled => {}
            State::Failed(error) => entry["error"] = error.as_str().into(),
            State::Configured | State::Greeted => {
                entry["serverInfo"] = json!({"name": self.name(), "version": "0"});
                entry["tools"] = json!([{"name": PLACEHOLDER_TOOL, "annotations": {}}]);
            }
            State::Listed(tools) => {
                entry["serverInfo"] = self.greeting["serverInfo"].clone();
                entry["tools"] = tools.iter().map(described_tool).collect();
            }
        }
        entry
    }
}

fn described_tool(tool: &Value) -> Value {
    let hints = HINTS
        .into_iter()
        .filter(|(hint, _)| tool["annotations"][hint] == true);
    let annotations: Value = hints.map(|(_, name)| (name, true)).collect();
    json!({"name": tool["name"], "annotations": annotations})
}
