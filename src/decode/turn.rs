//! Gathers what the events of one turn say. `judge.rs` makes the verdict of it.

use super::answer::{Answer, Next};
use super::field::{is_true, word};
use super::local::Local;
use super::tally::{Tally, Thread};
use super::tool_calls::ToolCalls;
use super::{Activity, Block, Delta, Event, Kind, Message, StreamEvent};

/// How the CLI's requests to go on with a cut-off message start.
const CONTINUE_REQUESTS: [&str; 2] = [
    "Output token limit hit",
    "Your response above was cut off mid-stream",
];

const COMPACTION_SUMMARY: &str = "This session is being continued from a previous conversation";
const INTERRUPT_MARKER: &str = "[Request interrupted by user";

#[derive(Debug, Default)]
pub(super) struct Turn {
    /// Whether the main thread has done something that a result must close.
    pub begun: bool,
    /// Whether the model has sent anything on the main thread.
    pub model_spoke: bool,
    pub window_used_up: bool,
    pub saw_interrupt_marker: bool,
    pub conversation_reset: bool,
    pub messages: Tally,
    pub answer: Answer,
    pub local: Local,
    pub tool_calls: ToolCalls,
    /// The `error` of the CLI's own last message, if the model sent nothing after it.
    pub error_kind: String,
    /// The text of that message.
    pub error_text: Option<String>,
    streaming_message: String,
}

impl Turn {
    pub(super) fn absorb(&mut self, event: &Event<'_>) {
        let thread = match event.parent_tool_use_id {
            None => Thread::Main,
            Some(_) => Thread::Subagent,
        };
        match &event.kind {
            Kind::Init(_) => self.begun = true,
            Kind::Assistant(message) => {
                if let Some(usage) = &message.usage {
                    self.messages.count(api_message_id(message), usage, thread);
                }
                if thread == Thread::Main {
                    self.absorb_assistant(message, event);
                }
            }
            _ if thread == Thread::Subagent => {}
            Kind::Stream(stream) => self.absorb_stream(stream),
            Kind::User(message) => self.absorb_user(message),
            Kind::System(subtype) => self.absorb_system(subtype, event),
            Kind::Unknown(name) if name == "conversation_reset" => {
                self.conversation_reset = true;
                self.local.note_command();
            }
            _ => {}
        }
    }

    fn absorb_stream(&mut self, stream: &StreamEvent<'_>) {
        self.begun = true;
        self.model_spoke = true;
        if let Some(Delta::Text(text)) = stream.delta {
            self.answer.add_delta(text);
        }
        if let Some(id) = &stream.message_id {
            self.streaming_message = id.to_string();
            self.answer.forget_deltas();
        }
        if let Some(usage) = &stream.usage {
            self.messages
                .count(&self.streaming_message, usage, Thread::Main);
        }
    }

    fn absorb_assistant(&mut self, message: &Message<'_>, event: &Event<'_>) {
        self.begun = true;
        if message.error.is_some() || message.model.as_deref() == Some("<synthetic>") {
            return self.absorb_own_message(message, event);
        }
        self.model_spoke = true;
        // The model went on, so the CLI got past any earlier error.
        self.error_kind.clear();
        self.error_text = None;
        if message.supersedes {
            self.answer.withdraw_last_message();
        }
        self.answer
            .start_message(api_message_id(message), message.usage.is_some());
        for block in &message.blocks {
            match block {
                Block::Text(text) => self.answer.add_text(*text),
                Block::Thinking(_) => self.answer.add_thinking(),
                Block::ToolUse { id, name, input } => {
                    self.answer.expect(Next::FollowsToolCall);
                    self.tool_calls.call(id, name, *input);
                }
                _ => {}
            }
        }
    }

    /// Takes an assistant message that the CLI wrote itself: an error, or a command's output.
    fn absorb_own_message(&mut self, message: &Message<'_>, event: &Event<'_>) {
        self.error_kind = message.error.as_deref().unwrap_or_default().to_owned();
        self.error_text = message.blocks.iter().find_map(Block::text).map(Into::into);
        match self.error_kind.as_str() {
            "" => self
                .local
                .absorb_message(self.error_text.as_deref().unwrap_or_default(), event),
            // Some releases print this error at each cut, and then go on.
            "max_output_tokens" => self.answer.expect(Next::Continues),
            _ => self.answer.expect(Next::Replaces),
        }
    }

    fn absorb_user(&mut self, message: &Message<'_>) {
        for block in &message.blocks {
            if let Block::ToolResult {
                tool_use_id,
                is_error,
                ..
            } = block
            {
                if !message.is_replay {
                    self.tool_calls.answer(tool_use_id, *is_error);
                }
                continue;
            }
            let Some(text) = block.text() else { continue };
            // Before `init`, such a line is the answer to a control request such as `set_model`.
            if self.begun {
                self.local.absorb_user_text(&text);
            }
            if message.is_replay || text.starts_with(COMPACTION_SUMMARY) {
                continue;
            }
            if text.starts_with(INTERRUPT_MARKER) {
                self.saw_interrupt_marker = true;
            } else if CONTINUE_REQUESTS
                .iter()
                .any(|start| text.starts_with(start))
            {
                self.answer.expect(Next::Continues);
            } else {
                // For example, a Stop hook has sent the draft back.
                self.answer.expect(Next::Replaces);
            }
        }
    }

    fn absorb_system(&mut self, subtype: &str, event: &Event<'_>) {
        // The rest matters only in a turn that the CLI ends by itself.
        if self.model_spoke {
            return;
        }
        match subtype {
            "informational" if is_true(event.field("prevent_continuation")) => {
                self.local.hook_message = Some(word(event.field("content")).into());
            }
            "local_command_output" => self
                .local
                .absorb_message(&word(event.field("content")), event),
            "compact_boundary" => self.local.note_command(),
            // Every request sends a status, so most are passed over without being read.
            "status" if event.raw.contains("compact_result") => {
                if let Some(Activity::CompactionEnded { error: Some(_) }) = event.activity() {
                    self.local.note_failure();
                }
            }
            _ => {}
        }
    }
}

/// The CLI sends the unfinished block of a broken stream under the message's id with a prefix.
fn api_message_id<'a>(message: &'a Message<'_>) -> &'a str {
    let id = message.id.as_deref().unwrap_or_default();
    id.strip_prefix("msg_cut_").unwrap_or(id)
}
