//! `--live-mcp`: makes the recorded tool calls against the servers of the live call.

use std::borrow::Cow;
use std::collections::HashMap;

use super::connection::{Connection, Phase};
use crate::decode::{Block, Event, Json, Kind};
use crate::replay::effects::mcp::{Identity, Servers};
use crate::replay::failure::{Difference, Failure, HostFailure};
use crate::replay::flow::Flow;
use crate::replay::front::mcp::State;
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::store::tape::StepKind;
use crate::util::splice::Splice;

pub(super) struct LiveMcp {
    servers: Servers,
    /// The calls whose results are still to come, by id.
    pending: HashMap<String, PendingCall>,
}

struct PendingCall {
    tool: String,
    input: String,
}

impl LiveMcp {
    pub fn connect(connection: &mut Connection<'_>) -> Flow<Self> {
        Ok(LiveMcp {
            servers: connect(connection, |_| true)?,
            pending: HashMap::new(),
        })
    }

    /// Sees each event before it is printed, and puts live results in the place of recorded ones.
    pub fn pass<'l>(
        &mut self,
        connection: &mut Connection<'_>,
        kind: StepKind,
        line: &'l str,
    ) -> Flow<Cow<'l, str>> {
        match kind {
            StepKind::User => return self.with_live_results(connection, line).map(Into::into),
            StepKind::Assistant => self.note_calls(line),
            StepKind::Init => {
                let has_servers = self.servers.tools().next().is_some();
                if has_servers && connection.output.printer.format().prints(line) {
                    connection.journal.note(JournalEvent::Used(Used::McpStatus));
                }
            }
            _ => {}
        }
        Ok(line.into())
    }

    /// A call is made only when its result is due, as the host may deny it before then.
    fn note_calls(&mut self, line: &str) {
        let Some(Event {
            kind: Kind::Assistant(message),
            ..
        }) = Event::parse(line)
        else {
            return;
        };
        for block in message.blocks {
            if let Block::ToolUse { id, name, input } = block
                && name.starts_with("mcp__")
            {
                let input = input.map_or("{}", Json::raw).into();
                self.pending.insert(
                    id.into(),
                    PendingCall {
                        tool: name.into(),
                        input,
                    },
                );
            }
        }
    }

    fn with_live_results(&mut self, connection: &mut Connection<'_>, line: &str) -> Flow<String> {
        let mut splice = Splice::new(line);
        for block in splice.find("message.content.*") {
            let Some(call) = block
                .text_at("tool_use_id")
                .and_then(|id| self.pending.remove(&*id))
            else {
                continue;
            };
            // A call that failed in the recording may have been denied, and so never made.
            if block.get("is_error").and_then(Json::boolean) == Some(true) {
                continue;
            }
            let Some(content) = self.call(connection, call)? else {
                continue;
            };
            if let Some(recorded) = block.get("content") {
                splice.put(recorded, &*content);
            }
            splice.replace("tool_use_result", &content);
        }
        Ok(splice.finish())
    }

    /// The content of the result, or `None` if no live server has the tool.
    fn call(&self, connection: &mut Connection<'_>, call: PendingCall) -> Flow<Option<String>> {
        let context = connection.context;
        let Some(tool) = self.servers.find(&call.tool) else {
            connection
                .journal
                .note(JournalEvent::McpCallNotMade(call.tool));
            return Ok(None);
        };
        connection.output.flush();
        connection.journal.note(JournalEvent::McpCall(format!(
            "{}/{}",
            tool.server, tool.name
        )));
        connection.journal.note(JournalEvent::Used(Used::McpCall));
        let result = self.servers.call(&tool, &call.input, context.patience(0));
        let result = result.map_err(|error| HostFailure::McpServer(format!("{error:#}")))?;
        if result.is_error && !context.options().ignores_replies() {
            let live = format!("an error: {}", result.content);
            let difference = Difference {
                what: format!("the result of {}", call.tool),
                ..Difference::in_field("replies", Some("a success"), Some(&live))
            };
            let run = match &connection.phase {
                Phase::InTurn { run, .. } => run.clone(),
                _ => String::new(),
            };
            return Err(HostFailure::Strayed { run, difference }.into());
        }
        Ok(Some(result.content))
    }
}

/// Connects to the call's stdio and HTTP servers that are wanted, given by name.
///
/// The session must have its id, which a stdio server is told.
pub(super) fn connect(
    connection: &mut Connection<'_>,
    is_wanted: impl Fn(&str) -> bool,
) -> Flow<Servers> {
    let context = connection.context;
    let conversation = &mut connection.conversation;
    let identity = Identity {
        version: context.manifest.version.clone(),
        session_id: conversation.session.id().into(),
        cwd: context.cwd.clone(),
        more_folders: context.args.values("--add-dir").map(Into::into).collect(),
    };
    let outside = conversation
        .servers
        .iter()
        .filter(|(name, server)| !server.is_in_process() && is_wanted(name));
    let servers = Servers::connect(
        outside.map(|(_, server)| &server.config),
        &context.env,
        &identity,
    )
    .map_err(Failure::machine("connect to MCP servers"))?;
    for (name, tools) in servers.tools() {
        let state = tools.map_or(State::Failed, |tools| State::Listed(tools.into()));
        conversation.servers.set_state(name, state);
    }
    Ok(servers)
}
