//! Connections to the MCP servers that a call names, over stdio or HTTP.

mod identity;

use std::collections::BTreeMap;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
pub use identity::Identity;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::protocol::args::{McpServer, tool_name, tool_prefix};

/// As long as the real CLI gives a server to start.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// The servers are stopped when this is dropped.
pub struct Servers {
    runtime: Runtime,
    /// Each server's connection, or why there is none.
    connections: BTreeMap<String, Result<Connected>>,
}

struct Connected {
    client: RunningService<RoleClient, Identity>,
    tools: Vec<String>,
}

/// A tool as its server knows it.
pub struct Tool {
    pub server: String,
    pub name: String,
}

/// What a tool returned.
pub struct ToolResult {
    /// A JSON list of blocks.
    pub content: String,
    pub is_error: bool,
}

impl Servers {
    /// A server that cannot be reached is no error here. It fails when it is called.
    pub fn connect<'a>(
        servers: impl Iterator<Item = &'a McpServer>,
        env: &BTreeMap<String, String>,
        identity: &Identity,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let mut connections = BTreeMap::new();
        for server in servers {
            let connecting = connect(server, env, identity.clone());
            let connection = runtime.block_on(async { timeout(CONNECT_LIMIT, connecting).await? });
            connections.insert(server.name.clone(), connection);
        }
        Ok(Servers {
            runtime,
            connections,
        })
    }

    /// Each server's name, and its tools unless it failed.
    pub fn tools(&self) -> impl Iterator<Item = (&str, Option<&[String]>)> {
        self.connections.iter().map(|(name, connection)| {
            let tools = connection.as_ref().ok().map(|own| own.tools.as_slice());
            (name.as_str(), tools)
        })
    }

    /// Whether a connection to this server was tried.
    pub fn has(&self, server: &str) -> bool {
        self.connections.contains_key(server)
    }

    /// The tool that the model knows by this name, such as `mcp__files__files_list`.
    pub fn find(&self, full_name: &str) -> Option<Tool> {
        self.tools().find_map(|(server, tools)| {
            let shown = full_name.strip_prefix(&tool_prefix(server))?;
            // The model sees `files.list` as `files_list`, and the server knows only its own name.
            let mut listed = tools.into_iter().flatten();
            let own_name = listed.find(|tool| tool_name(server, tool) == full_name);
            Some(Tool {
                server: server.into(),
                name: own_name.map_or(shown, String::as_str).into(),
            })
        })
    }

    /// `input` is a JSON object. An error of the protocol is an error here.
    pub fn call(&self, tool: &Tool, input: &str, limit: Duration) -> Result<ToolResult> {
        let Tool { server, name } = tool;
        let arguments: Value = serde_json::from_str(input).unwrap_or_default();
        let response =
            self.respond(server, json!({"name": name, "arguments": arguments}), limit)?;
        if let Some(message) = response["error"]["message"].as_str() {
            bail!("the call of {name} on the MCP server {server} failed: {message}");
        }
        Ok(ToolResult {
            content: response["result"]["content"].to_string(),
            is_error: response["result"]["isError"] == true,
        })
    }

    /// Sends `tools/call` with these parameters, and returns the JSON-RPC response.
    pub fn respond(&self, server: &str, params: Value, limit: Duration) -> Result<Value> {
        let connected = self.connections[server]
            .as_ref()
            .map_err(|error| anyhow!("cannot connect to the MCP server {server}: {error:#}"))?;
        let request: CallToolRequestParams = serde_json::from_value(params)?;
        let failed = format!(
            "the call of {} on the MCP server {server} failed",
            request.name
        );
        let call = async { timeout(limit, connected.client.call_tool(request)).await };
        match self.runtime.block_on(call).context(failed.clone())? {
            Ok(result) => Ok(json!({ "result": result })),
            Err(ServiceError::McpError(error)) => Ok(json!({ "error": error })),
            Err(error) => Err(error).context(failed),
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for Connected { client, .. } in std::mem::take(&mut self.connections)
            .into_values()
            .flatten()
        {
            let _ = self
                .runtime
                .block_on(async { timeout(Duration::from_secs(5), client.cancel()).await });
        }
    }
}

async fn connect(
    server: &McpServer,
    env: &BTreeMap<String, String>,
    identity: Identity,
) -> Result<Connected> {
    let text = |value: &Value| expand(value.as_str().unwrap_or_default(), env);
    let pairs = |key: &str| {
        server.config[key]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.clone(), text(value)))
    };
    let client = match server.transport() {
        "stdio" => {
            let mut command = tokio::process::Command::new(text(&server.config["command"]));
            identity.set_variables(command.as_std_mut());
            command
                .args(
                    server.config["args"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(text),
                )
                .envs(pairs("env"));
            crate::sys::die_with_parent(command.as_std_mut());
            identity
                .serve(
                    TokioChildProcess::builder(command)
                        .stderr(Stdio::null())
                        .spawn()?
                        .0,
                )
                .await?
        }
        "http" => {
            let header =
                |(name, value): (String, String)| Ok((name.try_into()?, value.try_into()?));
            let headers = pairs("headers").map(header).collect::<Result<_>>()?;
            let config = StreamableHttpClientTransportConfig::with_uri(text(&server.config["url"]))
                .custom_headers(headers);
            identity
                .serve(StreamableHttpClientTransport::from_config(config))
                .await?
        }
        other => bail!("the fake speaks stdio and http, not {other}"),
    };
    let tools = client
        .list_all_tools()
        .await?
        .into_iter()
        .map(|tool| tool.name.into())
        .collect();
    Ok(Connected { client, tools })
}

/// Fills in `${NAME}` and `${NAME:-default}`, as the CLI does in a server's configuration.
fn expand(text: &str, env: &BTreeMap<String, String>) -> String {
    let mut parts = text.split("${");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |expanded, part| {
        let filled = part.split_once('}').and_then(|(reference, rest)| {
            let (name, default) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, default)| (name, Some(default)));
            Some(format!(
                "{}{rest}",
                env.get(name).map(String::as_str).or(default)?
            ))
        });
        expanded + &filled.unwrap_or_else(|| format!("${{{part}"))
    })
}
