//! Turns a recorded run into a tape: each frame goes behind its cause.
//!
//! What the fake computes from the live call is left out: the answers to the host's requests, the
//! MCP handshake, and the wait on stdin.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use super::tape::{Answer, End, Label, Step, Turn};
use crate::cassette::{Exit, Frame, Start, Stream};
use crate::decode::{self, Block, Decoder, Ending, Event, Item, Json, Kind, Outcome};
use crate::fake::{SILENT_STDIN_WARNING, totals};
use crate::invocation::{self, Call, Flags, Request, hook_ids, prompt_of};

pub(super) struct Compiler<W> {
    label: Label,
    out: W,
    position: u64,
    call: Call,
    decoder: Decoder,
    stdin_text: Vec<u8>,
    stderr: String,
    initialize: Option<String>,
    /// Prompts that no turn has taken yet.
    prompts: VecDeque<Prompt>,
    /// The host's requests that have no answer yet, by id.
    asked: HashMap<String, String>,
    /// The CLI's requests that the tape will wait for.
    awaited: Vec<String>,
    turn: Turn,
    /// Whether the turn has a prompt, and whether it has had a result.
    prompted: bool,
    answered: bool,
    block_start: Option<u64>,
    totals: Option<String>,
    spoke: bool,
    stdin_closed: bool,
    signalled: bool,
    exit: Option<Exit>,
}

struct Prompt {
    text: String,
    uuid: Option<String>,
    ms: u64,
    /// Whether it came while a turn ran. The CLI merges such prompts into one turn.
    queued: bool,
}

impl<W: Write> Compiler<W> {
    pub fn new(mut label: Label, start: &Start, flags: &Flags<'_>, out: W) -> Self {
        let call = match invocation::parse(flags, &start.argv) {
            Ok(Request::Turns(call)) => call,
            _ => {
                label.aside = (!label.any_call).then(|| start.argv.clone());
                Call::default()
            }
        };
        label.format = call.format();
        label.resumes = call.resumes().map(str::to_owned);
        label.session_id = call
            .value("--session-id")
            .or(call.value("--resume"))
            .filter(|id| crate::uuid::is_uuid(id))
            .map(str::to_owned);
        Compiler {
            label,
            out,
            position: 0,
            call,
            decoder: Decoder::new(decode::Options::default()),
            stdin_text: Vec::new(),
            stderr: String::new(),
            initialize: None,
            prompts: VecDeque::new(),
            asked: HashMap::new(),
            awaited: Vec::new(),
            turn: Turn::default(),
            prompted: false,
            answered: false,
            block_start: None,
            totals: None,
            spoke: false,
            stdin_closed: false,
            signalled: false,
            exit: None,
        }
    }

    pub fn push(&mut self, ms: u64, frame: Frame) -> io::Result<()> {
        match frame {
            Frame::Data(Stream::Stdin, bytes) if self.call.streams_input() => {
                return self.host_line(ms, &bytes);
            }
            Frame::Data(Stream::Stdin, bytes) => self.stdin_text.extend(bytes),
            Frame::Data(Stream::Stdout, bytes) => return self.cli_line(ms, &bytes),
            Frame::Data(Stream::Stderr, bytes) if !self.is_front_warning(&bytes) => {
                if self.stderr.len() < 1 << 16 {
                    self.stderr.push_str(&String::from_utf8_lossy(&bytes));
                }
                return self.step(Step::Stderr, ms, &bytes);
            }
            Frame::Eof => self.stdin_closed = true,
            Frame::Signal(name) => {
                // After the result, a signal is only the host cleaning up.
                if !std::mem::replace(&mut self.signalled, true) && !self.answered {
                    return self.step(Step::AwaitSignal, ms, name.as_bytes());
                }
            }
            Frame::Exit(exit) => self.exit = Some(exit),
            Frame::Start(_) | Frame::Data(..) => {}
        }
        Ok(())
    }

    fn is_front_warning(&self, line: &[u8]) -> bool {
        line == SILENT_STDIN_WARNING.as_bytes()
            || self.call.warning().is_some_and(|warning| line == warning.as_bytes())
    }

    fn step(&mut self, step: Step, ms: u64, bytes: &[u8]) -> io::Result<()> {
        self.position += step.write(ms, bytes, &mut self.out)?;
        Ok(())
    }

