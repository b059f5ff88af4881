//! The options that the matcher compares. They are normalised, so that the SDK, the spelling of a
//! flag, the output format, a token or a port makes no difference.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Args, is_uuid, mcp};
use crate::decode::{Json, entries, items};

/// Normalised values by field. A field is a flag's name without its dashes, or a variable's name.
pub type Options = BTreeMap<String, String>;

/// The field for the commands and arguments of the stdio MCP servers.
pub const MCP_COMMAND: &str = "mcp-command";

/// These change how a turn is delivered, not what happens in it.
const DELIVERY: &[&str] = &[
    "await-initialize",
    "debug",
    "debug-file",
    "debug-to-stderr",
    "include-partial-messages",
    "input-format",
    "output-format",
    "print",
    "replay-user-messages",
    "session-id",
    "verbose",
];

/// Fields of `initialize` that another SDK passes as flags.
const FROM_INITIALIZE: &[(&str, &str)] = &[
    ("agents", "agents"),
    ("appendSystemPrompt", "append-system-prompt"),
    ("disallowedTools", "disallowed-tools"),
    ("jsonSchema", "json-schema"),
    ("settings", "settings"),
    ("systemPrompt", "system-prompt"),
];

/// A cassette does not hold a file's content, and a temporary file's name changes.
const A_FILE: &str = "(a file)";

/// Flags whose values are a set of names.
const NAME_LISTS: &[&str] = &[
    "add-dir",
    "allowed-tools",
    "betas",
    "disallowed-tools",
    "plugin-dir",
    "setting-sources",
    "tools",
];

/// The MCP servers of a call, from all the places that may name them.
#[derive(Default)]
struct Servers {
    names: BTreeSet<String>,
    commands: BTreeSet<String>,
}

impl Servers {
    fn add(&mut self, config: Json<'_>) {
        for server in mcp::servers_in(config).unwrap_or_default() {
            self.names
                .insert(format!("{} ({})", server.name, server.transport()));
            if let Some(command) = server.comparable_command() {
                self.commands.insert(format!("{}: {command}", server.name));
            }
        }
    }

    fn put_into(self, options: &mut Options) {
        if !self.names.is_empty() {
            options.insert("mcp-config".into(), Vec::from_iter(self.names).join(","));
        }
        if !self.commands.is_empty() {
            let commands = Vec::from_iter(self.commands).join(" ; ");
            options.insert(MCP_COMMAND.into(), mask(&commands));
        }
    }
}

impl Args {
    /// The options of this call, with those of the host's `initialize` request.
    pub fn options(&self, initialize: Option<Json<'_>>) -> Options {
        let mut options = Options::new();
        let mut servers = Servers::default();
        for (flag, value) in self.given() {
            let field = flag.trim_start_matches('-');
            let value = value.unwrap_or_default();
            let is_default_mode =
                field == "permission-mode" && matches!(value, "default" | "manual");
            if is_default_mode || DELIVERY.contains(&field) {
                continue;
            }
            if field == "mcp-config"
                && let Some(config) = json_object(value)
            {
                servers.add(config);
                continue;
            }
            options.insert(field.into(), mask(&self.normalised(flag, value)));
        }
        if let Some(request) = initialize {
            servers.add(request);
            for name in mcp::in_process_servers(request) {
                servers.names.insert(format!("{name} (sdk)"));
            }
            add_initialize_options(request, &mut options);
        }
        servers.put_into(&mut options);
        options
    }

    /// The same options as the host wrote them, with their order, UUIDs and file names, which a
    /// mask may match.
    pub fn verbatim_options(&self, initialize: Option<Json<'_>>) -> Options {
        let mut values = BTreeMap::<&str, Vec<String>>::new();
        for (flag, value) in self.given() {
            let field = flag.trim_start_matches('-');
            if let Some(value) = value
                && field != "resume"
                && !DELIVERY.contains(&field)
            {
                let text = json_object(value).map_or_else(|| value.into(), canonical);
                values.entry(field).or_default().push(text);
            }
        }
        if let Some(request) = initialize {
            for (field, text) in options_of_initialize(request) {
                values.insert(field, vec![text]);
            }
            let servers = ["mcpServers", "sdkMcpServers"].map(|key| request.get(key));
            for config in servers.into_iter().flatten() {
                values
                    .entry("mcp-config")
                    .or_default()
                    .push(canonical(config));
            }
        }
        if let Some(servers) = values.get("mcp-config") {
            values.insert(MCP_COMMAND, servers.clone());
        }
        let joined = |(field, mut texts): (&str, Vec<String>)| match texts.len() {
            1 => (field.to_owned(), texts.remove(0)),
            _ => (field.to_owned(), Value::from(texts).to_string()),
        };
        values.into_iter().map(joined).collect()
    }

