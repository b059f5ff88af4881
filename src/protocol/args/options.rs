//! A call as the matcher sees it: the same for any SDK, spelling, format, token and port.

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

impl Args {
    /// The options of this call, with those of the host's `initialize` request.
    pub fn options(&self, initialize: Option<Json<'_>>) -> Options {
        let mut options = Options::new();
        let mut servers = BTreeSet::new();
        let mut commands = BTreeSet::new();
        let mut add_servers = |config: Json<'_>| {
            for server in mcp::servers_in(config).into_iter().flatten() {
                servers.insert(format!("{} ({})", server.name, server.transport()));
                if let Some(command) = server.comparable_command() {
                    commands.insert(format!("{}: {command}", server.name));
                }
            }
        };
        for (flag, value) in &self.flags {
            let (field, value) = (
                flag.trim_start_matches('-'),
                value.as_deref().unwrap_or_default(),
            );
            let normal = match (
                field,
                Json::parse(value).filter(|_| value.trim_start().starts_with('{')),
            ) {
                ("permission-mode", _) if matches!(value, "default" | "manual") => continue,
                ("mcp-config", Some(config)) => {
                    add_servers(config);
                    continue;
                }
                _ if DELIVERY.contains(&field) => continue,
                ("resume" | "resume-session-at", _) => String::new(),
                (
                    "allowed-tools" | "disallowed-tools" | "tools" | "add-dir" | "plugin-dir"
                    | "betas" | "setting-sources",
                    _,
                ) => sorted(self.tools(flag)),
                (_, Some(json)) => canonical(json),
                ("mcp-config" | "settings" | "agents", None) => A_FILE.into(),
                _ if field.ends_with("-file") => A_FILE.into(),
                _ => value.into(),
            };
            options.insert(field.into(), mask(&normal));
        }
        if let Some(request) = initialize {
            add_servers(request);
            servers.extend(mcp::in_process_servers(request).map(|name| format!("{name} (sdk)")));
            options.extend(initialize_options(request));
        }
        if !servers.is_empty() {
            options.insert(
                "mcp-config".into(),
                sorted(servers.iter().map(String::as_str)),
            );
        }
        if !commands.is_empty() {
            options.insert(
                MCP_COMMAND.into(),
                mask(&Vec::from_iter(commands).join(" ; ")),
            );
        }
        options
    }
}

/// The fields that an `initialize` request can add to or change.
pub fn fields_of_initialize() -> impl Iterator<Item = &'static str> {
    FROM_INITIALIZE
        .iter()
        .map(|(_, field)| *field)
        .chain(["hooks", "mcp-config", MCP_COMMAND])
}

fn initialize_options(request: Json<'_>) -> impl Iterator<Item = (String, String)> {
    let given = FROM_INITIALIZE.iter().filter_map(move |(key, field)| {
        let value = request.get(key).filter(|value| !value.is_null())?;
        let texts: Vec<_> = value
            .items()
            .chain([value])
            .filter_map(Json::text)
            .collect();
        let normal = match *field {
            _ if value.raw().starts_with('{') => canonical(value),
            "disallowed-tools" => sorted(texts.iter().map(|name| &**name)),
            _ => texts.join("\n"),
        };
        Some(((*field).to_owned(), mask(&normal)))
    });
    let hooks = hook_ids(request);
    given.chain(
        (!hooks.is_empty()).then(|| ("hooks".into(), sorted(hooks.keys().map(String::as_str)))),
    )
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
    text.map_or_else(|| canonical(content), |text| text.trim().to_owned())
}

/// Compact, with sorted keys.
fn canonical(json: Json<'_>) -> String {
    serde_json::from_str::<Value>(json.raw())
        .map_or_else(|_| json.raw().to_owned(), |value| value.to_string())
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
