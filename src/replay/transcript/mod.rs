//! Builds a session's transcript from its prompts and events. It does no I/O: the rows go to a
//! [`Sink`] that the caller passes in.
//!
//! It sees only what a host with stream output could see, so it serves any source of turns.

mod event;
pub mod location;
mod prompt;
mod reply;
pub mod rows;
pub mod saved;
mod subagents;
#[cfg(test)]
mod tests;
mod thread;

use event::Event;
use prompt::PendingPrompt;
use reply::Reply;
use rows::{AgentMeta, Body, Note, Origin};
use saved::SavedRow;
use serde::Serialize;
use serde_json::value::RawValue;
use subagents::Subagents;
use thread::Thread;

use super::front::inbox::{Prompt, PromptKind};
use crate::decode::Json;
use crate::protocol::args::prompt_of;
use crate::protocol::messages::{timestamp, user_message};
use crate::protocol::slash_command::markup;
use crate::protocol::slash_command::stdout_markup;
use crate::util::splice::{Splice, quote};
use crate::util::uuid::new_uuid;

/// The SDKs know by this row's tags that the next rows are a command and its output.
const COMMAND_CAVEAT: &str =
    "<local-command-caveat>The CLI ran the next command by itself.</local-command-caveat>";

/// Where the rows go.
pub trait Sink {
    /// Appends a row to the file of a subagent, or with `None` to the session's own.
    fn row(&mut self, agent_id: Option<&str>, row: &impl Serialize);
    /// Replaces what is known about a subagent.
    fn agent_meta(&mut self, agent_id: &str, meta: &AgentMeta);
}

/// Whether an event was the last of its turn.
#[derive(Debug, PartialEq, Eq)]
pub enum Turn {
    GoesOn,
    Ended,
}

/// The transcript of the session that a process is in.
pub struct Transcript {
    pub origin: Origin,
    main: Thread,
    subagents: Subagents,
    /// A prompt waits for the turn's first message, which shows whether it was a local command.
    pending: Option<PendingPrompt>,
    last_prompt: Option<String>,
    /// The first prompt that a fork has copied. The CLI lists the fork by it until its second turn.
    copied_prompt: Option<String>,
    /// Whether the next user message is the summary of a compaction.
    awaits_summary: bool,
    /// Whether a prompt or a message has come since the last result.
    is_in_turn: bool,
}

impl Transcript {
    pub fn new(origin: Origin) -> Self {
        Transcript {
            origin,
            main: Thread::default(),
            subagents: Subagents::default(),
            pending: None,
            last_prompt: None,
            copied_prompt: None,
            awaits_summary: false,
            is_in_turn: false,
        }
    }

    /// Goes on in this session, after its row `leaf`. A prompt that is pending moves with it.
    pub fn enter(&mut self, session_id: &str, leaf: Option<String>) {
        self.origin.place.session_id = session_id.into();
        self.main = Thread::after(leaf);
        self.last_prompt = None;
    }

    /// Goes on after a row that is copied from the session which this one is a fork of.
    pub fn copy(&mut self, line: &str, row: &SavedRow, sink: &mut impl Sink) {
        let session_id = quote(&self.origin.place.session_id);
        let copy = Splice::new(line).set("sessionId", &session_id).finish();
        let (Some(uuid), Ok(copy)) = (row.id_in_chain(), RawValue::from_string(copy)) else {
            return;
        };
        sink.row(None, &copy);
        self.main = Thread::after(Some(uuid.into()));
        if self.copied_prompt.is_none() && row.is_users() {
            self.copied_prompt = Json::parse(line).map(|row| prompt::preview(&prompt_of(row)));
        }
    }

    pub fn prompt(&mut self, prompt: &Prompt, sink: &mut impl Sink) {
        self.write_prompt(sink);
        let pending = PendingPrompt::new(prompt);
        self.origin.prompt_id = new_uuid();
        for (operation, content) in [("enqueue", pending.plain_text()), ("dequeue", None)] {
            let note = Note::QueueOperation {
                operation,
                timestamp: timestamp(),
                content,
            };
            sink.row(None, &self.origin.note(note));
        }
        self.pending = Some(pending);
        self.is_in_turn = true;
    }

    /// Takes a prompt that shares its turn with an earlier one.
    pub fn further_prompt(&mut self, prompt: &Prompt, sink: &mut impl Sink) {
        if let Some(pending) = &mut self.pending
            && !pending.has_begun
        {
            return pending.merge(prompt);
        }
        self.settle(sink);
        let attachment = rows::QueuedPrompt {
            prompt: &prompt.sent_content(),
            source_uuid: prompt.uuid.as_deref(),
            command_mode: "prompt",
        };
        let body = Body::Attachment { attachment };
        self.main.append(body, &new_uuid(), &self.origin, sink);
    }