    fn normalised(&self, flag: &str, value: &str) -> String {
        let field = flag.trim_start_matches('-');
        if matches!(field, "resume" | "resume-session-at") {
            return String::new();
        }
        if NAME_LISTS.contains(&field) {
            return sorted(self.tools(flag));
        }
        if let Some(json) = json_object(value) {
            return canonical(json);
        }
        if matches!(field, "mcp-config" | "settings" | "agents") || field.ends_with("-file") {
            return A_FILE.into();
        }
        value.into()
    }
}

/// The fields that an `initialize` request can add to or change.
pub fn fields_of_initialize() -> impl Iterator<Item = &'static str> {
    FROM_INITIALIZE
        .iter()
        .map(|(_, field)| *field)
        .chain(["hooks", "mcp-config", MCP_COMMAND])
}

fn json_object(text: &str) -> Option<Json<'_>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    Json::parse(text)
}

/// The options of an `initialize` request that another SDK passes as flags.
fn options_of_initialize(request: Json<'_>) -> Vec<(&'static str, String)> {
    let mut options = Vec::new();
    for (key, field) in FROM_INITIALIZE {
        let Some(value) = request.get(key).filter(|value| !value.is_null()) else {
            continue;
        };
        // A value is an object, a list of strings, or one string.
        let texts: Vec<_> = value
            .items()
            .chain([value])
            .filter_map(Json::text)
            .collect();
        let normal = if value.raw().starts_with('{') {
            canonical(value)
        } else if *field == "disallowed-tools" {
            sorted(texts.iter().map(|name| &**name))
        } else {
            texts.join("\n")
        };
        options.push((*field, normal));
    }
    options
}

fn add_initialize_options(request: Json<'_>, options: &mut Options) {
    for (field, value) in options_of_initialize(request) {
        options.insert(field.into(), mask(&value));
    }
    let hooks = hook_ids(request);
    if !hooks.is_empty() {
        options.insert("hooks".into(), sorted(hooks.keys().map(String::as_str)));
    }
}

/// The callback ids in an `initialize` request, by their event, matcher and position.
pub fn hook_ids(request: Json<'_>) -> BTreeMap<String, String> {
    let mut ids = BTreeMap::new();
    for (event, matchers) in entries(request.get("hooks")) {
        for (index, matcher) in matchers.items().enumerate() {
            let pattern = matcher.text_at("matcher").unwrap_or_default();
            let callbacks = items(matcher.get("hookCallbackIds"));
            for (position, id) in callbacks.filter_map(Json::text).enumerate() {
                ids.insert(format!("{event}({pattern})#{index}.{position}"), id.into());
            }
        }
    }
    ids
}

/// The prompt in a `user` line. One text block is the same as a string.
pub fn prompt_of(line: Json<'_>) -> String {
    let Some(content) = line.at("message.content") else {
        return String::new();
    };
    let text = match &*Vec::from_iter(content.items()) {
        [only] if only.get("type").is_some_and(|kind| kind.is("text")) => only.text_at("text"),
        _ => content.text(),
    };
    match text {
        Some(text) => text.trim().to_owned(),
        None => canonical(content),
    }
}

/// Compact, with sorted keys.
fn canonical(json: Json<'_>) -> String {
    match serde_json::from_str::<Value>(json.raw()) {
        Ok(value) => value.to_string(),
        Err(_) => json.raw().to_owned(),
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(",")
}

/// Hides UUIDs and loopback ports, which a host draws anew for each run.
fn mask(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        if rest.get(..36).is_some_and(is_uuid) {
            masked.push_str("(uuid)");
            length = 36;
        } else if next == ':' && (masked.ends_with("127.0.0.1") || masked.ends_with("localhost")) {
            length += rest[1..].bytes().take_while(u8::is_ascii_digit).count();
        } else {
            masked.push(next);
        }
        rest = &rest[length..];
    }
    masked
}
