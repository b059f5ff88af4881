//! The answer to `initialize`.

use super::{HostRequest, listings};
use crate::decode::Json;
use crate::protocol::messages::to_json;
use crate::protocol::settings::launch_field;
use crate::replay::context::Context;
use crate::replay::front::recorded_answers::standard_handshake;
use crate::replay::front::{Conversation, auth};
use crate::util::splice::{Splice, quote, with_changes};

/// When the CLI takes a field of `initialize`.
enum Taken {
    Always,
    /// If `--initialize-fields` names it.
    IfAnnounced,
    WithFlag(&'static str),
}

/// Each field, and the field of the answer that says whether it was taken.
const ACKNOWLEDGEMENTS: [(&str, &str, Taken); 7] = [
    (
        "additionalDirectories",
        "additional_directories_applied",
        Taken::IfAnnounced,
    ),
    (
        "disallowedTools",
        "disallowed_tools_applied",
        Taken::IfAnnounced,
    ),
    ("hooks", "hooks_applied", Taken::Always),
    (
        "managedSettings",
        "managed_settings_applied",
        Taken::WithFlag("--managed-settings-in-initialize"),
    ),
    (
        "mcpServers",
        "mcp_servers_applied",
        Taken::WithFlag("--await-initialize"),
    ),
    (
        "plugins",
        "plugins_applied",
        Taken::WithFlag("--await-initialize"),
    ),
    ("settings", "settings_applied", Taken::IfAnnounced),
];

/// The line that answers `request`: the `recorded` one, or else the pinned release's for this call.
pub fn line(
    context: &Context<'_>,
    conversation: &Conversation,
    request: &HostRequest,
    recorded: Option<String>,
) -> String {
    let is_recorded = recorded.is_some();
    let line = recorded.unwrap_or_else(|| for_call(context, conversation));
    let mut splice = Splice::new(&line);
    // A host may read its version and its login here, so they agree with `--version` and `auth status`.
    let options = context.options();
    if !is_recorded || options.as_version.is_some() {
        let version = quote(&context.manifest.version);
        splice.replace("response.response.claude_code_version", &version);
    }
    if !is_recorded || options.auth.is_some() {
        let account = auth::account(context, conversation.auth).to_string();
        splice.replace("response.response.account", &account);
    }
    splice.replace("response.request_id", request.id.get());
    for (field, acknowledgement, taken) in ACKNOWLEDGEMENTS {
        if !request.has(field) {
            continue;
        }
        let is_empty = request.get(field).is_some_and(has_no_members);
        if is_empty && matches!(field, "mcpServers" | "plugins") {
            continue;
        }
        let is_taken = match taken {
            Taken::Always => true,
            Taken::IfAnnounced => launch_field(&context.args, request.body(), field).is_some(),
            Taken::WithFlag(flag) => context.args.has(flag),
        };
        splice.set(
            &format!("response.response.{acknowledgement}"),
            &is_taken.to_string(),
        );
    }
    let line = splice.finish();
    with_changes(&line, context.live.values_in(&line)).into_owned()
}

fn has_no_members(value: Json<'_>) -> bool {
    value.items().next().is_none() && value.entries().next().is_none()
}

fn for_call(context: &Context<'_>, conversation: &Conversation) -> String {
    let line = standard_handshake();
    let mut splice = Splice::new(&line);
    let mode = quote(conversation.settings.permission_mode(context));
    splice
        .replace("response.response.pid", &context.pid.to_string())
        .replace("response.response.current_permission_mode", &mode);
    if conversation.session.record.deferred.is_some() {
        splice
            .set("response.response.resumes_deferred_tool", "true")
            .replace("response.response.session_state", &quote("running"))
            .replace("response.response.work_in_flight.busy", "true");
    }
    let settings = &conversation.settings;
    let extensions = &settings.extensions;
    if !extensions.commands.is_empty() || context.args.has("--disable-slash-commands") {
        splice.replace(
            "response.response.commands",
            &to_json(&listings::commands(context, extensions)),
        );
    }
    if !settings.agents(context).is_empty() {
        splice.replace(
            "response.response.agents",
            &to_json(&listings::agents(context, settings)),
        );
    }
    if !extensions.output_styles.is_empty() {
        splice.replace(
            "response.response.available_output_styles",
            &to_json(&listings::output_styles(extensions)),
        );
    }
    if let Some(style) = settings.output_style() {
        splice.replace("response.response.output_style", &quote(style));
    }
    if context.args.value("--permission-prompt-tool") == Some("stdio") {
        splice
            .set("response.response.host_worded_asks", "true")
            .set("response.response.host_worded_ask_rules", "true");
    }
    splice.finish()
}