    pub fn title(&self, custom_title: &str, sink: &mut impl Sink) {
        sink.row(None, &self.origin.note(Note::CustomTitle { custom_title }));
    }

    /// Adds a title that the model has made up. One that the user chose outranks it.
    pub fn generated_title(&self, ai_title: &str, sink: &mut impl Sink) {
        sink.row(None, &self.origin.note(Note::AiTitle { ai_title }));
    }

    /// Takes one event, whether the host gets it or not.
    pub fn event(&mut self, line: &str, sink: &mut impl Sink) -> Turn {
        let Some(event) = Event::parse(line) else {
            return Turn::GoesOn;
        };
        if event.parent_tool_use_id.is_some() {
            self.subagents.event(&event, &self.origin, sink);
            return Turn::GoesOn;
        }
        match &*event.kind {
            "assistant" => self.assistant(&event, sink),
            "user" => self.user(&event, sink),
            "conversation_reset" => {
                if let Some(pending) = &mut self.pending {
                    pending.uuid = event::text(event.user_message_uuid).map(String::from);
                }
            }
            "system" => self.system(&event, sink),
            "stream_event" => self.main.delta(&event, &self.origin, sink),
            // The CLI asks its host about a message only when that message is whole.
            "control_request" => self.main.end_reply(&self.origin, sink),
            "result" => {
                self.result(&event, sink);
                return Turn::Ended;
            }
            _ => {}
        }
        Turn::GoesOn
    }

    /// Writes the prompt before a pause, if it is sure to go to the model.
    pub fn pause(&mut self, sink: &mut impl Sink) {
        if self
            .pending
            .as_ref()
            .is_some_and(PendingPrompt::is_accepted)
        {
            self.write_prompt(sink);
        }
    }

    /// Writes the messages that are held back for their ending.
    pub fn settle(&mut self, sink: &mut impl Sink) {
        self.pause(sink);
        self.main.end_reply(&self.origin, sink);
        self.subagents.settle(&self.origin, sink);
    }

    fn assistant(&mut self, event: &Event<'_>, sink: &mut impl Sink) {
        self.is_in_turn = true;
        let Some(output) = event.local_command_source else {
            self.write_prompt(sink);
            return self.main.assistant(event, &self.origin, sink);
        };
        // A command that is not available leaves only its output.
        let outcome = event.local_command_outcome.and_then(|it| it.get("kind"));
        if outcome.is_some_and(|kind| kind.is("unavailable_headless")) {
            self.pending = None;
        } else {
            self.write_command(event, sink);
        }
        self.write_command_output(&output.text().unwrap_or_default(), &event.uuid(), sink);
    }

    fn user(&mut self, event: &Event<'_>, sink: &mut impl Sink) {
        if event.local_command_run.is_some() {
            self.write_command(event, sink);
        } else if event::is_true(event.is_replay) {
            if let Some(pending) = &mut self.pending {
                pending.uuid.get_or_insert_with(|| event.uuid());
            }
            return;
        } else if std::mem::take(&mut self.awaits_summary) {
            return self.main.summary(event, &self.origin, sink);
        } else if !self.is_before_init() || event.tool_use_result.is_none() {
            // The result of a deferred call is the one message that comes before its prompt.
            self.write_prompt(sink);
        }
        self.main.user(event, &self.origin, sink);
    }

    fn is_before_init(&self) -> bool {
        self.pending
            .as_ref()
            .is_some_and(|prompt| !prompt.has_begun)
    }

    fn system(&mut self, event: &Event<'_>, sink: &mut impl Sink) {
        match event::text(event.subtype).as_deref() {
            Some("init") => {
                self.origin.learn(event);
                if let Some(pending) = &mut self.pending {
                    pending.has_begun = true;
                }
            }
            Some("informational") if event::is_true(event.prevent_continuation) => {
                // A hook has blocked the prompt, so the model never sees it.
                self.pending = None;
                let content = event::text(event.content).unwrap_or_default();
                let row = rows::System {
                    level: "warning",
                    ..rows::System::new("informational", &content)
                };
                self.main
                    .append(Body::System(row), &event.uuid(), &self.origin, sink);
            }
            Some("compact_boundary") => {
                self.pause(sink);
                self.main.compact(event, &self.origin, sink);
                self.awaits_summary = true;
            }
            Some("session_title_changed") => {
                if let Some(title) = event::text(event.title) {
                    self.title(&title, sink);
                }
            }
            Some("task_started") => self.subagents.start(event, &self.origin, sink),
            Some("task_notification") => self.subagents.finish(event, &self.origin, sink),
            _ => {}
        }
    }