    fn host_line(&mut self, ms: u64, bytes: &[u8]) -> io::Result<()> {
        let text = String::from_utf8_lossy(bytes);
        let Some((event, line)) = Event::parse(text.trim()).zip(Json::parse(&text)) else {
            return Ok(());
        };
        match event.kind {
            Kind::User(_) => {
                let queued = self.prompted && !self.answered || !self.prompts.is_empty();
                self.prompts.push_back(Prompt {
                    text: prompt_of(line),
                    uuid: line.text_at("uuid").map(Into::into),
                    ms,
                    queued,
                });
            }
            Kind::ControlRequest { id, request: Some(request) } => {
                match request.text_at("subtype").as_deref() {
                    Some("interrupt")
                        if !self.prompts.is_empty() || self.prompted && !self.answered =>
                    {
                        self.open_turn()?;
                        self.turn.interrupts += 1;
                        return self.step(Step::AwaitInterrupt, ms, b"");
                    }
                    subtype => {
                        if subtype == Some("initialize") {
                            self.label.hook_ids = hook_ids(request);
                            self.initialize = Some(request.raw().into());
                        }
                        self.asked.insert(id.into(), request.raw().into());
                    }
                }
            }
            Kind::ControlResponse(Some(response))
                if self.stop_awaiting(&response.text_at("request_id").unwrap_or_default()) =>
            {
                return self.step(Step::AwaitReply, ms, response.raw().as_bytes());
            }
            _ => {}
        }
        Ok(())
    }

    fn stop_awaiting(&mut self, id: &str) -> bool {
        self.awaited.extract_if(.., |awaited| awaited == id).count() > 0
    }

    fn cli_line(&mut self, ms: u64, bytes: &[u8]) -> io::Result<()> {
        let line = simdutf8::basic::from_utf8(bytes)
            .ok()
            .filter(|line| line.ends_with('\n') && self.label.format.is_stream());
        let Some((line, event)) = line.and_then(|line| Some((line, Event::parse(line)?))) else {
            self.spoke = true;
            self.open_turn()?;
            self.judge(bytes);
            return self.step(Step::Raw, ms, bytes);
        };
        let Some(step) = self.classify(&event, line) else { return Ok(()) };
        let json = || Json::parse(line);
        let trails = matches!(step, Step::State | Step::Lifecycle)
            && json()
                .and_then(|json| json.text_at("state"))
                .is_some_and(|state| matches!(&*state, "idle" | "completed"));
        if !trails {
            self.open_turn()?;
        }
        if step == Step::Lifecycle
            && self
                .prompts
                .iter()
                .filter_map(|prompt| prompt.uuid.as_ref())
                .any(|uuid| line.contains(uuid))
        {
            return Ok(());
        }
        let start = self.position;
        self.step(step, ms, bytes)?;
        if event.parent_tool_use_id.is_none() {
            self.note(&event, start);
            if matches!(step, Step::Result | Step::Init) {
                self.judge(bytes);
            }
        }
        Ok(())
    }

    /// The step for an event, or `None` if it stays off the tape.
    fn classify(&mut self, event: &Event<'_>, line: &str) -> Option<Step> {
        let field = |path| Json::parse(line)?.at(path);
        Some(match &event.kind {
            Kind::Init(_) => Step::Init,
            Kind::Stream(_) => Step::Partial,
            Kind::Assistant(_) => Step::Assistant,
            Kind::Result(_) => Step::Result,
            Kind::User(message) if message.is_replay => {
                let is_note = message
                    .blocks
                    .iter()
                    .filter_map(Block::text)
                    .any(|text| text.starts_with("<local-command-stdout>"));
                match self
                    .asked
                    .values()
                    .find(|request| request.contains("set_model"))
                    .filter(|_| is_note)
                {
                    Some(request) => return self.file_answer(request.clone(), line),
                    None if is_note => Step::Event,
                    None => Step::Echo,
                }
            }
            Kind::User(_) => Step::User,
            Kind::System(subtype) if subtype == "session_state_changed" => Step::State,
            Kind::System(subtype) if subtype == "status" => match self.label.answers.last_mut() {
                _ if field("status").is_some_and(|status| status.is("requesting")) => Step::Partial,
                Some(last)
                    if last.request.contains("set_permission_mode")
                        && last.lines.len() == 1
                        && field("permissionMode").is_some() =>
                {
                    last.lines.push(line.into());
                    return None;
                }
                _ => Step::Event,
            },
            Kind::Unknown(name) if name == "command_lifecycle" => Step::Lifecycle,
            Kind::ControlRequest { id, request } => {
                let method = request.and_then(|request| request.text_at("message.method"));
                if matches!(
                    method.as_deref(),
                    Some(
                        "initialize"
                            | "notifications/initialized"
                            | "tools/list"
                            | "server/discover"
                    )
                ) {
                    return None;
                }
                self.awaited.push(id.to_string());
                Step::Request
            }
            Kind::ControlCancel(id) => {
                self.stop_awaiting(id);
                Step::Event
            }
            Kind::ControlResponse(response) => {
                self.spoke = true;
                let id = response
                    .and_then(|response| response.text_at("request_id"))
                    .unwrap_or_default();
                match self.asked.remove(&*id) {
                    Some(request) => return self.file_answer(request, line),
                    // `--replay-user-messages` also echoes the host's own replies.
                    None if self.turn.interrupts == 0
                        || self.call.has("--replay-user-messages")
                            && field("response.response.behavior").is_some() =>
                    {
                        Step::Echo
                    }
                    None => Step::Interrupted,
                }
            }
            _ => Step::Event,
        })
    }

