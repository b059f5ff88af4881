//! Fits a recorded `init` event to the live call: its servers, its tools and its options.

use serde::Serialize;
use serde_json::Value;

use super::Conversation;
use super::extensions::{Command, Kind};
use super::mcp::{PLACEHOLDER_TOOL, State};
use super::settings::HostSettings;
use super::tools::{self, add_in_order};
use crate::decode::Json;
use crate::protocol::args::{tool_name, tool_prefix};
use crate::protocol::messages::to_json;
use crate::replay::context::{Context, Shells};
use crate::util::splice::{Splice, quote, remove};
use crate::versions::Fact;

#[derive(Serialize)]
struct ServerEntry<'a> {
    name: &'a str,
    status: &'a str,
    source: &'a str,
}

/// The event with the call's own MCP servers and their tools.
pub fn with_live_servers(context: &Context<'_>, conversation: &Conversation, init: &str) -> String {
    if conversation.servers.iter().next().is_none() {
        return init.into();
    }
    let mut splice = Splice::new(init);
    let mut tools = tools_in(&splice);
    // A built-in that shows a server's failure shows it for each of the live ones.
    let recorded_statuses = splice.find("mcp_servers.*.status");
    let mut trouble = recorded_statuses
        .into_iter()
        .filter_map(Json::text)
        .find(|status| status != "connected");
    if trouble.is_none() && has_zero_tools_fault(context) {
        trouble = Some("pending".into());
    }

    let mut entries = Vec::new();
    for server in conversation.servers.iter() {
        let name = server.name();
        let status = match trouble.as_deref() {
            Some(trouble) if server.state != State::Disabled => trouble,
            _ => server.status(),
        };
        entries.push(ServerEntry {
            name,
            status,
            source: server.source(),
        });
        let prefix = tool_prefix(name);
        if server.tools().is_some() || status != "connected" {
            tools.retain(|tool| !tool.starts_with(&prefix));
        }
        if status == "connected" && !tools.iter().any(|tool| tool.starts_with(&prefix)) {
            let own = server
                .tools()
                .unwrap_or_else(|| assumed_tools(context, &prefix));
            tools.extend(own.iter().map(|tool| tool_name(name, tool)));
        }
    }
    if let Some(first) = tools.iter().position(|tool| tool.starts_with("mcp__")) {
        tools[first..].sort();
    }
    splice
        .replace("mcp_servers", &to_json(&entries))
        .replace("tools", &to_json(&tools))
        .finish()
}

/// The event with the call's own tool list, permission mode, login and folders.
pub fn with_live_options(context: &Context<'_>, conversation: &Conversation, init: &str) -> String {
    let args = &context.args;
    let mut splice = Splice::new(init);
    let tools = tools::for_call(context, conversation, tools_in(&splice));
    let own_agents = conversation.settings.agents(context);
    if !own_agents.is_empty() {
        let known = splice.find("agents.*").into_iter().filter_map(Json::text);
        let mut agents: Vec<String> = known.map(Into::into).collect();
        add_in_order(&mut agents, own_agents.keys().map(String::as_str));
        splice.replace("agents", &to_json(&agents));
    }
    let key_source = conversation.auth.key_source();
    let mode = conversation.settings.permission_mode(context);
    splice
        .replace("tools", &to_json(&tools))
        .replace("permissionMode", &quote(mode))
        .replace("apiKeySource", &quote(key_source));
    add_extensions(&mut splice, &conversation.settings);
    if let Some(worktree) = &context.worktree {
        let folder = quote(&worktree.to_string_lossy());
        splice
            .replace("cwd", &folder)
            .replace("original_cwd", &folder);
    }
    if let Shells::Windows { powershell, .. } = &context.shells {
        let pipe = format!(r"\\.\pipe\LOCAL\cc-msg-{:032x}", context.pid);
        splice
            .replace("messaging_socket_path", &quote(&pipe))
            .set("powershell_path", &quote(&powershell.to_string_lossy()));
    }
    let folders = &conversation.settings.more_folders;
    if !folders.is_empty() {
        splice.replace("additional_directories", &to_json(folders));
    }
    let has_commands = !args.has("--disable-slash-commands");
    if !has_commands {
        splice
            .replace("slash_commands", "[]")
            .replace("skills", "[]");
    }
    let mut init = splice.finish();
    if !has_commands {
        init = remove(&init, "terminal_slash_commands");
    }
    if args.has("--bare") {
        init = remove(&init, "memory_paths");
    }
    init
}

fn add_extensions(init: &mut Splice<'_>, settings: &HostSettings) {
    let extensions = &settings.extensions;
    let list = |init: &Splice<'_>, name: &str| -> Vec<Value> {
        let recorded = init.find(name).pop();
        serde_json::from_str(recorded.map_or("[]", Json::raw)).unwrap_or_default()
    };
    if !extensions.commands.is_empty() {
        let name_of = |command: &Command| Value::from(command.name.as_str());
        let commands = extensions.among_commands(list(init, "slash_commands"), |command| {
            Some(name_of(command))
        });
        let skills = extensions.among_commands(list(init, "skills"), |command| {
            (command.kind == Kind::Skill).then(|| name_of(command))
        });
        init.replace("slash_commands", &to_json(&commands))
            .replace("skills", &to_json(&skills));
    }
    if !extensions.plugins.is_empty() {
        let plugins: Vec<_> = extensions
            .described_plugins()
            .chain(list(init, "plugins"))
            .collect();
        init.replace("plugins", &to_json(&plugins));
    }
    if !extensions.plugin_errors.is_empty() {
        init.set("plugin_errors", &to_json(&extensions.plugin_errors));
    }
    if let Some(style) = settings.output_style() {
        init.replace("output_style", &quote(style));
    }
}

fn tools_in(init: &Splice<'_>) -> Vec<String> {
    let tools = init.find("tools.*").into_iter().filter_map(Json::text);
    tools.map(Into::into).collect()
}

/// The tools of a server that has not listed its own: those that the host allows, and a placeholder.
fn assumed_tools<'a>(context: &'a Context<'_>, prefix: &str) -> Vec<&'a str> {
    let allowed = context.args.tools("--allowed-tools");
    let own = allowed
        .filter_map(|tool| tool.strip_prefix(prefix))
        .filter(|tool| *tool != "*");
    own.chain([PLACEHOLDER_TOOL]).collect()
}

/// Whether tool search leaves this call without its MCP tools. `ENABLE_TOOL_SEARCH=false` cures it.
fn has_zero_tools_fault(context: &Context<'_>) -> bool {
    let searches = !matches!(
        context.variable("ENABLE_TOOL_SEARCH"),
        None | Some("false" | "0")
    );
    searches
        && context.args.value("--tools") == Some("")
        && context.profile().has(Fact::ZeroToolsFault)
}
