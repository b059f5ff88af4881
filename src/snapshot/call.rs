//! Renders one call: its arguments, its variables, and what the host wrote to it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Snapshot;
use super::outline::Outline;
use super::replies::{remove_handshake, replies};
use super::stable::{Cleaner, Surroundings};
use crate::decode::mend;
use crate::protocol::args::{Args, McpServer, turn_call};
use crate::protocol::environment;
use crate::replay::journal::Call;
use crate::util::text::counted;

/// The CLI reads each of these as a set of names.
const TOOL_LISTS: [&str; 3] = ["--allowed-tools", "--disallowed-tools", "--tools"];

/// The same in `initialize`.
const TOOL_LIST_FIELDS: [&str; 2] = ["allowedTools", "disallowedTools"];

/// The lines of a call, below its heading. Its ids are not numbered yet.
pub(super) fn render(call: &Call, surroundings: &Surroundings) -> Snapshot {
    let mut writer = Writer {
        call,
        cleaner: Cleaner::new(call, surroundings),
        outline: Outline::default(),
    };
    let args = turn_call(&call.argv);
    match &args {
        Some(args) => writer.flags(args),
        None => writer.entry(1, "arguments", call.argv.clone().into()),
    }
    writer.variables(surroundings);
    let args = args.unwrap_or_default();
    if let Some(prompt) = &args.prompt {
        writer.entry(1, "prompt argument", prompt.as_str().into());
    }
    if args.streams_input() {
        writer.messages();
    } else if !call.stdin.is_empty() {
        writer.entry(1, "stdin", call.stdin.as_str().into());
    }
    Snapshot {
        text: writer.outline.finish(),
        used_masks: writer.cleaner.used_masks,
    }
}

struct Writer<'a> {
    call: &'a Call,
    cleaner: Cleaner<'a>,
    outline: Outline,
}

