//! Works out from a run what its host did.

use std::collections::BTreeMap;

use crate::cassette::{Frame, Run, Stream};
use crate::decode::{Event, Json, Kind, Outcome};
use crate::fault::Selector;
use crate::protocol::args;
use crate::protocol::args::{Args, Flags, Request, UsageError, tool_prefix};
use crate::real::mock_api::{McpTools, mcp_server};
use crate::real::scripted_host::HostStep;
use crate::util::splice::Splice;

/// The run's arguments, or `None` if it runs no turn.
pub(super) fn args_of(run: &Run) -> Result<Option<Args>, UsageError> {
    match args::parse(&Flags::pinned().and_elsewhere(), &run.start.argv)? {
        Request::Turns(args) => Ok(Some(args)),
        _ => Ok(None),
    }
}

/// The session that must exist for this run to go as it did.
pub(super) fn earlier_session(run: &Run, outcome: Option<Outcome>) -> Option<String> {
    let flag = match outcome {
        Some(Outcome::SessionInUse) => "--session-id",
        Some(Outcome::SessionNotFound) => return None,
        _ => "--resume",
    };
    args_of(run).ok()??.value(flag).map(Into::into)
}

/// The steps that send the recorded input again, each after the output that came before it.
/// `fill` adapts a line to the new run.
pub(super) fn steps(run: &Run, fill: &dyn Fn(&str) -> String) -> Vec<HostStep> {
    let mut builder = StepBuilder {
        streams_input: matches!(args_of(run), Ok(Some(args)) if args.streams_input()),
        ..StepBuilder::default()
    };
    for (_, frame) in &run.frames {
        match frame {
            Frame::Data(Stream::Stdout, bytes) => builder.output(&String::from_utf8_lossy(bytes)),
            Frame::Data(Stream::Stdin, bytes) => {
                builder.input(&String::from_utf8_lossy(bytes), fill)
            }
            Frame::Signal(name) => {
                builder.await_answers();
                builder.await_progress();
                builder
                    .steps
                    .extend(crate::sys::Signal::from_name(name).map(HostStep::Signal));
            }
            Frame::Eof => {
                builder.await_answers();
                builder.steps.push(HostStep::Close);
            }
            Frame::Data(Stream::Stderr, _)
            | Frame::Effect(_)
            | Frame::Exit(_)
            | Frame::Start(_) => {}
        }
    }
    if !builder.steps.contains(&HostStep::Close) {
        builder.steps.push(HostStep::Hold);
    }
    builder.steps
}

/// The host's steps so far, and what the CLI had printed by then.
#[derive(Default)]
struct StepBuilder {
    streams_input: bool,
    steps: Vec<HostStep>,
    request_ids: Vec<String>,
    responses: usize,
    results: usize,
    deltas: usize,
}

impl StepBuilder {
    fn output(&mut self, line: &str) {
        match Event::parse(line.trim_end()).map(|event| event.kind) {
            Some(Kind::ControlRequest { id, .. }) => self.request_ids.push(id.into_owned()),
            Some(Kind::ControlResponse(_)) => self.responses += 1,
            Some(Kind::Result(_)) => self.results += 1,
            Some(Kind::Stream(stream)) if stream.delta.is_some() => self.deltas += 1,
            _ => {}
        }
    }

    fn input(&mut self, line: &str, fill: &dyn Fn(&str) -> String) {
        match Event::parse(line.trim_end()).map(|event| event.kind) {
            Some(Kind::ControlResponse(Some(response))) if self.streams_input => {
                let id = response.text_at("request_id");
                let position = self
                    .request_ids
                    .iter()
                    .position(|own| id.as_deref() == Some(own));
                if let Some(position) = position {
                    self.steps.push(HostStep::Answer(position + 1, fill(line)));
                }
                return;
            }
            Some(Kind::ControlResponse(_)) => {}
            Some(Kind::ControlRequest {
                request: Some(request),
                ..
            }) if request.text_at("subtype").as_deref() == Some("interrupt") => {
                self.await_answers();
                self.await_progress();
            }
            _ => self.await_answers(),
        }
        self.steps.push(HostStep::Write(fill(line)));
    }

    /// Waits until the CLI has answered as many prompts and requests as it had in the recording.
    fn await_answers(&mut self) {
        if self.streams_input {
            self.await_nth("result", self.results);
            self.await_nth("control_response", self.responses);
        }
    }

    /// Waits until the turn has come as far as it had when it was interrupted.
    fn await_progress(&mut self) {
        self.await_nth("control_request", self.request_ids.len());
        self.await_nth("stream_event/content_block_delta", self.deltas);
    }

    /// Adds no step if `count` is 0.
    fn await_nth(&mut self, event: &str, count: usize) {
        let selector = Selector::parse(&format!("{event}#{count}"));
        self.steps.extend(selector.map(HostStep::Await));
    }
}

/// The tools of each MCP server that the recording shows as working.
pub(super) fn mcp_servers(run: &Run) -> McpTools {
    let mut servers = McpTools::new();
    for event in run.lines(Stream::Stdout).filter_map(Event::parse) {
        let Kind::Init(init) = event.kind else {
            continue;
        };
        for server in init
            .mcp_servers()
            .into_iter()
            .filter(|server| server.status != "failed")
        {
            let prefix = tool_prefix(&server.name);
            let tools = init
                .tools()
                .iter()
                .filter_map(|tool| tool.strip_prefix(&prefix))
                .map(Into::into)
                .collect();
            servers.insert(server.name.into(), tools);
        }
    }
    servers
}

/// Points each MCP server in an argument or an `initialize` line at the mock API, so that no
/// recorded command is started and no recorded address is dialled. `urls` has the working ones.
pub(super) fn with_mock_servers(text: &str, urls: &BTreeMap<String, String>) -> String {
    const NOBODY_LISTENS: &str = "http://127.0.0.1:9/mcp";
    if let Some(json) = text.strip_prefix("--mcp-config=") {
        return format!("--mcp-config={}", with_mock_servers(json, urls));
    }
    let mut splice = Splice::new(text);
    let lists = [splice.find("mcpServers"), splice.find("request.mcpServers")].concat();
    for (name, config) in lists.into_iter().flat_map(Json::entries) {
        let is_in_process = config.get("type").is_some_and(|kind| kind.is("sdk"));
        if !is_in_process {
            let url = urls.get(&*name).map_or(NOBODY_LISTENS, String::as_str);
            splice.put(config, mcp_server(url).to_string());
        }
    }
    splice.finish()
}
