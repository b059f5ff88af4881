//! What a cassette may make the real CLI do. All that is not listed here is refused.

use anyhow::{Result, bail};

use super::host::call_of;
use crate::cassette::{Run, Stream};
use crate::decode::{Json, entries, items};
use crate::protocol::args::prompt_of;
use crate::protocol::script::Script;
use crate::redact::placeholder;

/// Tools that act only on the conversation. MCP tools are served by the stand-in.
const HARMLESS_TOOLS: &[&str] = &[
    "Agent",
    "StructuredOutput",
    "Task",
    "TaskCreate",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
];

/// Tools that are harmless while their path stays in the scratch folder.
const FILE_TOOLS: &[&str] = &["Edit", "Read", "Write"];

/// Flags that start nothing, load nothing and write nowhere.
const HARMLESS_FLAGS: &[&str] = &[
    "--allow-dangerously-skip-permissions",
    "--allowed-tools",
    "--append-system-prompt",
    "--await-initialize",
    "--bare",
    "--betas",
    "--continue",
    "--dangerously-skip-permissions",
    "--disable-slash-commands",
    "--disallowed-tools",
    "--effort",
    "--fallback-model",
    "--fork-session",
    "--include-hook-events",
    "--include-partial-messages",
    "--input-format",
    "--json-schema",
    "--max-budget-usd",
    "--max-thinking-tokens",
    "--max-turns",
    "--model",
    "--name",
    "--no-session-persistence",
    "--output-format",
    "--permission-mode",
    "--permission-prompt-tool",
    "--print",
    "--replay-user-messages",
    "--session-id",
    "--setting-sources",
    "--strict-mcp-config",
    "--system-prompt",
    "--thinking",
    "--thinking-display",
    "--tools",
    "--verbose",
];

/// Fields of `initialize` of the same kind. Its hooks call back to the host, and run no command.
const HARMLESS_FIELDS: &[&str] = &[
    "appendSystemPrompt",
    "disallowedTools",
    "hooks",
    "jsonSchema",
    "mcpServers",
    "sdkMcpServerManifests",
    "sdkMcpServers",
    "subtype",
    "systemPrompt",
];

const HARMLESS_REQUESTS: &[&str] = &[
    "interrupt",
    "mcp_status",
    "set_max_thinking_tokens",
    "set_model",
    "set_permission_mode",
];

/// What the user allows beyond the harmless: names of tools, flags, requests and fields.
#[derive(Debug, Default)]
pub struct Permit(pub Vec<String>);

impl Permit {
    pub(super) fn check(&self, run: &Run, script: &Script) -> Result<()> {
        let mut needs = Vec::new();
        for tool in script.replies.iter().flat_map(|reply| &reply.tools) {
            let path = tool.input.get("file_path").and_then(|path| path.as_str());
            let stays_inside = FILE_TOOLS.contains(&&*tool.name) && path.is_some_and(is_inside);
            let is_plain =
                HARMLESS_TOOLS.contains(&&*tool.name) && !tool.input.contains_key("isolation");
            if !(stays_inside || is_plain || tool.name.starts_with("mcp__")) {
                needs.push(tool.name.clone());
            }
        }
        match call_of(run)? {
            Some(call) => {
                for (flag, value) in call.given() {
                    let harmless = match flag {
                        "--mcp-config" => value.and_then(Json::parse).is_some(),
                        "--resume" => value.is_some_and(crate::util::uuid::is_uuid),
                        _ => HARMLESS_FLAGS.contains(&flag),
                    };
                    needs.extend((!harmless).then(|| flag.to_owned()));
                }
                // As the CLI reads it: a line that was recorded in pieces is whole again.
                let input = run.text(Stream::Stdin);
                if call.streams_input() {
                    let lines = input.split('\n').filter(|line| !line.trim().is_empty());
                    needs.extend(lines.flat_map(|line| {
                        Json::parse(line).map_or_else(|| vec!["stdin".into()], needs_of)
                    }));
                } else {
                    needs.extend(acts_by_itself(&call.text_prompt(input.clone())));
                }
            }
            None if matches!(
                &*run.start.argv.join(" "),
                "--version" | "-v" | "--help" | "auth status" | "auth status --json"
            ) => {}
            None => needs.push(run.start.argv.first().cloned().unwrap_or_default()),
        }
        needs.retain(|need| !self.0.contains(need));
        needs.sort();
        needs.dedup();
        if !needs.is_empty() {
            let options: Vec<_> = needs.iter().map(|need| format!("--allow={need}")).collect();
            bail!(
                "the real CLI would act on this machine for {}. If you trust the cassette, add {}",
                needs.join(", "),
                options.join(" ")
            );
        }
        Ok(())
    }
}

/// What one line from the host needs.
fn needs_of(line: Json<'_>) -> Vec<String> {
    let request = line.get("request");
    match (
        line.text_at("type").as_deref(),
        request
            .and_then(|request| request.text_at("subtype"))
            .as_deref(),
    ) {
        (Some("user"), _) => items(line.at("message.content"))
            .filter_map(|block| block.text_at("text"))
            .chain([prompt_of(line).into()])
            .filter_map(|text| acts_by_itself(&text))
            .collect(),
        (Some("control_request"), Some("initialize")) => {
            let fields = entries(request).filter(|(_, value)| !value.is_null());
            fields
                .map(|(key, _)| key.into_owned())
                .filter(|key| !HARMLESS_FIELDS.contains(&&**key))
                .collect()
        }
        (Some("control_request"), subtype)
            if subtype.is_some_and(|subtype| HARMLESS_REQUESTS.contains(&subtype)) =>
        {
            Vec::new()
        }
        (Some("control_request"), subtype) => vec![subtype.unwrap_or("control_request").into()],
        // A reply can change a tool's input, and so its path.
        (Some("control_response"), _) => {
            let inputs = [
                "response.response.updatedInput",
                "response.response.hookSpecificOutput.updatedInput",
            ]
            .map(|path| line.at(path));
            let escapes = inputs
                .into_iter()
                .flatten()
                .filter_map(|input| input.text_at("file_path"))
                .any(|path| !is_inside(&path));
            Vec::from_iter(escapes.then(|| "updatedInput".into()))
        }
        (other, _) => vec![other.unwrap_or("stdin").into()],
    }
}

/// A slash command runs without the model, and `@` makes the CLI read a file.
fn acts_by_itself(prompt: &str) -> Option<String> {
    let reads_outside = prompt
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'))
        .any(|path| !is_inside(path.trim_start_matches('"')));
    prompt
        .trim_start()
        .starts_with(['/', '!'])
        .then_some("slash-commands")
        .or(reads_outside.then_some("mentions"))
        .map(Into::into)
}

/// Whether a path stays in the scratch folder, and clear of the settings there, which can hold hooks.
fn is_inside(path: &str) -> bool {
    let relative = path
        .strip_prefix(placeholder::CWD.path)
        .and_then(|rest| rest.strip_prefix('/'))
        .unwrap_or(path)
        .trim();
    !relative.starts_with(['/', '~', '<', '$'])
        && relative
            .split('/')
            .all(|part| part == "." || !part.starts_with('.'))
}
