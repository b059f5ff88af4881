//! Works out from a run what its host did.

use std::collections::BTreeMap;

use crate::cassette::{Frame, Run, Stream};
use crate::decode::{Event, Json, Kind, Outcome};
use crate::fault::Selector;
use crate::protocol::args;
use crate::protocol::args::{Args, Flags, Request, tool_prefix};
use crate::real::mock_api::{McpTools, mcp_server};
use crate::real::scripted_host::HostStep;
use crate::util::splice::Splice;

pub(super) fn call_of(run: &Run) -> anyhow::Result<Option<Args>> {
    Ok(
        match args::parse(&Flags::pinned().and_elsewhere(), &run.start.argv)? {
            Request::Turns(call) => Some(call),
            _ => None,
        },
    )
}

/// The session that must exist for this run to go as it did.
pub(super) fn earlier_session(run: &Run, outcome: Option<Outcome>) -> Option<String> {
    let flag = match outcome {
        Some(Outcome::SessionInUse) => "--session-id",
        Some(Outcome::SessionNotFound) => return None,
        _ => "--resume",
    };
    call_of(run).ok()??.value(flag).map(Into::into)
}

/// The recorded input, each piece behind what caused it.
pub(super) fn moves(run: &Run, fill: &dyn Fn(&str) -> String) -> Vec<HostStep> {
    let streams = call_of(run)
        .ok()
        .flatten()
        .is_some_and(|call| call.streams_input());
    let mut moves = Vec::new();
    // The CLI's requests in order, and how many results, answers and deltas it has sent.
    let (mut requests, mut results, mut answers, mut deltas) = (Vec::new(), 0, 0, 0);
    let nth = |event: &str, count: usize| {
        Selector::parse(&format!("{event}#{count}")).map(HostStep::Await)
    };
    for (_, frame) in &run.frames {
        let line = if let Frame::Data(_, bytes) = frame {
            String::from_utf8_lossy(bytes)
        } else {
            "".into()
        };
        let kind = Event::parse(line.trim_end()).map(|event| event.kind);
        if let Frame::Data(Stream::Stdout, _) = frame {
            match kind {
                Some(Kind::ControlRequest { id, .. }) => requests.push(id.into_owned()),
                Some(Kind::ControlResponse(_)) => answers += 1,
                Some(Kind::Result(_)) => results += 1,
                Some(Kind::Stream(stream)) if stream.delta.is_some() => deltas += 1,
                _ => {}
            }
            continue;
        }
        if matches!(
            frame,
            Frame::Data(Stream::Stderr, _) | Frame::Exit(_) | Frame::Start(_)
        ) {
            continue;
        }
        if streams && !matches!(kind, Some(Kind::ControlResponse(_))) {
            moves.extend(
                [nth("result", results), nth("control_response", answers)]
                    .into_iter()
                    .flatten(),
            );
        }
        let interrupts = matches!(frame, Frame::Signal(_))
            || matches!(&kind, Some(Kind::ControlRequest { request, .. }) if request.and_then(|r| r.text_at("subtype")).is_some_and(|subtype| subtype == "interrupt"));
        if interrupts {
            moves.extend(nth("control_request", requests.len()));
            moves.extend(nth("stream_event/content_block_delta", deltas));
        }
        match (frame, kind) {
            (Frame::Signal(name), _) => {
                moves.extend(crate::sys::Signal::from_name(name).map(HostStep::Signal))
            }
            (Frame::Eof, _) => moves.push(HostStep::Close),
            (_, Some(Kind::ControlResponse(Some(response)))) if streams => {
                let position = requests
                    .iter()
                    .position(|id| response.get("request_id").is_some_and(|own| own.is(id)));
                moves.extend(position.map(|position| HostStep::Answer(position + 1, fill(&line))));
            }
            _ => moves.push(HostStep::Write(fill(&line))),
        }
    }
    if !moves.contains(&HostStep::Close) {
        moves.push(HostStep::Hold);
    }
    moves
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

/// Points each MCP server in an argument or an `initialize` line at the stand-in, so that no
/// recorded command is started and no recorded address is dialled. `urls` has the working ones.
pub(super) fn with_stand_in_servers(text: &str, urls: &BTreeMap<String, String>) -> String {
    const NOBODY_LISTENS: &str = "http://127.0.0.1:9/mcp";
    let (flag, json) = text.split_at(
        text.strip_prefix("--mcp-config=")
            .map_or(0, |json| text.len() - json.len()),
    );
    let mut splice = Splice::new(json);
    for (name, config) in ["mcpServers", "request.mcpServers"]
        .into_iter()
        .flat_map(|path| splice.find(path))
        .flat_map(Json::entries)
        .collect::<Vec<_>>()
    {
        if !config.get("type").is_some_and(|kind| kind.is("sdk")) {
            splice.put(
                config,
                mcp_server(urls.get(&*name).map_or(NOBODY_LISTENS, String::as_str)).to_string(),
            );
        }
    }
    format!("{flag}{}", splice.finish())
}
