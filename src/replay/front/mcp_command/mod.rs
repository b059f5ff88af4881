//! What `claude mcp` makes of its arguments, and what it says.

pub mod add;
pub mod show;

use super::mcp::{Approval, Scope, StoredServer};
use crate::protocol::args::Args;

/// The CLI knows these scopes too, and keeps no server in them.
const READ_ONLY_SCOPES: [&str; 5] = ["dynamic", "enterprise", "claudeai", "managed", "agent"];

/// The CLI hides the value of a variable or a header whose name has one of these.
const SECRET_WORDS: [&str; 7] = [
    "auth",
    "cookie",
    "credential",
    "key",
    "password",
    "secret",
    "token",
];

const AWAITING_APPROVAL: &str =
    ".mcp.json servers are awaiting approval — run `claude` in this directory to review them.";

const MOST_EDITS_TO_A_SUGGESTION: usize = 2;

/// Why a subcommand of `mcp` fails, in the CLI's words.
#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error("Invalid scope: {0}. Must be one of: local, user, project, {others}", others = READ_ONLY_SCOPES.join(", "))]
    UnknownScope(String),
    #[error("Cannot {action} scope: {scope}")]
    ReadOnlyScope { action: &'static str, scope: String },
    #[error("Invalid transport type: {0}. Must be one of: stdio, sse, http (or streamable-http)")]
    UnknownTransport(String),
    #[error("Error: Missing {0}.\nUsage: claude mcp add <name> <command> [args...]")]
    Missing(&'static str),
    #[error("Invalid name {0}. Names can only contain letters, numbers, hyphens, and underscores.")]
    BadName(String),
    #[error("Cannot add MCP server \"{0}\": this name is reserved.")]
    ReservedName(String),
    #[error(
        "Invalid environment variable format: {0}, environment variables should be added as: -e KEY1=value1 -e KEY2=value2"
    )]
    BadVariable(String),
    #[error("Invalid header format: \"{0}\". Expected format: \"Header-Name: value\"")]
    BadHeader(String),
    #[error("Invalid header: \"{0}\". Header name cannot be empty.")]
    NamelessHeader(String),
    #[error("Invalid configuration: {0}")]
    BadConfig(String),
    #[error("MCP server {name} already exists in {}", place(*.scope, "config"))]
    Exists { name: String, scope: Scope },
    #[error("No MCP server named \"{name}\" in {}", place(*.scope, "scope"))]
    NotInScope { name: String, scope: Scope },
    #[error("No MCP server named \"{name}\". {advice}")]
    NotFound { name: String, advice: String },
    #[error("{}", in_several_scopes(.name, .files))]
    InSeveralScopes {
        name: String,
        files: Vec<(Scope, String)>,
    },
    #[error(".mcp.json is malformed (not valid JSON, or mcpServers is not an object)")]
    MalformedProjectFile,
}

fn place(scope: Scope, noun: &str) -> String {
    match scope {
        Scope::Project => ".mcp.json".into(),
        Scope::User | Scope::Local => format!("{scope} {noun}"),
    }
}

fn in_several_scopes(name: &str, files: &[(Scope, String)]) -> String {
    let mut message = format!("MCP server \"{name}\" exists in multiple scopes:\n");
    for (scope, file) in files {
        message += &format!("  - {} ({file})\n", scope.description());
    }
    message += "\nTo remove from a specific scope, use:";
    for (scope, _) in files {
        message += &format!("\n  {}", remove_command(name, *scope));
    }
    message
}

fn remove_command(name: &str, scope: Scope) -> String {
    format!("claude mcp remove {name} -s {scope}")
}

/// The value of `--scope`. `action` is for the error, such as "add MCP server to".
pub fn chosen_scope(args: &Args, action: &'static str) -> Result<Option<Scope>, McpError> {
    let Some(name) = args.value("--scope") else {
        return Ok(None);
    };
    if READ_ONLY_SCOPES.contains(&name) {
        let scope = name.into();
        return Err(McpError::ReadOnlyScope { action, scope });
    }
    match name.parse() {
        Ok(scope) => Ok(Some(scope)),
        Err(_) => Err(McpError::UnknownScope(name.into())),
    }
}

impl McpError {
    /// No server has this name, of the `known` ones.
    pub fn not_found<'a>(name: &str, known: impl IntoIterator<Item = &'a StoredServer>) -> Self {
        McpError::NotFound {
            name: name.into(),
            advice: advice(name, known),
        }
    }

    /// The same for `mcp get`, which does not name the servers that wait for approval.
    pub fn not_approved_or_found(name: &str, servers: &[StoredServer]) -> Self {
        let is_usable = |server: &&StoredServer| {
            !matches!(server.approval, Approval::Pending | Approval::Rejected)
        };
        let usable = Vec::from_iter(servers.iter().filter(is_usable));
        let has_pending = servers.iter().any(|it| it.approval == Approval::Pending);
        let advice = if !has_pending {
            advice(name, usable)
        } else if usable.is_empty() {
            AWAITING_APPROVAL.into()
        } else {
            format!("{} ({AWAITING_APPROVAL})", advice(name, usable))
        };
        let name = name.into();
        McpError::NotFound { name, advice }
    }
}

fn advice<'a>(typed: &str, known: impl IntoIterator<Item = &'a StoredServer>) -> String {
    let mut names = Vec::from_iter(known.into_iter().map(|server| server.name.as_str()));
    names.sort_unstable();
    names.dedup();
    let edits = |name: &&&str| strsim::osa_distance(typed, name);
    match names.iter().min_by_key(edits) {
        None => "Run `claude mcp add` to add one.".into(),
        Some(nearest) if edits(&nearest) <= MOST_EDITS_TO_A_SUGGESTION => {
            format!("Did you mean \"{nearest}\"? Run `claude mcp list` to see all.")
        }
        Some(_) => format!("Configured servers: {}", names.join(", ")),
    }
}

/// A variable's or a header's value, as the CLI shows it.
fn shown_value<'a>(name: &str, value: &'a str) -> &'a str {
    let name = name.to_lowercase();
    if SECRET_WORDS.iter().any(|word| name.contains(word)) {
        return "[REDACTED]";
    }
    value
}
