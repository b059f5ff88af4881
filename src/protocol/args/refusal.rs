//! Calls that parse, and that the CLI still refuses. The checks are in the real CLI's order.

use std::path::Path;

use super::{Args, ListedWord, claim, flag_values, is_uuid, mcp, worktree};
use crate::decode::Json;

/// Returns the CLI's message if it refuses these arguments in this working folder.
type Check = fn(&Args, &Path) -> Option<String>;

/// The message with which the CLI refuses its settings, which it reads before all else.
pub fn settings_refusal(argv: &[String], cwd: &Path) -> Option<String> {
    let words = argv.split(|word| word == "--").next().unwrap_or_default();
    let given = |flag| {
        flag_values(words, flag)
            .pop()
            .filter(|value| !value.is_empty())
    };
    if let Some(settings) = given("--settings")
        && let Some(message) = bad_settings(settings.trim(), cwd)
    {
        return Some(message);
    }
    bad_setting_source(&given("--setting-sources")?)
}

fn bad_settings(settings: &str, cwd: &Path) -> Option<String> {
    let is_inline = settings.starts_with('{') && settings.ends_with('}');
    if !is_inline {
        return missing_file(settings, "Settings", cwd);
    }
    if Json::parse(settings).is_none() {
        return Some("Error: Invalid JSON provided to --settings".into());
    }
    None
}

fn bad_setting_source(sources: &str) -> Option<String> {
    let mut sources = sources.split(',').map(str::trim);
    let unknown = sources.find(|source| !["user", "project", "local"].contains(source))?;
    Some(format!(
        "Error processing --setting-sources: Invalid setting source: {unknown}. Valid options are: user, project, local"
    ))
}

const NO_INPUT: &str =
    "Error: Input must be provided either through stdin or as a prompt argument when using --print";

const NOTHING_DEFERRED: &str = "Error: No deferred tool marker found in the resumed session. \
    Either the session was not deferred, the marker is stale (tool already ran), it exceeds the \
    tail-scan window, or the conversation was copied in from elsewhere. Provide a prompt to \
    continue the conversation.";

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

const BEFORE_INPUT: &[Check] = &[
    bad_session_id,
    missing_prompt_file,
    bad_mcp_config,
    mismatched_formats,
    bad_schema,
    missing_agents_file,
    resume_point_without_resume,
    claim::refusal,
    worktree::refusal,
];

fn bad_session_id(args: &Args, _cwd: &Path) -> Option<String> {
    let id = args.value("--session-id").filter(|id| !id.is_empty())?;
    let resumes = args.has("--resume") || args.has("--continue");
    if resumes && !args.has("--fork-session") {
        return Some(
            "Error: --session-id with --continue or --resume also needs --fork-session.".into(),
        );
    }
    if !is_uuid(id) {
        return Some("Error: Invalid session ID. Must be a valid UUID.".into());
    }
    None
}

fn missing_prompt_file(args: &Args, cwd: &Path) -> Option<String> {
    let files = [
        ("--system-prompt-file", "System prompt"),
        ("--append-system-prompt-file", "Append system prompt"),
    ];
    files
        .into_iter()
        .find_map(|(flag, what)| missing_file(args.value(flag)?, what, cwd))
}

fn bad_mcp_config(args: &Args, cwd: &Path) -> Option<String> {
    let mut mistakes = Vec::new();
    for value in args.values("--mcp-config") {
        if let Err(mistake) = mcp::read_config(value, cwd) {
            mistakes.push(mistake.to_string());
        }
    }
    if mistakes.is_empty() {
        return None;
    }
    Some(format!(
        "Error: Invalid MCP configuration:\n{}",
        mistakes.join("\n")
    ))
}

fn mismatched_formats(args: &Args, _cwd: &Path) -> Option<String> {
    let streams_output = args.format().is_stream();
    if args.streams_input() && !streams_output {
        return Some(
            "Error: --input-format=stream-json requires output-format=stream-json.".into(),
        );
    }
    if args.echoes() && !args.streams_input() {
        return Some("Error: --replay-user-messages requires both --input-format=stream-json and --output-format=stream-json.".into());
    }
    for flag in ["--include-partial-messages", "--forward-subagent-text"] {
        if args.has(flag) && !streams_output {
            return Some(format!(
                "Error: {flag} requires --print and --output-format=stream-json."
            ));
        }
    }
    None
}

fn bad_schema(args: &Args, _cwd: &Path) -> Option<String> {
    let schema = args
        .value("--json-schema")
        .filter(|schema| !schema.is_empty())?;
    Some(format!("Error: --json-schema {}", schema_mistake(schema)?))
}

fn missing_agents_file(args: &Args, cwd: &Path) -> Option<String> {
    let value = args.value("--agents")?;
    if value.is_empty() || value.trim_start().starts_with('{') {
        return None;
    }
    let message = missing_file(value, "--agents", cwd)?;
    Some(message + " (a value that is not a JSON object is read as a file path)")
}

fn resume_point_without_resume(args: &Args, _cwd: &Path) -> Option<String> {
    if args.has("--resume-session-at") && !args.has("--resume") {
        return Some("Error: --resume-session-at requires --resume".into());
    }
    None
}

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
        if prompt == Some("") {
            let usual = match self.resumes() {
                Some(_) => NOTHING_DEFERRED,
                None => NO_INPUT,
            };
            return Some(self.swallowed_prompt().unwrap_or(usual.into()));
        }
        if prompt.is_some_and(|prompt| prompt.trim().is_empty()) {
            return Some("Error: Input contained only whitespace. Provide a prompt with text through stdin or as a prompt argument when using --print".into());
        }
        if self.format().is_stream() && !self.has("--verbose") {
            return Some(
                "Error: When using --print, --output-format=stream-json requires --verbose".into(),
            );
        }
        None
    }

    /// The CLI's message when a list flag took a value that reads like a sentence, and so like a prompt.
    fn swallowed_prompt(&self) -> Option<String> {
        let ListedWord { flag, word: value } = self.last_listed.as_ref()?;
        let mut later_words = value.split('(').next()?.split_whitespace().skip(1);
        let is_sentence = later_words
            .any(|word| word.starts_with(char::is_lowercase) && !word.starts_with("mcp__"));
        if !is_sentence {
            return None;
        }
        let last_line = if flag.to_lowercase().ends_with("tools") {
            format!(
                "Claude Code stopped before granting tools · for a tool list, use one value, such as {flag} \"Read,Grep\""
            )
        } else {
            NO_INPUT.into()
        };
        let value = crate::util::text::excerpt(value, 40);
        Some(format!(
            "\"{value}\" was read as a value of {flag}, not as a prompt · put a prompt before {flag}, or after -- on its own\n{last_line}"
        ))
    }
}

fn missing_file(path: &str, what: &str, cwd: &Path) -> Option<String> {
    let path = cwd.join(path);
    if path.exists() {
        return None;
    }
    Some(format!("Error: {what} file not found: {}", path.display()))
}

fn schema_mistake(schema: &str) -> Option<String> {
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
