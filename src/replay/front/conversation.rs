//! All that changes while one process of the fake talks to its host.

use super::Session;
use super::activity::Activity;
use super::mcp::McpServers;
use super::recorded_answers::RecordedAnswers;
use super::settings::{HostSettings, resolve_model};
use crate::decode::{Json, items};
use crate::protocol::Login;
use crate::protocol::messages::{Event, SYNTHETIC_MODEL, System};
use crate::replay::context::Context;

/// The state that the control requests and the turns of one process share.
#[derive(Default)]
pub struct Conversation {
    pub auth: Login,
    /// Whether the host has asked for the address at which a user signs in.
    pub is_signing_in: bool,
    pub settings: HostSettings,
    pub servers: McpServers,
    pub answers: RecordedAnswers,
    pub session: Session,
    pub activity: Activity,
    /// How many results this process has sent.
    pub results: u32,
    /// The latest `rate_limit_info` that a script gave cause for.
    pub rate_limits: Option<serde_json::Value>,
}

impl Conversation {
    /// Takes in the options of `request`, if it is the host's first `initialize`.
    pub fn learn(&mut self, context: &Context<'_>, request: Json<'_>) {
        if self.settings.learn(request) {
            self.servers.add_from_initialize(&context.args, request);
        }
    }

    /// Keeps what the host can later ask about the event in `line`.
    pub fn observe(&mut self, line: &str) {
        if !line.starts_with(r#"{"type":"assistant""#) {
            return;
        }
        let keys = ["message", "parent_tool_use_id", "uuid"];
        let Some([Some(message), parent, uuid]) = Json::pick(line, keys) else {
            return;
        };
        if parent.and_then(Json::text).is_some() {
            return;
        }
        let keys = ["id", "model", "content", "usage"];
        let Some([id, model, content, usage]) = Json::pick(message.raw(), keys) else {
            return;
        };
        // An error that the CLI words as a message has no counts.
        let is_from_model = !model.is_some_and(|model| model.is(SYNTHETIC_MODEL));
        let record = &mut self.session.record;
        if is_from_model {
            record
                .history
                .note_event(id.and_then(Json::text), uuid.and_then(Json::text));
            record.last_usage = usage.map(Json::to_owned);
        }
        for block in items(content) {
            let [text, tool] = Json::pick(block.raw(), ["text", "name"]).unwrap_or_default();
            if let Some(text) = text.and_then(Json::text) {
                self.activity.note_answer(&text);
            }
            if is_from_model && let Some(tool) = tool.and_then(Json::text) {
                record.history.note_tool(&tool);
            }
        }
    }

    /// Goes on as a new session with this id, as after `/clear`.
    pub fn restart(&mut self, id: &str) {
        self.session.restart(id);
        self.activity = Activity::default();
    }

    /// The full name of the model in use.
    pub fn model(&self, context: &Context<'_>) -> String {
        let chosen = self.settings.model(context);
        chosen.unwrap_or_else(|| resolve_model("default"))
    }

    /// The line of an event in this session.
    pub fn line(&mut self, event: &Event<'_>) -> String {
        event.line(self.session.id())
    }

    /// The event with the session's title, if it has one and the call's format shows it.
    pub fn title_event(&mut self, context: &Context<'_>) -> Option<String> {
        if !context.args.format().is_stream() {
            return None;
        }
        let title = &self.session.record.title.clone()?;
        Some(self.line(&Event::System(System::SessionTitleChanged {
            title,
            renamed_remotely: false,
        })))
    }

    /// The `result_index` of a result that is about to be sent.
    pub fn next_result_index(&mut self) -> u32 {
        self.results += 1;
        self.results - 1
    }
}
