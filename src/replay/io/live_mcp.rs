//! `--live-mcp`: makes the recorded tool calls against the servers of the live call.
//!
//! Only the live call says what is started or dialled. A cassette never does.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::mcp_client::McpClient;
use super::{Fake, Flow};
use crate::decode::{Block, Event, Json, Kind};
use crate::protocol::args::{McpServer, tool_name, tool_prefix};
use crate::replay::journal::{JournalEvent, Used};
use crate::util::splice::Splice;

/// As long as the real CLI gives a server to start.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

type Client = RunningService<RoleClient, McpClient>;

pub(super) struct Servers {
    runtime: Runtime,
    /// Each server's connection and tools, or why there is none.
    connections: BTreeMap<String, Result<(Client, Vec<String>)>>,
    /// The tool and input of each call whose result is still to come, by id.
    calls: HashMap<String, (String, String)>,
}

impl Servers {
    pub fn tools(&self, server: &str) -> Option<Vec<String>> {
        Some(self.connections.get(server)?.as_ref().ok()?.1.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    pub fn failed(&self, server: &str) -> bool {
        self.connections.get(server).is_some_and(Result::is_err)
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for (client, _) in std::mem::take(&mut self.connections)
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
    identity: McpClient,
) -> Result<(Client, Vec<String>)> {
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
        other => bail!("--live-mcp speaks stdio and http, not {other}"),
    };
    let tools = client
        .list_all_tools()
        .await?
        .into_iter()
        .map(|tool| tool.name.into())
        .collect();
    Ok((client, tools))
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

impl Fake<'_> {
    /// Args this once the session has its id, which a stdio server is told.
    pub(super) fn connect_live_servers(&mut self) -> Flow {
        if !self.plan.play.live_mcp || self.live_mcp.is_some() {
            return Ok(());
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let identity = McpClient {
            version: self.plan.version.clone(),
            session_id: self.session.id(None).into(),
            cwd: self.cwd.clone(),
            more_folders: self.call.values("--add-dir").map(Into::into).collect(),
        };
        let mut connections = BTreeMap::new();
        for server in self
            .configured_servers()
            .into_iter()
            .filter(|server| server.transport() != "sdk")
        {
            let connection = runtime.block_on(async {
                timeout(CONNECT_LIMIT, connect(&server, &self.env, identity.clone())).await?
            });
            connections.insert(server.name, connection);
        }
        self.live_mcp = Some(Servers {
            runtime,
            connections,
            calls: HashMap::new(),
        });
        Ok(())
    }

    /// Notes the MCP calls in an assistant's line. They are made when their results are due.
    pub(super) fn note_tool_calls(&mut self, line: &str) {
        let Some((
            servers,
            Event {
                kind: Kind::Assistant(message),
                ..
            },
        )) = self
            .live_mcp
            .as_mut()
            .and_then(|servers| Some((servers, Event::parse(line)?)))
        else {
            return;
        };
        for block in message.blocks {
            if let Block::ToolUse { id, name, input } = block {
                servers.calls.insert(
                    id.into(),
                    (name.into(), input.map_or("{}", Json::raw).into()),
                );
            }
        }
    }

    /// Makes the calls whose recorded results are in this line, and puts their live results there.
    pub(super) fn with_live_tool_results(&mut self, line: &str) -> Flow<Option<String>> {
        let patience = self.patience(0);
        let Some(servers) = &mut self.live_mcp else {
            return Ok(None);
        };
        let mut splice = Splice::new(line);
        for block in splice.find("message.content.*") {
            let Some((name, input)) = block
                .text_at("tool_use_id")
                .and_then(|id| servers.calls.remove(&*id))
            else {
                continue;
            };
            let owner = servers.connections.iter().find_map(|(server, connection)| {
                Some((server, name.strip_prefix(&tool_prefix(server))?, connection))
            });
            // A call that failed in the recording may have been denied, and so never made.
            let succeeded = block.get("is_error").and_then(Json::boolean) != Some(true);
            if !succeeded || !name.starts_with("mcp__") {
                continue;
            }
            let Some((server, shown, connection)) = owner else {
                self.journal.note(JournalEvent::McpCallNotMade(name));
                continue;
            };
            let (client, tools) = connection
                .as_ref()
                .map_err(|error| anyhow!("cannot connect to the MCP server {server}: {error:#}"))?;
            // The model sees `files.list` as `files_list`, and the server knows only its own name.
            let listed = tools.iter().find(|tool| tool_name(server, tool) == name);
            let tool = listed.map_or(shown, String::as_str);
            self.printer.flush();
            self.journal
                .note(JournalEvent::McpCall(format!("{server}/{tool}")));
            self.journal.note(JournalEvent::Used(Used::McpCall));
            let request = CallToolRequestParams::new(tool.to_owned())
                .with_arguments(serde_json::from_str(&input).unwrap_or_default());
            let called = servers.runtime.block_on(async {
                anyhow::Ok(timeout(patience, client.call_tool(request)).await??)
            });
            let result = called
                .with_context(|| format!("the call of {tool} on the MCP server {server} failed"))?;
            let content = serde_json::to_string(&result.content).map_err(anyhow::Error::from)?;
            if result.is_error == Some(true) && !self.plan.play.ignores("replies") {
                return Err(self.differs(
                    &format!("the result of {name}"),
                    "replies",
                    "a success",
                    &format!("an error: {content}"),
                ));
            }
            block
                .get("content")
                .map(|recorded| splice.put(recorded, &*content));
            splice.replace("tool_use_result", &content);
        }
        Ok(Some(splice.finish()))
    }
}
