//! What the CLI printed: which step each line is, and what it says about the run.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Compiler;
use crate::decode::{Block, Event, Item, Json, Kind};
use crate::protocol::args::Printed;
use crate::protocol::totals;
use crate::replay::store::meta::{End, RecordedAnswer};
use crate::replay::store::tape::{StepKind, TapeWriter};
use crate::sys::Exit;

/// Deltas and tool results are the bulk of a run. Without this word, how one starts says all.
static BULK: LazyLock<[(&str, Finder<'_>, StepKind); 2]> = LazyLock::new(|| {
    [
        (
            r#"{"type":"stream_event","#,
            Finder::new("content_block_start"),
            StepKind::Partial,
        ),
        (
            r#"{"type":"user","#,
            Finder::new("isReplay"),
            StepKind::User,
        ),
    ]
});

fn bulk_step(line: &[u8]) -> Option<StepKind> {
    let (_, word, step) = BULK
        .iter()
        .find(|(start, ..)| line.starts_with(start.as_bytes()))?;
    (line.ends_with(b"}\n") && word.find(line).is_none()).then_some(*step)
}

/// Which of a run's sessions its events belong to. A conversation reset starts a new one.
#[derive(Clone, Copy)]
pub(super) enum Session {
    /// The one that the call chose, whose id is replaced by the live one.
    First,
    /// The next `init` names the new one.
    JustReset,
    Later,
}

impl Compiler {
    pub(super) fn cli_line(
        &mut self,
        ms: u64,
        bytes: &[u8],
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        if let Some(step) = bulk_step(bytes).filter(|_| self.label.format.is_stream()) {
            self.open_turn(tape)?;
            return tape.step(self.label.number, step, ms, bytes);
        }
        match simdutf8::basic::from_utf8(bytes) {
            Ok(line) if line.ends_with('\n') && self.label.format.is_stream() => {
                self.event_line(ms, line, tape)
            }
            _ => self.raw_line(ms, bytes, tape),
        }
    }

    /// Writes the stdout that was held back under [`Compiler::allow_edits`], as events.
    pub(super) fn write_closing_text(
        &mut self,
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        let Some((ms, bytes)) = self.closing_text.as_mut().map(std::mem::take) else {
            return Ok(());
        };
        let Ok(text) = str::from_utf8(&bytes) else {
            return self.raw_line(ms, &bytes, tape);
        };
        let failed = self
            .exit
            .as_ref()
            .is_some_and(|exit| *exit != Exit::Code(0));
        for part in self.label.format.events_behind(text, failed) {
            self.spoke = true;
            // Only the result may hold the answer, since these formats leave the messages out.
            self.turn.answer.get_or_insert(tape.position..tape.position);
            match part {
                Printed::Event(line) => self.event_line(ms, &line, tape)?,
                Printed::Other(line) => self.raw_line(ms, line.as_bytes(), tape)?,
            }
        }
        Ok(())
    }

    fn raw_line(
        &mut self,
        ms: u64,
        bytes: &[u8],
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        self.spoke = true;
        self.open_turn(tape)?;
        self.judge(bytes);
        tape.step(self.label.number, StepKind::Raw, ms, bytes)
    }

    fn event_line(
        &mut self,
        ms: u64,
        line: &str,
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        let bytes = line.as_bytes();
        let Some(event) = Event::parse(line) else {
            return self.raw_line(ms, bytes, tape);
        };
        let Some(step) = self.classify(&event, line) else {
            return Ok(());
        };
        let json = || Json::parse(line);
        let trails = matches!(step, StepKind::State | StepKind::Lifecycle)
            && json()
                .and_then(|json| json.text_at("state"))
                .is_some_and(|state| matches!(&*state, "idle" | "completed"));
        if !trails {
            self.open_turn(tape)?;
        }
        if step == StepKind::Lifecycle
            && self
                .prompts
                .iter()
                .filter_map(|prompt| prompt.uuid.as_ref())
                .any(|uuid| line.contains(uuid))
        {
            return Ok(());
        }
        let start = tape.position;
        tape.step(self.label.number, step, ms, bytes)?;
        if event.parent_tool_use_id.is_none() {
            self.note(&event, start..tape.position);
            if matches!(step, StepKind::Result | StepKind::Init) {
                self.judge(bytes);
            }
        }
        Ok(())
    }

