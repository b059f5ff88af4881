//! What a request from the CLI asks for.

use serde_json::{Map, Value};

use crate::protocol::script::{STOCK_ANSWER, STOCK_FIELD, texts};

/// The CLI adds these to the conversation when it wants a text for its own interface.
const CHORE_PROMPTS: [&str; 2] = ["[SUGGESTION MODE", "Describe your most recent action in"];

/// How the CLI leads into the words of a hook.
const HOOK_LEADS: [&str; 3] = [
    "hook additional context:",
    "hook success:",
    "hook blocking error",
];

const SIDE_QUESTION: &str = "<system-reminder>This is a side question";

/// The body of a request to the Messages API.
pub(super) struct Request<'a>(pub &'a Value);

/// Why the CLI makes a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The next message of the conversation, or of a subagent.
    Conversation,
    /// The host's `side_question`, which is no part of the conversation.
    SideQuestion,
    /// The CLI's own needs: a warm-up, a quota check, a title, a suggestion, a summary of a page.
    Chore,
}

impl<'a> Request<'a> {
    /// `session_has_tools` says whether an earlier request of the same session offered tools.
    pub fn purpose(&self, session_has_tools: bool) -> Purpose {
        let texts = self.latest_texts();
        let last = texts.last().copied().unwrap_or_default();
        if texts.iter().any(|text| text.starts_with(SIDE_QUESTION)) {
            return Purpose::SideQuestion;
        }
        let is_warm_up = last == "Warmup" || self.0["max_tokens"] == 1;
        if is_warm_up || CHORE_PROMPTS.iter().any(|start| last.starts_with(start)) {
            return Purpose::Chore;
        }
        if self.has_tools() {
            return Purpose::Conversation;
        }
        // A conversation always has a list of tools, which `--tools ""` leaves empty. It asks for
        // structured output through a tool, never through a schema.
        let small_model = self.0["model"]
            .as_str()
            .is_some_and(|model| model.contains("haiku"));
        let is_chore = if self.0["tools"].is_array() {
            small_model && session_has_tools
        } else {
            small_model || session_has_tools
        };
        if is_chore || self.schema().is_some() {
            Purpose::Chore
        } else {
            Purpose::Conversation
        }
    }

    pub fn has_tools(&self) -> bool {
        self.0["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty())
    }

    /// Text that names the session.
    pub fn session(&self) -> Option<&'a str> {
        self.0["metadata"]["user_id"].as_str()
    }

    /// The texts of the latest user message, tool results included.
    pub fn latest_texts(&self) -> Vec<&'a str> {
        texts(self.latest_content("user"))
    }

    /// The texts of the whole conversation, in order.
    pub fn all_texts(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let messages = self.0["messages"].as_array().into_iter().flatten();
        messages.flat_map(|message| texts(&message["content"]))
    }

    /// What hooks gave the model. For newer models it stands in system messages after the user's.
    pub fn hook_texts(&self) -> Vec<&'a str> {
        let messages = self.0["messages"].as_array().into_iter().flatten();
        let notes = messages
            .rev()
            .take_while(|message| message["role"] == "system");
        let notes = notes.flat_map(|message| texts(&message["content"]));
        let from_first_hook = |note: &'a str| {
            let starts = HOOK_LEADS.iter().filter_map(|lead| note.find(lead));
            Some(&note[starts.min()?..])
        };
        notes.filter_map(from_first_hook).collect()
    }

    /// The id, the tool and the error of each call that has just failed.
    pub fn failed_calls(&self) -> Vec<FailedCall> {
        let blocks = |role| self.latest_content(role).as_array().into_iter().flatten();
        let mut failed = Vec::new();
        for result in blocks("user").filter(|block| block["is_error"] == true) {
            let call = blocks("assistant").find(|call| call["id"] == result["tool_use_id"]);
            let Some(call) = call else { continue };
            failed.push(FailedCall {
                id: call["id"].as_str().unwrap_or_default().into(),
                tool: call["name"].as_str().unwrap_or_default().into(),
                error: texts(&result["content"]).concat(),
            });
        }
        failed
    }

    /// A short answer for a chore, in the shape that it asks for.
    pub fn stock_answer(&self) -> String {
        self.schema()
            .map_or(STOCK_ANSWER.into(), |schema| sample_of(schema).to_string())
    }

    fn schema(&self) -> Option<&'a Value> {
        self.0
            .pointer("/output_config/format/schema")
            .or(self.0.pointer("/output_format/schema"))
    }

    fn latest_content(&self, role: &str) -> &'a Value {
        let mut messages = self.0["messages"].as_array().into_iter().flatten();
        let latest = messages.rfind(|message| message["role"] == role);
        latest.map_or(&Value::Null, |message| &message["content"])
    }
}

/// A scripted tool call whose result was an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedCall {
    /// The id of the call.
    pub id: String,
    /// The name of the tool.
    pub tool: String,
    /// The text of the result.
    pub error: String,
}

/// The simplest value that fits a JSON schema.
fn sample_of(schema: &Value) -> Value {
    if let Some(choice) = schema["enum"].get(0) {
        return choice.clone();
    }
    match schema["type"].as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            let members = properties.map(|(name, schema)| (name.clone(), sample_of(schema)));
            members.collect::<Map<_, _>>().into()
        }
        Some("array") => Value::Array(Vec::new()),
        Some("boolean") => true.into(),
        Some("integer" | "number") => 0.into(),
        _ => STOCK_FIELD.into(),
    }
}
