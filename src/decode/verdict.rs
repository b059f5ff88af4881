//! What a turn came to.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Json, Tokens};

/// The judgement of one turn, or of a run that ended before its result.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How it ended.
    pub outcome: Outcome,
    /// Whether, and how, to try again.
    pub retry: Retry,
    /// The HTTP status of an API failure.
    pub status: Option<u16>,
    /// The answer. Only a completed turn has one.
    pub text: Option<String>,
    /// What went wrong. Every turn that did not complete has this.
    pub error: Option<String>,
    /// The answer to `--json-schema`.
    pub structured_output: Option<Box<RawValue>>,
    /// The id to resume. `None` after a session mismatch, whose id is of no use.
    pub session_id: Option<String>,
    /// When a used-up or nearly used-up window resets, in Unix seconds.
    pub resets_at: Option<u64>,
    /// What this turn cost, subagents included. Finite and not negative, or unknown.
    pub cost_usd: Option<f64>,
    /// What this turn spent, subagents included.
    pub tokens: Tokens,
    /// The main thread's tool calls, in order.
    pub tool_calls: Vec<ToolCall>,
    /// The full names of the tools that were denied, one per call.
    pub denied_tools: Vec<String>,
    /// What could not be read as it stood.
    pub problems: Vec<Problem>,
    /// What the model last said in a turn that did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_text: Option<String>,
    /// The latest word on the subscription's window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimitState>,
    /// What started the turn, where the CLI says: `task-notification` answers no prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The call that waits for a later run, in a deferred turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred_call: Option<ToolCall>,
    /// Whether the prompt was a command that the CLI ran by itself, such as `/cost`. Then `text`
    /// is the command's output, not the model's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub local_command: bool,
}

impl Verdict {
    /// A turn that failed for `error`, with nothing else known.
    pub fn failure(outcome: Outcome, error: impl Into<String>) -> Self {
        Verdict {
            error: Some(error.into()),
            ..Verdict::blank(outcome)
        }
    }

    /// This unfinished turn, with the outcome and error of `reason`.
    #[must_use]
    pub fn because(self, reason: Verdict) -> Self {
        Verdict {
            outcome: reason.outcome,
            retry: reason.retry,
            error: reason.error,
            ..self
        }
    }

    /// Adds what another try at the same turn spent. An unknown cost makes the sum unknown.
    pub fn add_spending(&mut self, tokens: Tokens, cost_usd: Option<f64>) {
        let (own, other) = (self.tokens.counts(), tokens.counts());
        self.tokens = Tokens::from_counts(std::array::from_fn(|i| own[i].saturating_add(other[i])));
        self.cost_usd = self
            .cost_usd
            .zip(cost_usd)
            .map(|(own, other)| own + other)
            .filter(|sum| sum.is_finite());
    }

    pub(super) fn blank(outcome: Outcome) -> Self {
        Verdict {
            outcome,
            retry: outcome.retry(),
            status: None,
            text: None,
            error: None,
            structured_output: None,
            session_id: None,
            resets_at: None,
            cost_usd: None,
            tokens: Tokens::default(),
            tool_calls: Vec::new(),
            denied_tools: Vec::new(),
            problems: Vec::new(),
            partial_text: None,
            rate_limit: None,
            origin: None,
            deferred_call: None,
            local_command: false,
        }
    }
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The turn gave its answer.
    Completed,
    /// HTTP 529.
    Overloaded,
    /// Another 5xx, or a connection that broke or stalled.
    ServerError,
    /// HTTP 429.
    RateLimited,
    /// The subscription's window or a spending limit is used up.
    UsageLimit,
    /// Signed out, a bad credential, or a disabled account.
    Auth,
    /// No credit, or a plan or seat that does not cover the request.
    Billing,
    /// The conversation does not fit.
    PromptTooLong,
    /// Another 4xx, or an unknown slash command.
    InvalidRequest,
    /// The model refused.
    Refused,
    /// `--max-turns` stopped it.
    MaxTurns,
    /// `--max-budget-usd` stopped it.
    MaxBudget,
    /// The host stopped it.
    Interrupted,
    /// A hook blocked the prompt, or stopped the turn before its answer.
    Blocked,
    /// A hook left a tool call for a later run. [`Verdict::deferred_call`] names it.
    Deferred,
    /// No structured output, though the caller needs it.
    NoStructuredOutput,
    /// The model lacked tools that the caller needs.
    MissingTools,
    /// `--resume` of an unknown session.
    SessionNotFound,
    /// `--session-id` of an existing session.
    SessionInUse,
    /// The CLI does not know a flag, or is too old.
    UnsupportedCli,
    /// The output ended before a result.
    Truncated,
    /// A deadline passed. The decoder has no clock: this comes from a transport.
    TimedOut,
    /// Anything else.
    Failed,
}

