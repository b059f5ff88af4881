//! What one conversation asks of the CLI, and the arguments that say so.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The options of a conversation. The default has the CLI's tools and none of the user's settings.
#[derive(Clone, Default)]
pub struct Options {
    /// A model's name or alias.
    pub model: Option<String>,
    /// Replaces the CLI's own. It goes over stdin, so it may be of any length.
    pub system_prompt: Option<String>,
    /// The built-in tools. `Some` of nothing leaves only MCP tools.
    pub tools: Option<Vec<String>>,
    /// Tools that need no permission. This restricts nothing.
    pub allowed_tools: Vec<String>,
    /// The entries of `mcpServers`. No other server is loaded.
    pub mcp_servers: Map<String, Value>,
    /// Each must begin the name of a tool. If one does not, the turn is ended at `init`.
    pub require_tools: Vec<String>,
    /// Asks for structured output, and fails a turn without it.
    pub json_schema: Option<Value>,
    /// Which session the turns belong to.
    pub session: Session,
    /// Which of `user`, `project` and `local` settings to load.
    pub setting_sources: Vec<String>,
    /// Also get the answer in pieces, as `stream_event`s.
    pub partial_messages: bool,
    /// Decides on tools that need permission. Without one they are denied.
    pub permissions: Option<PermissionHandler>,
    /// The working folder.
    pub cwd: Option<PathBuf>,
    /// Passed as they stand.
    pub extra_args: Vec<String>,
    /// Makes a struct literal end in `..Default::default()`, so that a new field breaks no caller.
    #[doc(hidden)]
    pub _non_exhaustive: (),
}

/// Which session a conversation belongs to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(tag = "mode", content = "id", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Session {
    /// A new one, whose id the verdict gives.
    #[default]
    Fresh,
    /// A new one that is not saved.
    Ephemeral,
    /// A new one with this UUID. If it exists after all, it is resumed.
    New(String),
    /// The one with this id. If it is gone, it is started anew, and the verdict lists that as a problem.
    Resume(String),
}

/// Answers the CLI's questions about tools. Its future is dropped if the CLI withdraws the question.
pub type PermissionHandler =
    Arc<dyn Fn(PermissionRequest) -> BoxFuture<'static, Decision> + Send + Sync>;

/// A tool call that needs permission.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// The tool's full name.
    pub tool: String,
    /// Its arguments.
    pub input: Value,
}

/// The answer to a [`PermissionRequest`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Decision {
    /// Run it as it is.
    Allow,
    /// Run it with these arguments.
    AllowWith(Value),
    /// Do not run it, and tell the model this.
    Deny(String),
}

impl Options {
    /// The arguments. Each value is attached to its flag, so that none is lost or swallows another.
    pub fn argv(&self) -> Vec<String> {
        let mut argv = Vec::from(
            [
                "-p",
                "--input-format=stream-json",
                "--output-format=stream-json",
                "--verbose",
                "--strict-mcp-config",
            ]
            .map(String::from),
        );
        argv.push(format!(
            "--setting-sources={}",
            self.setting_sources.join(",")
        ));
        if let Some(model) = &self.model {
            argv.push(format!("--model={model}"));
        }
        if let Some(tools) = &self.tools {
            argv.push(format!("--tools={}", tools.join(",")));
        }
        if !self.allowed_tools.is_empty() {
            argv.push(format!("--allowedTools={}", self.allowed_tools.join(",")));
        }
        if !self.mcp_servers.is_empty() {
            argv.push(format!("--mcp-config={}", self.mcp_config()));
        }
        if let Some(schema) = &self.json_schema {
            argv.push(format!("--json-schema={}", without_dialect(schema)));
        }
        if self.permissions.is_some() {
            argv.push("--permission-prompt-tool=stdio".into());
        }
        match &self.session {
            Session::Fresh => {}
            Session::Ephemeral => argv.push("--no-session-persistence".into()),
            Session::New(id) => argv.push(format!("--session-id={id}")),
            Session::Resume(id) => argv.push(format!("--resume={id}")),
        }
        if self.partial_messages {
            argv.push("--include-partial-messages".into());
        }
        argv.extend(self.extra_args.iter().cloned());
        argv
    }

    pub(super) fn mcp_config(&self) -> String {
        json!({"mcpServers": self.mcp_servers}).to_string()
    }
}

/// The CLI refuses a schema that names any dialect but draft 7, and takes the same schema unnamed.
pub(super) fn without_dialect(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(members) = schema.as_object_mut() {
        members.remove("$schema");
    }
    schema
}