    /// The step for an event, or `None` if it stays off the tape.
    fn classify(&mut self, event: &Event<'_>, line: &str) -> Option<StepKind> {
        let field = |path| Json::parse(line)?.at(path);
        Some(match &event.kind {
            Kind::Init(_) => StepKind::Init,
            Kind::Stream(_) => StepKind::Partial,
            Kind::Assistant(_) => StepKind::Assistant,
            Kind::Result(_) => StepKind::Result,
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
                    None if is_note => StepKind::Event,
                    None => StepKind::Echo,
                }
            }
            Kind::User(_) => StepKind::User,
            Kind::System(subtype) if subtype == "session_state_changed" => StepKind::State,
            Kind::System(subtype) if subtype == "status" => match self.label.answers.last_mut() {
                _ if field("status").is_some_and(|status| status.is("requesting")) => {
                    StepKind::Partial
                }
                Some(last)
                    if last.request.contains("set_permission_mode")
                        && last.lines.len() == 1
                        && field("permissionMode").is_some() =>
                {
                    last.lines.push(line.into());
                    return None;
                }
                _ => StepKind::Event,
            },
            Kind::Unknown(name) if name == "command_lifecycle" => StepKind::Lifecycle,
            // The fake mirrors the transcript that it writes itself.
            Kind::Unknown(name) if name == "transcript_mirror" => return None,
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
                self.awaited.insert(id.to_string());
                StepKind::Request
            }
            Kind::ControlCancel(id) => {
                self.awaited.remove(&**id);
                StepKind::Event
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
                        || self.call.echoes() && field("response.response.behavior").is_some() =>
                    {
                        StepKind::Echo
                    }
                    None => StepKind::Interrupted,
                }
            }
            _ => StepKind::Event,
        })
    }

    fn file_answer(&mut self, request: String, line: &str) -> Option<StepKind> {
        let is_response = |line: &String| line.contains(r#""control_response""#);
        match self.label.answers.last_mut() {
            Some(last) if last.request == request && !last.lines.iter().any(is_response) => {
                last.lines.push(line.into())
            }
            _ => self.label.answers.push(RecordedAnswer {
                request,
                lines: vec![line.into()],
            }),
        }
        None
    }

    /// Keeps what the player needs to know before it comes to this event, which is at `place` on the tape.
    fn note(&mut self, event: &Event<'_>, place: Range<u64>) {
        match &event.kind {
            Kind::Init(init) => {
                self.spoke = true;
                self.label.model = self
                    .label
                    .model
                    .take()
                    .or(init.model.as_deref().map(str::to_owned));
                self.label.has_lifecycle = event.raw.contains("msg_lifecycle_v1");
            }
            Kind::System(subtype) => self.label.has_states |= subtype == "session_state_changed",
            Kind::Stream(stream) if stream.kind == "content_block_start" => {
                self.block_start = Some(place.start)
            }
            Kind::Unknown(name) if name == "conversation_reset" => {
                self.session = Session::JustReset;
                // A run that starts with a reset names its first session only here.
                if self.label.session_id.is_none() {
                    self.label.session_id = event.session_id.as_deref().map(str::to_owned);
                }
            }
            Kind::User(message) => self.turn.has_echo |= message.is_replay,
            Kind::Assistant(message) => {
                let answers = |block: &Block<'_>| match block {
                    Block::ToolUse { name, .. } => name == "StructuredOutput",
                    other => matches!(other, Block::Text(_)),
                };
                let first = self.block_start.take().unwrap_or(place.start);
                if message.blocks.iter().any(answers) {
                    self.turn.answer = Some(first..place.end);
                }
            }
            Kind::Result(result) => {
                self.answered = true;
                self.totals = totals::of(event.raw);
                self.turn.structured = result.structured_output.map(|json| json.raw().into());
                self.turn.end = Some(End::Idle(Exit::Code(
                    result
                        .is_error
                        .and_then(Json::boolean)
                        .unwrap_or(false)
                        .into(),
                )));
            }
            _ => {}
        }
        if matches!(event.kind, Kind::Init(_) | Kind::Result(_))
            && event.session_id.is_some()
            && (self.spoke || self.label.session_id.is_none())
        {
            let id = event.session_id.as_deref().map(str::to_owned);
            match self.session {
                Session::First => self.label.session_id = id,
                Session::JustReset => {
                    self.turn.new_session = id;
                    self.session = Session::Later;
                }
                Session::Later => {}
            }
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
}