impl Outcome {
    /// What to do about it.
    pub fn retry(self) -> Retry {
        match self {
            Outcome::Overloaded | Outcome::ServerError | Outcome::RateLimited => Retry::Backoff,
            Outcome::UsageLimit => Retry::AfterReset,
            Outcome::SessionNotFound | Outcome::SessionInUse => Retry::OtherSessionMode,
            _ => Retry::Never,
        }
    }
}

/// Whether, and how, to try a turn again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Retry {
    /// It would not help, or tools may have run.
    Never,
    /// After a growing pause.
    Backoff,
    /// Once the window has reset.
    AfterReset,
    /// Once, with `--session-id` and `--resume` swapped.
    OtherSessionMode,
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_in_json!(Outcome, Retry);

/// A tool call, paired with its result.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The call's id.
    pub id: String,
    /// The tool, without an `mcp__SERVER__` prefix.
    pub name: String,
    /// The MCP server, for an MCP tool.
    pub server: Option<String>,
    /// The arguments.
    pub input: Option<Box<RawValue>>,
    /// Whether it failed or was denied. `None` if no result came.
    pub is_error: Option<bool>,
}

/// The state of the subscription's window.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RateLimitState {
    /// `allowed`, `allowed_warning` or `rejected`.
    pub status: String,
    /// `five_hour`, `seven_day` and others.
    pub window: Option<String>,
    /// The share of the window that is used.
    pub utilization: Option<f64>,
    /// Unix seconds.
    pub resets_at: Option<u64>,
    /// Whether paid extra usage is serving the requests.
    pub using_overage: bool,
}

/// Something that could not be read as it stood.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The line of the output, from 1.
    pub line: u64,
    /// The field, or nothing for the line as a whole.
    pub path: String,
    /// What was there.
    pub found: String,
}

/// The problems of one turn. Bounded, because a broken stream has one on every line.
#[derive(Debug, Default)]
pub(super) struct Problems {
    pub line: u64,
    kept: Vec<Problem>,
    unlisted: u64,
}

impl Problems {
    const MOST_KEPT: usize = 100;
    const LONGEST_EXCERPT: usize = 120;

    pub(super) fn note(&mut self, path: impl Into<String>, found: &str) {
        if self.kept.len() == Self::MOST_KEPT {
            self.unlisted += 1;
            return;
        }
        let excerpt = &found[..found.floor_char_boundary(Self::LONGEST_EXCERPT)];
        let ellipsis = if excerpt.len() < found.len() {
            "…"
        } else {
            ""
        };
        self.kept.push(Problem {
            line: self.line,
            path: path.into(),
            found: format!("{excerpt}{ellipsis}"),
        });
    }

    /// Reads a field that may be absent, and notes one that is there but unreadable.
    pub(super) fn read<'a, T>(
        &mut self,
        path: impl std::fmt::Display,
        field: Option<Json<'a>>,
        reader: impl FnOnce(Json<'a>) -> Option<T>,
    ) -> Option<T> {
        let json = field?;
        let value = reader(json);
        if value.is_none() {
            self.note(path.to_string(), json.raw());
        }
        value
    }

    pub(super) fn take(&mut self) -> Vec<Problem> {
        let mut problems = std::mem::take(&mut self.kept);
        let unlisted = std::mem::take(&mut self.unlisted);
        if unlisted > 0 {
            let found = format!("{unlisted} more problems");
            problems.push(Problem {
                line: self.line,
                path: String::new(),
                found,
            });
        }
        problems
    }
}
