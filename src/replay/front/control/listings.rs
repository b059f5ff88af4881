//! The lists of commands, skills, agents, plugins and styles that several answers have.

use serde_json::{Value, json};

use super::{Answer, fixed_part};
use crate::cassette::builtin_line;
use crate::replay::context::Context;
use crate::replay::front::Conversation;
use crate::replay::front::extensions::{Command, Extensions, Kind};
use crate::replay::front::recorded_answers::standard_list;
use crate::replay::front::settings::HostSettings;

pub(super) fn commands(context: &Context<'_>, extensions: &Extensions) -> Vec<Value> {
    if context.args.has("--disable-slash-commands") {
        return Vec::new();
    }
    extensions.among_commands(standard_list("commands"), |command| {
        Some(command.described_for_menu())
    })
}

pub(super) fn agents(context: &Context<'_>, settings: &HostSettings) -> Vec<Value> {
    let mut agents = standard_list("agents");
    for (name, definition) in settings.agents(context) {
        agents.retain(|agent| agent["name"] != name);
        let mut entry = json!({"name": name, "description": definition["description"]});
        if definition["model"].is_string() {
            entry["model"] = definition["model"].clone();
        }
        agents.push(entry);
    }
    agents.sort_by_key(|agent| agent["name"].as_str().map(str::to_lowercase));
    agents
}

pub(super) fn output_styles(extensions: &Extensions) -> Vec<Value> {
    let mut styles = standard_list("available_output_styles");
    styles.extend(extensions.output_styles.iter().map(|name| json!(name)));
    styles
}

pub(super) fn reload_plugins(context: &Context<'_>, conversation: &Conversation) -> Answer {
    let extensions = &conversation.settings.extensions;
    let init: Value = builtin_line("sdk/handshake", "system")
        .parse()
        .unwrap_or_default();
    let builtin = init["plugins"].as_array().cloned().unwrap_or_default();
    Answer::returning(json!({
        "commands": commands(context, extensions),
        "agents": agents(context, &conversation.settings),
        "plugins": Vec::from_iter(extensions.described_plugins().chain(builtin)),
        "mcpServers": conversation.servers.described(),
        "error_count": extensions.plugin_errors.len(),
    }))
}

pub(super) fn reload_skills(extensions: &Extensions) -> Answer {
    let mut skills: Vec<_> = extensions.for_model().map(Command::described).collect();
    let commands = standard_list("commands");
    let usage = fixed_part("get_context_usage");
    for skill in usage["skills"]["skillFrontmatter"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let mut entry =
            json!({"name": skill["name"], "description": "", "argumentHint": "", "builtin": true});
        let command = commands
            .iter()
            .find(|command| command["name"] == skill["name"]);
        if let Some(aliases) = command.and_then(|command| command.get("aliases")) {
            entry["aliases"] = aliases.clone();
        }
        skills.push(entry);
    }
    Answer::returning(json!({ "skills": skills }))
}

pub(super) fn skills_dialog(extensions: &Extensions) -> Answer {
    let mut commands = Vec::from_iter(&extensions.commands);
    commands.retain(|command| command.kind == Kind::Skill || !command.is_of_plugin());
    commands.sort_by_key(|command| (command.source(), &command.name));
    let mut skills = Vec::new();
    for command in commands {
        let mut entry = json!({
            "name": command.name,
            "display_name": command.described()["name"],
            "description": command.description,
            "source": command.source(),
            "tokens": (command.name.len() + command.description.len()).div_ceil(3),
            "state": "on",
            "advertised": command.header["disable-model-invocation"] != true,
            "handles": {},
        });
        if command.is_of_plugin() {
            entry["locked_by"] = "plugin".into();
        }
        skills.push(entry);
    }
    Answer::returning(json!({ "skills": skills }))
}
