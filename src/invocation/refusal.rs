//! Calls that parse, and that the CLI still refuses. The checks are in the real CLI's order.

use std::path::Path;

use super::{Call, is_uuid, mcp};
use crate::decode::Json;

type Check = fn(&Call, &Path) -> Option<String>;

const BEFORE_INPUT: &[Check] = &[
    |call, cwd| {
        let settings = call.value("--settings").filter(|value| !value.is_empty())?.trim();
        if settings.starts_with('{') && settings.ends_with('}') {
            return Json::parse(settings)
                .is_none()
                .then(|| "Error: Invalid JSON provided to --settings".into());
        }
        missing_file(call, "--settings", "Settings", cwd)
    },
    |call, _| {
        let mut sources = call
            .value("--setting-sources")
            .filter(|list| !list.is_empty())?
            .split(',')
            .map(str::trim);
        let unknown = sources.find(|source| !["user", "project", "local"].contains(source))?;
        Some(format!(
            "Error processing --setting-sources: Invalid setting source: {unknown}. Valid options are: user, project, local"
        ))
    },
    |call, _| {
        let id = call.value("--session-id").filter(|id| !id.is_empty())?;
        if (call.has("--resume") || call.has("--continue")) && !call.has("--fork-session") {
            return Some(
                "Error: --session-id with --continue or --resume also needs --fork-session.".into(),
            );
        }
        (!is_uuid(id)).then(|| "Error: Invalid session ID. Must be a valid UUID.".into())
    },
    |call, cwd| missing_file(call, "--system-prompt-file", "System prompt", cwd),
    |call, cwd| missing_file(call, "--append-system-prompt-file", "Append system prompt", cwd),
    |call, cwd| {
        let faults: Vec<_> = call
            .values("--mcp-config")
            .filter_map(|value| mcp::read_config(value, cwd).err())
            .collect();
        (!faults.is_empty())
            .then(|| format!("Error: Invalid MCP configuration:\n{}", faults.join("\n")))
    },
    |call, _| {
        let refused = call.streams_input() && !call.format().is_stream();
        refused
            .then(|| "Error: --input-format=stream-json requires output-format=stream-json.".into())
    },
    |call, _| {
        let refused = call.has("--replay-user-messages") && !call.streams_input();
        refused.then(|| "Error: --replay-user-messages requires both --input-format=stream-json and --output-format=stream-json.".into())
    },
    |call, _| {
        let needs_stream = ["--include-partial-messages", "--forward-subagent-text"];
        let flag =
            needs_stream.into_iter().find(|flag| call.has(flag) && !call.format().is_stream())?;
        Some(format!("Error: {flag} requires --print and --output-format=stream-json."))
    },
    |call, _| {
        schema_fault(call.value("--json-schema").filter(|schema| !schema.is_empty())?)
            .map(|fault| format!("Error: --json-schema {fault}"))
    },
    |call, cwd| {
        let path = cwd.join(
            call.value("--agents")
                .filter(|value| !value.is_empty() && !value.trim_start().starts_with('{'))?,
        );
        let remark = "(a value that is not a JSON object is read as a file path)";
        (!path.exists())
            .then(|| format!("Error: --agents file not found: {} {remark}", path.display()))
    },
    |call, _| {
        (call.has("--resume-session-at") && !call.has("--resume"))
            .then(|| "Error: --resume-session-at requires --resume".into())
    },
];

impl Call {
    /// The message with which the CLI refuses this call before it looks for a session.
    pub fn refusal(&self, cwd: &Path) -> Option<String> {
        BEFORE_INPUT.iter().find_map(|check| check(self, cwd))
    }

    /// The message with which it refuses the call once it has its session and its input.
    /// `prompt` is `None` with stream input.
    pub fn late_refusal(&self, prompt: Option<&str>) -> Option<&'static str> {
        match prompt {
            Some("") => Some(
                "Error: Input must be provided either through stdin or as a prompt argument when using --print",
            ),
            Some(prompt) if prompt.trim().is_empty() => Some(
                "Error: Input contained only whitespace. Provide a prompt with text through stdin or as a prompt argument when using --print",
            ),
            _ if self.format().is_stream() && !self.has("--verbose") => {
                Some("Error: When using --print, --output-format=stream-json requires --verbose")
            }
            _ => None,
        }
    }
}

fn missing_file(call: &Call, flag: &str, what: &str, cwd: &Path) -> Option<String> {
    let path = cwd.join(call.value(flag)?);
    (!path.exists()).then(|| format!("Error: {what} file not found: {}", path.display()))
}

fn schema_fault(schema: &str) -> Option<String> {
    let json = match serde_json::from_str::<Json<'_>>(schema) {
        Ok(json) => json,
        // The real parser's wording differs with the mistake.
        Err(error) => return Some(format!("is not valid JSON: JSON Parse error: {error}")),
    };
    if !json.raw().starts_with('{') {
        return Some("must be a JSON object".into());
    }
    let dialect = json
        .text_at("$schema")
        .filter(|dialect| !dialect.starts_with("http://json-schema.org/draft-07/schema"))?;
    Some(format!("is not a valid JSON Schema: no schema with key or ref \"{dialect}\""))
}
