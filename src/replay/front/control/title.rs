//! The requests that give a session its title.

use serde_json::json;

use super::{Answer, HostRequest};
use crate::decode::Json;
use crate::protocol::messages::{Event, System};
use crate::protocol::script::STOCK_FIELD;
use crate::replay::front::Conversation;

/// The CLI makes no title from a description that is shorter.
const SHORTEST_DESCRIPTION: usize = 10;
const LONGEST_TITLE: usize = 200;

/// A title for the transcript.
pub enum Title {
    Chosen(String),
    Generated(String),
}

pub(super) fn rename(conversation: &mut Conversation, request: &HostRequest) -> Answer {
    let Some(typed) = request.text("title") else {
        return Answer::error("rename_session: title must be a string");
    };
    if request
        .text("session_id")
        .is_some_and(|id| id != conversation.session.id())
    {
        return Answer::error("session_id is not the current session");
    }
    let title = tidied(&typed);
    if title.is_empty() {
        return Answer::error("title must be non-empty");
    }
    let event = conversation.line(&Event::System(System::SessionTitleChanged {
        title: &title,
        renamed_remotely: request
            .text("source")
            .is_none_or(|source| source == "remote"),
    }));
    Answer::done().preceded_by([event])
}

pub(super) fn generate(conversation: &Conversation, request: &HostRequest) -> Answer {
    let Some(description) = request.text("description") else {
        return Answer::error("generate_session_title: description must be a string");
    };
    let title = match &conversation.session.record.title {
        Some(chosen) if request.is_true("persist") => Some(chosen.as_str()),
        _ if description.trim().chars().count() < SHORTEST_DESCRIPTION => None,
        _ => Some(STOCK_FIELD),
    };
    Answer::returning(json!({ "title": title }))
}

/// The title that the session gets from `request`, which had the control response `response`.
pub fn title_set_by(request: &HostRequest, response: Json<'_>) -> Option<Title> {
    match request.subtype.as_str() {
        "rename_session" | "initialize" => Some(Title::Chosen(tidied(&request.text("title")?))),
        "generate_session_title" if request.is_true("persist") => {
            Some(Title::Generated(response.text_at("response.title")?.into()))
        }
        _ => None,
    }
}

fn tidied(title: &str) -> String {
    let on_one_line = title.trim().replace(char::is_control, " ");
    on_one_line.chars().take(LONGEST_TITLE).collect()
}
