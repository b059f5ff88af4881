//! Calls that parse, and that the CLI still refuses. The checks are in the real CLI's order.

use std::path::Path;

use super::{Args, flag_values, is_uuid, mcp};
use crate::decode::Json;

type Check = fn(&Args, &Path) -> Option<String>;

/// The message with which the CLI refuses its settings, which it reads before all else.
pub fn settings_refusal(argv: &[String], cwd: &Path) -> Option<String> {
    let words = argv.split(|word| word == "--").next().unwrap_or_default();
    let given = |flag| {
        flag_values(words, flag)
            .pop()
            .filter(|value| !value.is_empty())
    };
    let bad_settings = given("--settings").and_then(|settings| match settings.trim() {
        json if json.starts_with('{') && json.ends_with('}') => Json::parse(json)
            .is_none()
            .then(|| "Error: Invalid JSON provided to --settings".into()),
        path => missing_file(Some(path), "Settings", cwd),
    });
    bad_settings.or_else(|| {
        let sources = given("--setting-sources")?;
        let unknown = sources.split(',').map(str::trim).find(|source| !["user", "project", "local"].contains(source))?;
        Some(format!("Error processing --setting-sources: Invalid setting source: {unknown}. Valid options are: user, project, local"))
    })
}

const NO_INPUT: &str =
    "Error: Input must be provided either through stdin or as a prompt argument when using --print";

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

const BEFORE_INPUT: &[Check] = &[
    |call, _| {
        let id = call.value("--session-id").filter(|id| !id.is_empty())?;
        if (call.has("--resume") || call.has("--continue")) && !call.has("--fork-session") {
            return Some(
                "Error: --session-id with --continue or --resume also needs --fork-session.".into(),
            );
        }
        (!is_uuid(id)).then(|| "Error: Invalid session ID. Must be a valid UUID.".into())
    },
    |call, cwd| missing_file(call.value("--system-prompt-file"), "System prompt", cwd),
    |call, cwd| {
        missing_file(
            call.value("--append-system-prompt-file"),
            "Append system prompt",
            cwd,
        )
    },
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
        let refused = call.echoes() && !call.streams_input();
        refused.then(|| "Error: --replay-user-messages requires both --input-format=stream-json and --output-format=stream-json.".into())
    },
    |call, _| {
        let needs_stream = ["--include-partial-messages", "--forward-subagent-text"];
        let flag = needs_stream
            .into_iter()
            .find(|flag| call.has(flag) && !call.format().is_stream())?;
        Some(format!(
            "Error: {flag} requires --print and --output-format=stream-json."
        ))
    },
    |call, _| {
        schema_fault(
            call.value("--json-schema")
                .filter(|schema| !schema.is_empty())?,
        )
        .map(|fault| format!("Error: --json-schema {fault}"))
    },
    |call, cwd| {
        let path = cwd.join(
            call.value("--agents")
                .filter(|value| !value.is_empty() && !value.trim_start().starts_with('{'))?,
        );
        let remark = "(a value that is not a JSON object is read as a file path)";
        (!path.exists()).then(|| {
            format!(
                "Error: --agents file not found: {} {remark}",
                path.display()
            )
        })
    },
    |call, _| {
        (call.has("--resume-session-at") && !call.has("--resume"))
            .then(|| "Error: --resume-session-at requires --resume".into())
    },
];

impl Args {
    /// What the CLI says on stderr of a call that it still runs.
    pub fn warning(&self) -> Option<String> {
        let effort = self
            .value("--effort")
            .filter(|effort| !EFFORTS.contains(&&*effort.to_lowercase()))?;
        Some(format!(
            "Warning: Unknown --effort value '{effort}' — ignoring it and using the default effort. Valid values: {}.\n",
            EFFORTS.join(", ")
        ))
    }

    /// The message with which the CLI refuses this call before it looks for a session.
    pub fn refusal(&self, cwd: &Path) -> Option<String> {
        BEFORE_INPUT.iter().find_map(|check| check(self, cwd))
    }

    /// The message with which it refuses the call once it has its session and its input.
    /// `prompt` is `None` with stream input.
    pub fn late_refusal(&self, prompt: Option<&str>) -> Option<String> {
        Some(match prompt {
            Some("") => self.swallowed_prompt().unwrap_or(NO_INPUT.into()),
            Some(prompt) if prompt.trim().is_empty() => {
                "Error: Input contained only whitespace. Provide a prompt with text through stdin or as a prompt argument when using --print".into()
            }
            _ if self.format().is_stream() && !self.has("--verbose") => "Error: When using --print, --output-format=stream-json requires --verbose".into(),
            _ => return None,
        })
    }

    /// The CLI notices a list's value that reads like a sentence.
    fn swallowed_prompt(&self) -> Option<String> {
        let (flag, value) = self.last_listed.as_ref()?;
        let mut later_words = value.split('(').next()?.split_whitespace().skip(1);
        later_words
            .find(|word| word.starts_with(char::is_lowercase) && !word.starts_with("mcp__"))?;
        let last_line = match flag.to_lowercase().ends_with("tools") {
            true => format!(
                "Claude Code stopped before granting tools · for a tool list, use one value, such as {flag} \"Read,Grep\""
            ),
            false => NO_INPUT.into(),
        };
        let value = crate::util::text::excerpt(value, 40);
        Some(format!(
            "\"{value}\" was read as a value of {flag}, not as a prompt · put a prompt before {flag}, or after -- on its own\n{last_line}"
        ))
    }
}

fn missing_file(path: Option<&str>, what: &str, cwd: &Path) -> Option<String> {
    let path = cwd.join(path?);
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
    Some(format!(
        "is not a valid JSON Schema: no schema with key or ref \"{dialect}\""
    ))
}
