//! What every step of the agent needs: the call, the world, and whose conversation it is in.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::world::World;
use crate::protocol::messages::{timestamp, to_line};
use crate::replay::context::Context;
use crate::replay::flow::Flow;
use crate::replay::front::control::change_mode;
use crate::util::uuid::new_uuid;

pub struct Scope<'s> {
    pub context: &'s Context<'s>,
    pub world: &'s mut dyn World,
    /// `None` in the main conversation.
    pub subagent: Option<&'s Subagent>,
}

/// A conversation that a tool call started.
#[derive(Debug, Clone, Default)]
pub struct Subagent {
    pub id: String,
    /// The id of that call.
    pub call_id: String,
    pub kind: String,
    pub description: String,
    pub model: String,
    /// The tools that its definition limits it to, if it does.
    pub tools: Option<Vec<String>>,
    pub is_in_background: bool,
    /// The id of its task in the events that report on it.
    pub run_id: String,
    pub depth: u32,
}

/// An event with the fields that all have.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subtype: Option<&'a str>,
    #[serde(flatten)]
    fields: &'a Value,
    session_id: &'a str,
    uuid: &'a str,
}

impl<'s> Scope<'s> {
    /// In the main conversation.
    pub fn new(context: &'s Context<'s>, world: &'s mut dyn World) -> Self {
        Scope {
            context,
            world,
            subagent: None,
        }
    }

    /// The same, inside a subagent.
    pub fn within<'w>(&'w mut self, subagent: &'w Subagent) -> Scope<'w> {
        Scope {
            context: self.context,
            world: self.world,
            subagent: Some(subagent),
        }
    }

    /// The line of an event that has no more than `fields` and its ids.
    pub fn line(
        &mut self,
        kind: &str,
        subtype: Option<&str>,
        fields: &Value,
        uuid: &str,
    ) -> String {
        to_line(&Line {
            kind,
            subtype,
            fields,
            session_id: self.world.conversation().session.id(),
            uuid,
        })
    }

    /// Prints a report on the CLI itself.
    pub fn system(&mut self, subtype: &str, fields: Value) -> Flow {
        let line = self.system_line(subtype, fields);
        self.world.emit(&line)
    }

    pub fn system_line(&mut self, subtype: &str, mut fields: Value) -> String {
        fields["written_at"] = timestamp().into();
        self.line("system", Some(subtype), &fields, &new_uuid())
    }

    /// The line of a `user` or `assistant` event in this conversation.
    pub fn message_line(&mut self, kind: &str, mut fields: Value, uuid: &str) -> String {
        fields["timestamp"] = timestamp().into();
        fields["parent_tool_use_id"] = Value::Null;
        if let Some(subagent) = self.subagent {
            let tags = json!({
                "parent_tool_use_id": subagent.call_id,
                "agent_id": subagent.id,
                "subagent_type": subagent.kind,
                "task_description": subagent.description,
            });
            merge(&mut fields, tags);
        }
        self.line(kind, None, &fields, uuid)
    }

    /// Prints a message in the user's name. `more` holds further fields of the event.
    pub fn user(&mut self, block: Value, more: Value) -> Flow {
        let mut fields = json!({"message": {"role": "user", "content": [block]}});
        merge(&mut fields, more);
        let line = self.message_line("user", fields, &new_uuid());
        self.world.emit(&line)
    }

    pub fn mode(&mut self) -> String {
        let settings = &self.world.conversation().settings;
        settings.permission_mode(self.context).into()
    }

    /// Changes the permission mode, and tells the host.
    pub fn set_mode(&mut self, mode: &str) -> Flow {
        match change_mode(self.context, self.world.conversation(), mode) {
            Some(status) => self.world.emit(&status),
            None => Ok(()),
        }
    }

    /// The model of this conversation.
    pub fn model(&mut self) -> String {
        match self.subagent {
            Some(subagent) => subagent.model.clone(),
            None => self.world.conversation().model(self.context),
        }
    }
}

/// Adds the members of the object `more` to the object `fields`.
pub fn merge(fields: &mut Value, more: impl Into<Value>) {
    if let (Value::Object(fields), Value::Object(more)) = (fields, more.into()) {
        Map::extend(fields, more);
    }
}

pub fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
