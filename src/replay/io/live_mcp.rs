//! `--live-mcp`: makes the recorded tool calls against the servers of the live call.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::connection::{Connection, Phase};
use crate::decode::{Block, Event, Json, Kind};
use crate::replay::failure::{Difference, HostFailure};
use crate::replay::flow::Flow;
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::store::tape::StepKind;
use crate::util::splice::Splice;

#[derive(Default)]
pub(super) struct LiveMcp {
    /// The calls whose results are still to come, by id.
    pending: HashMap<String, PendingCall>,
}

struct PendingCall {
    tool: String,
    input: String,
}

impl LiveMcp {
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
                let has_servers = connection.has_outside_servers();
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
            let Some(content) = call.make(connection)? else {
                continue;
            };
            if let Some(recorded) = block.get("content") {
                splice.put(recorded, &*content);
            }
            splice.replace("tool_use_result", &content);
        }
        Ok(splice.finish())
    }
}

impl PendingCall {
    /// The content of the result, or `None` if no live server has the tool.
    fn make(self, connection: &mut Connection<'_>) -> Flow<Option<String>> {
        let found = connection.conversation.servers.find_tool(&self.tool);
        let Some((server, name)) = found.filter(|(server, _)| !server.is_in_process()) else {
            connection
                .journal
                .note(JournalEvent::McpCallNotMade(self.tool));
            return Ok(None);
        };
        let server = server.name().to_owned();
        let name = name.to_owned();
        let arguments: Value = self.input.parse().unwrap_or_default();
        connection.journal.note(JournalEvent::Used(Used::McpCall));
        let response =
            connection.call_server(&server, json!({"name": name, "arguments": arguments}))?;
        if let Some(error) = response["error"]["message"].as_str() {
            let message = format!("the call of {name} on the MCP server {server} failed: {error}");
            return Err(HostFailure::McpServer(message).into());
        }
        let content = response["result"]["content"].to_string();
        if response["result"]["isError"] == true && !connection.context.options().ignores_replies()
        {
            let live = format!("an error: {content}");
            let difference = Difference {
                what: format!("the result of {}", self.tool),
                ..Difference::in_field("replies", Some("a success"), Some(&live))
            };
            let run = match &connection.phase {
                Phase::InTurn { run, .. } => run.clone(),
                _ => String::new(),
            };
            return Err(HostFailure::Strayed {
                run,
                difference: Box::new(difference),
            }
            .into());
        }
        Ok(Some(content))
    }
}
