//! Answers the host's control requests: as the recording did, or else as the real CLI would.
//!
//! To add a request whose answer is always the same, add a row to [`FIXED_ANSWERS`]. One that reads
//! or changes the conversation gets an arm in [`answer`].

use serde_json::json;
use serde_json::value::RawValue;

use super::recorded_answers::standard_handshake;
use super::{Conversation, auth};
use crate::decode::{Json, entries};
use crate::protocol::messages::{self, Event, LocalCommand, System, User, to_raw, user_message};
use crate::replay::context::Context;
use crate::util::splice::{Splice, quote, with_changes};

/// Fields of `initialize`, and the field of the answer that says they were taken.
const ACKNOWLEDGEMENTS: &[(&str, &str)] = &[
    ("additionalDirectories", "additional_directories_applied"),
    ("disallowedTools", "disallowed_tools_applied"),
    ("hooks", "hooks_applied"),
    ("managedSettings", "managed_settings_applied"),
    ("mcpServers", "mcp_servers_applied"),
    ("plugins", "plugins_applied"),
    ("settings", "settings_applied"),
];

/// An answer that does not depend on the conversation.
enum Fixed {
    /// A success with no `response`.
    Done,
    /// A success with this JSON.
    Returns(&'static str),
    Fails(&'static str),
}

const FIXED_ANSWERS: &[(&str, Fixed)] = &[
    ("apply_flag_settings", Fixed::Done),
    (
        "cancel_async_message",
        Fixed::Returns(r#"{"cancelled":false}"#),
    ),
    ("interrupt", Fixed::Returns(r#"{"still_queued":[]}"#)),
    ("mcp_message", Fixed::Done),
    ("mcp_reconnect", Fixed::Done),
    ("mcp_toggle", Fixed::Done),
    (
        "rewind_files",
        Fixed::Fails("File rewinding is not enabled."),
    ),
    ("set_max_thinking_tokens", Fixed::Done),
    ("stop_task", Fixed::Returns("{}")),
];

const PERMISSION_MODES: [&str; 6] = [
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "dontAsk",
    "plan",
];

/// A control request from the host.
#[derive(Debug)]
pub struct HostRequest {
    /// As the host wrote it, which may be any JSON.
    pub id: Box<RawValue>,
    pub subtype: String,
    body: String,
}

impl HostRequest {
    /// `None` if the line has no `request`.
    pub fn parse(line: Json<'_>) -> Option<Self> {
        let body = line.get("request")?;
        Some(HostRequest {
            id: line
                .get("request_id")
                .map(Json::to_owned)
                .unwrap_or_default(),
            subtype: body.text_at("subtype").unwrap_or_default().into(),
            body: body.raw().into(),
        })
    }

    /// The `request` object.
    pub fn body(&self) -> Option<Json<'_>> {
        Json::parse(&self.body)
    }
}

/// The lines that answer `request`.
pub fn answer(
    context: &Context<'_>,
    conversation: &mut Conversation,
    request: &HostRequest,
) -> Vec<String> {
    let Some(body) = request.body() else {
        return Vec::new();
    };
    let id = &*request.id;
    match request.subtype.as_str() {
        "initialize" => return vec![initialize(context, conversation, id, body)],
        "set_model" => {
            let name = body.text_at("model").unwrap_or("default".into());
            conversation.settings.set_model(&name);
        }
        _ => {}
    }
    if let Some(lines) = recorded_answer(context, conversation, id, body) {
        return lines;
    }
    match request.subtype.as_str() {
        "set_model" => set_model(context, conversation, id, body),
        "set_permission_mode" => set_permission_mode(context, conversation, id, body),
        "mcp_status" => vec![success(id, &conversation.servers.status())],
        "mcp_set_servers" => {
            let added: Vec<_> = entries(body.get("servers")).map(|(name, _)| name).collect();
            vec![success(
                id,
                &json!({"added": added, "removed": [], "errors": {}}),
            )]
        }
        subtype => vec![fixed_answer(id, subtype)],
    }
}

fn success(id: &RawValue, response: &serde_json::Value) -> String {
    messages::success(id, Some(&to_raw(response)))
}

fn fixed_answer(id: &RawValue, subtype: &str) -> String {
    match FIXED_ANSWERS.iter().find(|(name, _)| *name == subtype) {
        Some((_, Fixed::Done)) => messages::success(id, None),
        Some((_, Fixed::Returns(json))) => messages::success(id, serde_json::from_str(json).ok()),
        Some((_, Fixed::Fails(error))) => messages::error(id, error, None),
        None => {
            let error = format!("Unsupported control request subtype: {subtype}");
            messages::error(id, &error, Some("unsupported_request"))
        }
    }
}

fn recorded_answer(
    context: &Context<'_>,
    conversation: &mut Conversation,
    id: &RawValue,
    body: Json<'_>,
) -> Option<Vec<String>> {
    let mut lines = conversation.answers.take(body)?;
    let session = quote(conversation.session.id());
    for line in &mut lines {
        let live = Splice::new(line)
            .replace("response.request_id", id.get())
            .replace("session_id", &session)
            .finish();
        *line = with_live_values(context, &live);
    }
    Some(lines)
}

fn with_live_values(context: &Context<'_>, line: &str) -> String {
    with_changes(line, context.live.values_in(line)).into_owned()
}

fn initialize(
    context: &Context<'_>,
    conversation: &mut Conversation,
    id: &RawValue,
    body: Json<'_>,
) -> String {
    let recorded = conversation
        .answers
        .take(body)
        .and_then(|mut lines| lines.pop());
    let is_recorded = recorded.is_some();
    let line = recorded.unwrap_or_else(standard_handshake);
    let mut splice = Splice::new(&line);
    splice.replace("response.request_id", id.get());
    for (field, acknowledgement) in ACKNOWLEDGEMENTS {
        if body.get(field).is_some_and(|value| !value.is_null()) {
            splice.set(&format!("response.response.{acknowledgement}"), "true");
        }
    }
    if !is_recorded {
        let account = auth::account(conversation.auth).to_string();
        let mode = quote(conversation.settings.permission_mode(context));
        splice
            .replace("response.response.account", &account)
            .replace("response.response.pid", &context.pid.to_string())
            .replace("response.response.current_permission_mode", &mode);
    }
    with_live_values(context, &splice.finish())
}

fn set_model(
    context: &Context<'_>,
    conversation: &mut Conversation,
    id: &RawValue,
    body: Json<'_>,
) -> Vec<String> {
    let mut lines = Vec::new();
    // After the first turn, the CLI also notes the change in the conversation.
    if let Some(typed) = body.text_at("model")
        && conversation.results > 0
    {
        let note = format!("<local-command-stdout>Set model to `{typed}`</local-command-stdout>");
        lines.push(conversation.line(&Event::User(User {
            is_replay: true,
            local_command_run: Some(LocalCommand {
                command: "model",
                args: &typed,
            }),
            ..User::new(&user_message(&note))
        })));
    }
    let model = conversation.settings.model(context);
    lines.push(success(id, &json!({ "model": model })));
    lines
}

fn set_permission_mode(
    context: &Context<'_>,
    conversation: &mut Conversation,
    id: &RawValue,
    body: Json<'_>,
) -> Vec<String> {
    let mode = &*body.text_at("mode").unwrap_or_default();
    if !PERMISSION_MODES.contains(&mode) {
        let modes = PERMISSION_MODES.join(", ");
        let error = format!("Cannot set permission mode: must be one of {modes}");
        return vec![messages::error(id, &error, Some("invalid_mode"))];
    }
    let args = &context.args;
    let may_bypass = args.has("--allow-dangerously-skip-permissions")
        || args.has("--dangerously-skip-permissions")
        || args.value("--permission-mode") == Some("bypassPermissions");
    if mode == "bypassPermissions" && !may_bypass {
        let error = "Cannot set permission mode to bypassPermissions because the session was not \
                     launched with --dangerously-skip-permissions";
        return vec![messages::error(id, error, Some("bypass_not_launched"))];
    }

    let mut lines = vec![success(id, &json!({ "mode": mode }))];
    if conversation.settings.permission_mode(context) != mode {
        lines.push(conversation.line(&Event::System(System::Status {
            status: (),
            permission_mode: mode,
        })));
    }
    conversation.settings.set_permission_mode(context, mode);
    lines
}