    fn file_answer(&mut self, request: String, line: &str) -> Option<Step> {
        let is_response = |line: &String| line.contains(r#""control_response""#);
        match self.label.answers.last_mut() {
            Some(last) if last.request == request && !last.lines.iter().any(is_response) => {
                last.lines.push(line.into())
            }
            _ => self.label.answers.push(Answer { request, lines: vec![line.into()] }),
        }
        None
    }

    /// Starts a new turn if the last one is over and a prompt is waiting.
    fn open_turn(&mut self) -> io::Result<()> {
        if self.prompted && !self.answered {
            return Ok(());
        }
        let Some(prompt) = self.prompts.pop_front() else { return Ok(()) };
        if self.prompted {
            self.close_turn();
        }
        (self.turn.prompt, self.turn.prompt_uuid, self.turn.prompt_ms) =
            (Some(prompt.text), prompt.uuid, prompt.ms);
        (self.prompted, self.answered) = (true, false);
        while let Some(merged) = self.prompts.pop_front_if(|_| prompt.queued) {
            self.step(Step::AwaitPrompt, merged.ms, merged.text.as_bytes())?;
        }
        Ok(())
    }

    fn close_turn(&mut self) {
        let next = Turn {
            steps: self.position..self.position,
            totals_before: self.totals.clone(),
            ..Turn::default()
        };
        self.turn.steps.end = self.position;
        self.label.turns.push(std::mem::replace(&mut self.turn, next));
    }

    /// Keeps what the player needs to know before it comes to this event, which starts at `start`.
    fn note(&mut self, event: &Event<'_>, start: u64) {
        match &event.kind {
            Kind::Init(init) => {
                self.spoke = true;
                self.label.model =
                    self.label.model.take().or(init.model.as_deref().map(str::to_owned));
                self.label.has_lifecycle = event.raw.contains("msg_lifecycle_v1");
            }
            Kind::System(subtype) => self.label.has_states |= subtype == "session_state_changed",
            Kind::Stream(stream) if stream.kind == "content_block_start" => {
                self.block_start = Some(start)
            }
            Kind::User(message) => self.turn.has_echo |= message.is_replay,
            Kind::Assistant(message) => {
                let answers = |block: &Block<'_>| match block {
                    Block::ToolUse { name, .. } => name == "StructuredOutput",
                    other => matches!(other, Block::Text(_)),
                };
                let first = self.block_start.take().unwrap_or(start);
                if message.blocks.iter().any(answers) {
                    self.turn.answer = Some(first..self.position);
                }
            }
            Kind::Result(result) => {
                self.answered = true;
                self.totals = totals::of(event.raw);
                self.turn.structured = result.structured_output.map(|json| json.raw().into());
                self.turn.end = End::Idle(Exit::Code(
                    result.is_error.and_then(Json::boolean).unwrap_or(false).into(),
                ));
            }
            _ => {}
        }
        if matches!(event.kind, Kind::Init(_) | Kind::Result(_))
            && event.session_id.is_some()
            && (self.spoke || self.label.session_id.is_none())
        {
            self.label.session_id = event.session_id.as_deref().map(str::to_owned);
        }
    }

    fn judge(&mut self, bytes: &[u8]) {
        self.decoder.push(bytes, |item| {
            if let Item::Verdict(verdict) = item {
                self.turn.outcome = Some(verdict.outcome);
                self.label.session_id = self.label.session_id.take().or(verdict.session_id);
            }
        });
    }

    /// Returns the label, the tape, and the run's last totals.
    pub fn finish(mut self) -> io::Result<(Label, W, Option<String>)> {
        if !self.call.streams_input() {
            self.turn.prompt = Some(
                self.call.text_prompt(&String::from_utf8_lossy(&self.stdin_text)).trim().into(),
            );
        } else if self.spoke && !self.prompted {
            self.open_turn()?;
        }
        self.turn.absorbs = self.prompts.drain(..).map(|prompt| prompt.text).collect();
        if self.turn.outcome.is_none() && !self.spoke {
            let ending = Ending { exit_code: None, stderr: &self.stderr };
            self.turn.outcome = decode::verdicts(b"", decode::Options::default(), &ending)
                .first()
                .map(|verdict| verdict.outcome);
        }
        let failed = self.exit.as_ref().is_some_and(|exit| *exit != Exit::Code(0));
        self.label.fails_at_start = !self.spoke && !self.signalled && failed;
        let left_by_itself = self.call.streams_input() && !self.stdin_closed && !self.signalled;
        self.turn.end = match self.exit.take() {
            None if !self.answered => End::Cut,
            Some(exit) if !self.answered || left_by_itself || self.label.fails_at_start => {
                End::Exit(exit)
            }
            Some(exit) if !self.signalled || self.turn.outcome == Some(Outcome::Interrupted) => {
                End::Idle(exit)
            }
            _ => self.turn.end,
        };
        self.close_turn();
        self.label.options = self.call.options(self.initialize.as_deref().and_then(Json::parse));
        self.out.flush()?;
        Ok((self.label, self.out, self.totals))
    }
}
