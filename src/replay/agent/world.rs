//! All that the agent needs from outside. The shell supplies it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::call::McpTool;
use super::permissions::ResolvedPaths;
use crate::protocol::script::Reply;
use crate::protocol::tool::ToolOutput;
use crate::replay::flow::Flow;
use crate::replay::front::Conversation;
use crate::replay::front::inbox::Prompt;
use crate::replay::journal::ToolRecord;

/// The `response` of a reply to a control request, or its `error`.
pub type Answer = Result<Value, String>;

/// Any method that waits may return [`Stop::Interrupted`](crate::replay::flow::Stop).
pub trait World: Host + Machine {}

/// The other end of the pipes.
pub trait Host {
    fn conversation(&mut self) -> &mut Conversation;

    /// Prints an event, which ends in LF.
    fn emit(&mut self, line: &str) -> Flow;

    fn stderr(&mut self, text: &str);

    /// Sends the control request in `line`.
    fn send(&mut self, line: &str) -> Flow;

    /// Whether the host has answered that request by now.
    fn has_answered(&mut self, line: &str) -> bool;

    /// Waits for the answer to that request, and returns true if `limit` passes without one.
    fn times_out(&mut self, line: &str, limit: Duration) -> Flow<bool>;

    fn await_answer(&mut self, line: &str) -> Flow<Answer>;

    /// Tells the host that the request needs no answer any more.
    fn cancel(&mut self, line: &str) -> Flow;

    fn ask(&mut self, line: &str) -> Flow<Answer> {
        self.send(line)?;
        self.await_answer(line)
    }

    /// Prepares for the events that end an interrupted turn: it cancels the open requests.
    fn accept_interrupt(&mut self) -> Flow;

    /// The prompts that have come during the turn and can join it. The transcript has them now.
    fn take_queued_prompts(&mut self) -> Flow<Vec<Prompt>>;

    /// Serves the host for `time`.
    fn sleep(&mut self, time: Duration) -> Flow;
}

/// The script, the disk, and other processes.
pub trait Machine {
    /// The reply to a user message with these texts, and its number among all that were served.
    fn next_reply(&mut self, texts: &[String]) -> Flow<(Reply, usize)>;

    /// A variable of the call, or of the script's `[env]`.
    fn variable(&self, name: &str) -> Option<&str>;

    /// Unix milliseconds.
    fn now_ms(&self) -> u64;

    /// Where the shell is, which a `cd` changes.
    fn current_folder(&self) -> &Path;

    /// The input of a call as the model's message shows it.
    fn shown_input(&self, tool: &str, input: &Value) -> Value;

    /// The same as hooks and the host see it.
    fn checked_input(&self, tool: &str, input: &Value) -> Value;

    /// The error that the CLI gives for an input before it asks anyone.
    fn validate(&self, tool: &str, input: &Value) -> Result<(), ToolOutput>;

    /// The error for a change to a file that the model has not read as it is now.
    fn require_read(&self, tool: &str, input: &Value) -> Result<(), ToolOutput>;

    /// Where the paths in an input really lead.
    fn resolve(&self, tool: &str, input: &Value) -> ResolvedPaths;

    /// A script's `result`, in the tool's own shape.
    fn stand_in(&self, tool: &str, input: &Value, result: Value, is_error: bool) -> ToolOutput;

    /// Runs Read, Write, Edit or Bash.
    fn run_tool(&mut self, tool: &str, input: &Value) -> Flow<ToolOutput>;

    fn run_hook(&mut self, shell: &Shell<'_>) -> Flow<Ran>;

    /// Calls a tool of a stdio or HTTP server, and returns the JSON-RPC response.
    fn call_server(&mut self, tool: &McpTool, params: Value) -> Flow<Value>;

    /// Saves the session's plan if there is one, and returns the path of its file.
    fn save_plan(&mut self, plan: Option<&str>) -> Flow<PathBuf>;

    /// Adds allowing rules, such as `Bash(ls)`, to the working folder's local settings.
    fn save_rules(&mut self, rules: Vec<String>) -> Flow;

    /// Adds an event that is not printed to the transcript.
    fn transcribe(&mut self, line: &str);

    fn flush_transcript(&mut self);

    /// The file of the session, or of the subagent with this id.
    fn transcript_path(&mut self, agent_id: Option<&str>) -> PathBuf;

    /// Tells the journal how a tool call went.
    fn record(&mut self, call: ToolRecord);
}

/// A hook's command.
pub struct Shell<'a> {
    pub command: &'a str,
    pub stdin: String,
    pub timeout: Duration,
    /// The value of `CLAUDE_PLUGIN_ROOT`.
    pub plugin: Option<&'a Path>,
}

/// How a hook's command went.
pub struct Ran {
    /// `None` if it was killed at its timeout.
    pub exit_code: Option<i64>,
    pub stdout: String,
    pub stderr: String,
}