    fn result(&mut self, event: &Event<'_>, sink: &mut impl Sink) {
        if !std::mem::take(&mut self.is_in_turn) {
            return;
        }
        // A resumed call was deferred again, so nothing was said.
        if event
            .stop_reason
            .is_some_and(|reason| reason.is("tool_deferred"))
        {
            self.pending
                .take_if(|prompt| prompt.kind == PromptKind::Continuation);
        }
        let answer = || event::text(event.result).unwrap_or_default();
        // A text recording does not show that its prompt was a command.
        let is_command =
            |prompt: &PendingPrompt| prompt.is_command() || event.local_command.is_some();
        if self.pending.as_ref().is_some_and(is_command) {
            self.write_command(event, sink);
            let output = stdout_markup(&answer());
            self.write_command_output(&output, &new_uuid(), sink);
        } else if self.pending.is_some() {
            // The formats `text` and `json` have no messages, so the answer is all that is known.
            self.write_prompt(sink);
            let answer = answer();
            if !answer.trim().is_empty() {
                let reply = Reply::of_result(event, &answer, &self.origin);
                self.main.say(&reply, &new_uuid(), &self.origin, sink);
            }
        }
        self.main.end_turn(event, &self.origin, sink);
        self.subagents.settle(&self.origin, sink);

        if let (Some(last_prompt), Some(leaf_uuid)) = (&self.last_prompt, self.main.leaf()) {
            let note = Note::LastPrompt {
                last_prompt,
                leaf_uuid,
            };
            sink.row(None, &self.origin.note(note));
        }
        if let Some(total_cost_usd) = event.total_cost_usd {
            let note = Note::CostState {
                total_cost_usd,
                model_usage: event.model_usage,
            };
            sink.row(None, &self.origin.note(note));
        }
    }

    fn write_prompt(&mut self, sink: &mut impl Sink) {
        let Some(prompt) = self.pending.take() else {
            return;
        };
        self.main.end_reply(&self.origin, sink);
        let body = Body::Prompt {
            prompt_id: &self.origin.prompt_id,
            message: rows::UserMessage::new(&prompt.content),
            permission_mode: &self.origin.permission_mode,
            queue_transcript_only: prompt.kind == PromptKind::Note,
            is_meta: prompt.kind == PromptKind::Continuation,
            merged_send_uuids: &prompt.merged_uuids,
        };
        let uuid = prompt.uuid.as_ref().unwrap_or(&prompt.own_id);
        self.main.append(body, uuid, &self.origin, sink);
        if !matches!(prompt.kind, PromptKind::Note | PromptKind::Continuation) {
            self.last_prompt = self.copied_prompt.take().or(Some(prompt.preview));
        }
    }

    /// Writes the pending prompt as the local command that `event` shows it to be.
    fn write_command(&mut self, event: &Event<'_>, sink: &mut impl Sink) {
        let run = event.local_command_run;
        let field = |name| run.and_then(|run| run.text_at(name));
        let name = field("command");
        let (text, uuid) = match self.pending.take_if(|prompt| prompt.may_be_command()) {
            Some(prompt) => (
                prompt.as_command(name.as_deref()),
                prompt.uuid.unwrap_or(prompt.own_id),
            ),
            // A control request has run the command, as `set_model` runs `/model`.
            None => {
                self.write_prompt(sink);
                (
                    markup(
                        &name.unwrap_or_default(),
                        &field("args").unwrap_or_default(),
                    ),
                    new_uuid(),
                )
            }
        };
        let caveat = user_message(&COMMAND_CAVEAT);
        let row = rows::User {
            is_meta: true,
            ..rows::User::new(&self.origin, Json::from(&*caveat))
        };
        self.main
            .append(Body::User(row), &new_uuid(), &self.origin, sink);
        let message = user_message(&text);
        let body = Body::User(rows::User::new(&self.origin, Json::from(&*message)));
        self.main.append(body, &uuid, &self.origin, sink);
    }

    fn write_command_output(&mut self, content: &str, uuid: &str, sink: &mut impl Sink) {
        let body = Body::System(rows::System::new("local_command", content));
        self.main.append(body, uuid, &self.origin, sink);
    }
}
