//! Takes the prompts that wait in the inbox, several at a time where the CLI does.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Conversation;
use super::inbox::{Inbox, Prompt};
use crate::decode::Json;
use crate::protocol::args::prompt_of;
use crate::protocol::messages::{self, Event, PromptState, User, user_message};
use crate::protocol::queue;

impl Inbox {
    /// The queued prompts up to the first that needs a turn of its own.
    pub fn take_queued(&mut self) -> Vec<Prompt> {
        let prompts = self.prompts.iter();
        let count = prompts.take_while(|prompt| prompt.may_join()).count();
        self.prompts.drain(..count).collect()
    }

    /// `first`, merged with the prompts that were queued behind it.
    pub fn merge_queued(&mut self, first: Prompt) -> Prompt {
        if self.never_merges || !first.may_join() {
            return first;
        }
        let mut parts = self.take_queued();
        if parts.is_empty() {
            return first;
        }
        parts.insert(0, first);
        Prompt::of_parts(parts)
    }
}

impl Prompt {
    fn may_join(&self) -> bool {
        self.is_queued && self.can_share_turn
    }

    /// It has the last `uuid` among them.
    fn of_parts(mut parts: Vec<Prompt>) -> Self {
        let contents: Vec<_> = parts.iter().map(Prompt::sent_content).collect();
        let content = queue::merged(&Vec::from_iter(contents.iter().map(|it| &***it)));
        let line = messages::prompt(&content);
        let echoes = parts.iter().any(|part| part.echo.is_some());
        let uuid = parts.iter_mut().rev().find_map(|part| part.uuid.take());
        Prompt {
            text: Json::parse(&line).map(prompt_of).unwrap_or_default(),
            echo: echoes.then(|| user_message(&content)),
            content: Some(content.into()),
            uuid,
            is_queued: true,
            merged: parts,
            ..Prompt::default()
        }
    }

    /// The event that `--replay-user-messages` prints for it.
    pub fn echo_line(&self, message: &RawValue, conversation: &mut Conversation) -> String {
        let event = Event::User(User {
            is_replay: true,
            ..User::new(message)
        });
        event.line_with_id(conversation.session.id(), self.id())
    }
}

/// The host's ids for the prompts that a turn answers.
#[derive(Debug, Clone)]
pub struct PromptIds {
    /// That of the prompt which started the turn.
    pub own: String,
    pub all: Vec<String>,
}

impl PromptIds {
    pub fn of(prompt: &Prompt) -> Option<Self> {
        let parts = prompt.merged.iter().chain([prompt]);
        Some(PromptIds {
            own: prompt.uuid.clone()?,
            all: parts.filter_map(|part| part.uuid.clone()).collect(),
        })
    }

    /// The fields by which an event names them.
    pub fn fields(&self) -> Value {
        json!({"user_message_uuid": self.own, "user_message_uuids": self.all})
    }
}

impl Conversation {
    /// The event that says how far the prompt with this `uuid` has come.
    pub fn lifecycle(&mut self, command_uuid: &str, state: PromptState) -> String {
        self.line(&Event::CommandLifecycle {
            command_uuid,
            state,
        })
    }
}