impl Writer<'_> {
    fn entry(&mut self, depth: usize, label: &str, value: Value) {
        let value = self.cleaned(value);
        self.outline.entry(depth, &self.cleaner.text(label), &value);
    }

    fn cleaned(&mut self, mut value: Value) -> Value {
        // Attachments go first, so that their data is not searched for secrets and folders.
        visit(&mut value, summarise_attachment);
        let mut value = self.cleaner.value(value);
        visit(&mut value, shorten_server_commands);
        value
    }

    /// Under their long names and in order of name, since neither makes a difference to the CLI.
    fn flags(&mut self, args: &Args) {
        let mut flags: BTreeMap<&str, Vec<Option<&str>>> = BTreeMap::new();
        for (flag, value) in args.given() {
            flags.entry(flag).or_default().push(value);
        }
        self.outline.heading(1, "arguments:");
        for (flag, values) in flags {
            if TOOL_LISTS.contains(&flag) {
                let names = args.tools(flag).map(|name| self.cleaner.text(name));
                let mut names = Vec::from_iter(names);
                names.sort();
                self.outline.entry(2, flag, &names.into());
                continue;
            }
            for value in values {
                match value {
                    Some(value) => self.flag_with_value(flag, value),
                    None => self.outline.heading(2, flag),
                }
            }
        }
    }

    fn flag_with_value(&mut self, flag: &str, value: &str) {
        let text = self.call.given.file(flag, value).unwrap_or(value);
        if text.parse::<f64>().is_ok() {
            // Every argument is text, so a number needs no quotes to tell it from one.
            let number = self.cleaner.text(text);
            self.outline.heading(2, &format!("{flag}: {number}"));
        } else {
            self.entry(2, flag, json_document(text).unwrap_or_else(|| text.into()));
        }
    }

    fn variables(&mut self, surroundings: &Surroundings) {
        let mut variables: BTreeMap<_, _> = environment::compared(&self.call.settings).collect();
        for (name, variable) in &self.call.given.variables {
            // What the host only passes on belongs to the machine, or to the spending guard.
            let inherited = surroundings.host_env.get(name);
            if !inherited.is_some_and(|value| variable.was(value)) {
                variables.insert(name.clone(), variable.value.clone());
            }
        }
        if !variables.is_empty() {
            self.outline.heading(1, "variables:");
        }
        for (name, value) in variables {
            let value = self.cleaner.text(&value);
            self.outline.heading(2, &format!("{name}={value}"));
        }
    }

    /// Prompts and requests come in the order in which the host sent them, and then the replies.
    fn messages(&mut self) {
        let mut responses = Vec::new();
        for line in self.call.stdin.lines() {
            let Some(mut message) = json_document(line) else {
                if !line.trim().is_empty() {
                    self.entry(1, "line", line.into());
                }
                continue;
            };
            match message["type"].as_str() {
                Some("user") => self.prompt(message),
                Some("control_request") => self.request(take(&mut message, "request")),
                Some("control_response") => responses.push(take(&mut message, "response")),
                Some("control_cancel_request") => self.outline.heading(1, "cancel a request"),
                // How many there are depends on the clock.
                Some("keep_alive") => {}
                _ => self.entry(1, "line", message),
            }
        }
        for (label, reply) in replies(&self.call.requests, responses, &mut self.cleaner) {
            self.entry(1, &label, reply);
        }
    }

    fn prompt(&mut self, mut line: Value) {
        let mut content = take(&mut take(&mut line, "message"), "content");
        if let Some([block]) = content.as_array_mut().map(Vec::as_mut_slice)
            && block.as_object().is_some_and(|block| block.len() == 2)
            && block["type"] == "text"
        {
            content = take(block, "text");
        }
        self.entry(1, "prompt", content);

        take(&mut line, "type");
        // The SDKs send these two where they have no session to name.
        if line["session_id"] == "" || line["session_id"] == "default" {
            take(&mut line, "session_id");
        }
        if let Value::Object(others) = &mut line {
            others.retain(|_, value| !value.is_null());
            if !others.is_empty() {
                self.entry(1, "sent with the prompt", line);
            }
        }
    }

    fn request(&mut self, mut request: Value) {
        let subtype = take(&mut request, "subtype");
        if subtype == "initialize"
            && let Value::Object(fields) = &mut request
        {
            fields.retain(|_, value| !value.is_null());
            if let Some(Value::Object(manifests)) = fields.get_mut("sdkMcpServerManifests") {
                for manifest in manifests.values_mut() {
                    if let Some(result) = manifest.get_mut("initializeResult") {
                        remove_handshake(result);
                    }
                }
            }
            for field in TOOL_LIST_FIELDS {
                if let Some(Value::Array(names)) = fields.get_mut(field) {
                    names.sort_by_key(Value::to_string);
                }
            }
        }
        let label = format!("request {}", subtype.as_str().unwrap_or_default());
        self.entry(1, label.trim_end(), request);
    }
}

/// `text` as JSON, if it is an object or an array.
pub(super) fn json_document(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    serde_json::from_str(&mend(text).0).ok()
}

/// Removes a member of an object. It is null if there is none.
pub(super) fn take(object: &mut Value, key: &str) -> Value {
    let member = object.as_object_mut().and_then(|object| object.remove(key));
    member.unwrap_or_default()
}

/// Calls `change` on a value and on all that it holds.
fn visit(value: &mut Value, change: fn(&mut Value)) {
    change(value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| visit(member, change)),
        _ => {}
    }
}

/// Puts a size and a checksum in place of the base64 of an image, a document or a sound.
fn summarise_attachment(block: &mut Value) {
    if block["type"] != "base64" && block.get("mimeType").is_none() {
        return;
    }
    for key in ["data", "blob"] {
        let Some(data) = block[key].as_str() else {
            continue;
        };
        let bytes = STANDARD.decode(data).unwrap_or_else(|_| data.into());
        let mut checksum = flate2::Crc::new();
        checksum.update(&bytes);
        let size = counted(bytes.len(), "byte");
        block[key] = format!("{size}, CRC-32 {:08x}", checksum.sum()).into();
    }
}

/// Writes each MCP server's command as the matcher compares it, without where it is installed.
fn shorten_server_commands(config: &mut Value) {
    for key in ["mcpServers", "servers"] {
        let Some(Value::Object(servers)) = config.get_mut(key) else {
            continue;
        };
        for (name, config) in servers {
            let server = McpServer {
                name: name.clone(),
                config: config.clone(),
            };
            if let Some(command) = server.comparable_command() {
                take(config, "args");
                config["command"] = command.into();
            }
        }
    }
}
