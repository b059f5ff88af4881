//! Answers the host's control requests as the real CLI would, where that needs no I/O.
//!
//! A request whose answer is always the same is a member of `releases/control.json`. One that reads
//! or changes the conversation has an arm in [`answer`], or in `io::control` if it needs the machine.

mod answer;
pub mod claim;
pub mod initialize;
mod listings;
mod modes;
pub mod queue;
mod request;
mod servers;
mod settings;
mod status;
mod title;

use serde_json::json;

pub use self::answer::{Answer, fixed_part};
pub use self::modes::change_mode;
pub use self::request::HostRequest;
pub use self::servers::named_server;
pub use self::title::{Title, title_set_by};
use super::recorded_answers::standard_models;
use super::{Conversation, usage};
use crate::replay::context::Context;

/// Carries out `request`, and returns its answer.
pub fn answer(
    context: &Context<'_>,
    conversation: &mut Conversation,
    request: &HostRequest,
) -> Answer {
    match request.subtype.as_str() {
        "apply_flag_settings" => settings::apply(context, conversation, request),
        "background_tasks" if request.has("tool_use_id") => {
            Answer::returning(json!({"backgrounded": false}))
        }
        "background_tasks" => Answer::returning(json!({})),
        "channel_enable" => servers::enable_channel(&conversation.servers, request),
        "export_conversation" => Answer::returning(conversation.activity.export()),
        "generate_session_title" => title::generate(conversation, request),
        "get_binary_version" => {
            let mut response = fixed_part("get_binary_version");
            response["version"] = context.manifest.version.as_str().into();
            Answer::returning(response)
        }
        "get_context_usage" => Answer::returning(usage::context_usage(context, conversation)),
        "get_hooks_listing" => settings::list_hooks(context, &conversation.settings),
        "get_session_cost" => Answer::returning(json!({"text": usage::cost_text(conversation)})),
        "get_settings" => settings::show(context, conversation),
        "get_skills_dialog" => listings::skills_dialog(&conversation.settings.extensions),
        "get_status" => status::show(context, conversation),
        "get_usage" => Answer::returning(usage::session_usage(conversation)),
        "list_models" => Answer::returning(json!({"models": standard_models()})),
        "mcp_clear_auth" => servers::clear_auth(&conversation.servers, request),
        "mcp_message" => servers::notify(&mut conversation.servers, request),
        "mcp_oauth_callback_url" => servers::finish_oauth(request),
        "mcp_reconnect" => servers::reconnect(&mut conversation.servers, request),
        "mcp_set_servers" => servers::set_servers(&mut conversation.servers, request),
        "mcp_status" => servers::status(&conversation.servers, request),
        "mcp_toggle" => servers::toggle(&mut conversation.servers, request),
        "reload_output_styles" => {
            let styles = listings::output_styles(&conversation.settings.extensions);
            Answer::returning(json!({ "available_output_styles": styles }))
        }
        "reload_plugins" => listings::reload_plugins(context, conversation),
        "reload_skills" => listings::reload_skills(&conversation.settings.extensions),
        "remote_control" if !request.is_true("enabled") => Answer::done(),
        "rename_session" => title::rename(conversation, request),
        "set_mcp_permission_mode_override" => servers::override_mode(conversation, request),
        "set_model" => modes::set_model(context, conversation, request),
        "set_permission_mode" => modes::set_permission_mode(context, conversation, request),
        subtype => Answer::fixed(subtype),
    }
}
