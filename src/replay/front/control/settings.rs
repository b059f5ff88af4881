//! The requests that show and change the settings.

use serde_json::{Value, json};

use super::{Answer, HostRequest, fixed_part, modes};
use crate::protocol::settings::Source;
use crate::replay::context::Context;
use crate::replay::front::Conversation;
use crate::replay::front::settings::{HostSettings, offered_model};

pub(super) fn show(context: &Context<'_>, conversation: &Conversation) -> Answer {
    let settings = &conversation.settings;
    let mut effective = json!({});
    let mut sources: Vec<Value> = Vec::new();
    for file in settings.files() {
        merge(&mut effective, &file.value);
        match sources.last_mut() {
            Some(last) if last["source"] == file.source.name() => {
                merge(&mut last["settings"], &file.value)
            }
            _ => sources.push(json!({"source": file.source.name(), "settings": file.value})),
        }
    }
    sources.retain(|source| source["settings"] != json!({}));

    let model = conversation.model(context);
    let takes_effort = offered_model(&model).is_some();
    let mut response = fixed_part("get_settings");
    response["effective"] = effective;
    response["sources"] = sources.into();
    response["applied"]["model"] = model.into();
    response["applied"]["effort"] = takes_effort.then(|| settings.effort(context)).into();
    response["applied"]["ultracodeAvailable"] = takes_effort.into();
    Answer::returning(response)
}

/// Objects are merged by key, and lists are joined.
fn merge(lower: &mut Value, higher: &Value) {
    match (lower, higher) {
        (Value::Object(members), Value::Object(more)) => {
            for (key, value) in more {
                merge(members.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => {
            for item in more {
                if item.is_object() || !items.contains(item) {
                    items.push(item.clone());
                }
            }
        }
        (lower, _) => *lower = higher.clone(),
    }
}

/// Each key replaces what an earlier such request gave it, and null takes that away.
pub(super) fn apply(
    context: &Context<'_>,
    conversation: &mut Conversation,
    request: &HostRequest,
) -> Answer {
    let Value::Object(given) = request.value("settings") else {
        return Answer::error(
            "apply_flag_settings requires `settings` to be an object, got undefined",
        );
    };
    let mut note = None;
    if let Some(model) = given.get("model") {
        note = modes::change_model(
            context,
            conversation,
            model.as_str().unwrap_or("default"),
            str::to_owned,
        );
    }
    let applied = &mut conversation.settings.applied;
    applied.extend(given);
    applied.retain(|_, value| !value.is_null());
    Answer::done().preceded_by(note)
}

pub(super) fn list_hooks(context: &Context<'_>, settings: &HostSettings) -> Answer {
    let mut hooks = Vec::new();
    for file in settings.files() {
        let label = match file.source {
            Source::User => "User settings (~/.claude/settings.json)",
            Source::Project => "Project settings (.claude/settings.json)",
            Source::Local => "Local settings (.claude/settings.local.json)",
            Source::Flag => "Startup settings (--settings option)",
        };
        for (mut entry, config) in described_hooks(&file.value["hooks"]) {
            entry["source"] = file.source.name().into();
            entry["sourceLabel"] = label.into();
            if file.source != Source::Flag {
                entry["editable"] = json!({"matcher": entry["matcher"], "config": config});
            }
            hooks.push(entry);
        }
    }
    for plugin in &settings.extensions.plugins {
        for (mut entry, _) in described_hooks(&plugin.hooks) {
            entry["source"] = "pluginHook".into();
            entry["sourceLabel"] = "Plugin hooks (~/.claude/plugins/*/hooks/hooks.json)".into();
            entry["pluginName"] = plugin.id().into();
            hooks.push(entry);
        }
    }

    let mut response = fixed_part("get_hooks_listing");
    let mut events = Vec::new();
    let mut in_order = Vec::new();
    for event in response["eventCatalog"].as_array().into_iter().flatten() {
        let own: Vec<_> = hooks
            .iter()
            .filter(|hook| hook["event"] == event["name"])
            .cloned()
            .collect();
        if !own.is_empty() {
            let mut event = event.clone();
            event["hookCount"] = own.len().into();
            events.push(event);
            in_order.extend(own);
        }
    }
    response["events"] = events.into();
    response["hooks"] = in_order.into();
    response["policy"]["allDisabled"] = (!settings.runs_command_hooks(context)).into();
    Answer::returning(response)
}

/// Each hook in a `hooks` object, as it is listed and as it was written.
fn described_hooks(events: &Value) -> Vec<(Value, &Value)> {
    let mut hooks = Vec::new();
    for (event, groups) in events.as_object().into_iter().flatten() {
        for group in groups.as_array().into_iter().flatten() {
            for config in group["hooks"].as_array().into_iter().flatten() {
                let (label, text) = match config["type"].as_str() {
                    Some("command") => ("Command", &config["command"]),
                    Some("http") => ("URL", &config["url"]),
                    _ => ("Prompt", &config["prompt"]),
                };
                let mut entry = json!({
                    "event": event,
                    "matcher": group["matcher"].as_str().unwrap_or_default(),
                    "type": config["type"],
                    "displayText": config.get("statusMessage").unwrap_or(text),
                    "commandText": text,
                    "contentLabel": label,
                });
                for field in ["timeout", "statusMessage"] {
                    if let Some(value) = config.get(field) {
                        entry[field] = value.clone();
                    }
                }
                hooks.push((entry, config));
            }
        }
    }
    hooks
}
