//! Types for the events that say what the CLI is doing. They are read only when a host asks.

use std::borrow::Cow;
use std::time::Duration;

use super::field::{Text, text, word};
use super::{Event, Json, Kind};

/// What the CLI is doing besides talking to the model. See [`Event::activity`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Activity<'a> {
    /// The CLI has begun to summarise the conversation, and may be silent for minutes.
    CompactionStarted,
    /// The compaction is over.
    #[non_exhaustive]
    CompactionEnded {
        /// Why it failed, if it did.
        error: Text<'a>,
    },
    /// A summary has replaced the conversation so far.
    #[non_exhaustive]
    Compacted {
        /// `manual` or `auto`.
        trigger: Text<'a>,
        /// The size of the context before.
        tokens_before: Option<u64>,
        /// Its size now. Older releases leave it out.
        tokens_after: Option<u64>,
    },
    /// A hook has started.
    HookStarted(Hook<'a>),
    /// A running hook has printed something.
    HookProgress(Hook<'a>),
    /// A hook has ended.
    HookEnded(Hook<'a>),
    /// A subagent, a workflow or a background command has started.
    TaskStarted(Task<'a>),
    /// A task has got further.
    TaskProgress(Task<'a>),
    /// A task has ended.
    TaskEnded(Task<'a>),
    /// A tool is still running.
    #[non_exhaustive]
    ToolProgress {
        /// The call's id.
        tool_use_id: Cow<'a, str>,
        /// The tool's full name.
        tool: Cow<'a, str>,
        /// How long it has run.
        elapsed: Option<Duration>,
    },
    /// A request failed, and the CLI will send it again by itself.
    #[non_exhaustive]
    ApiRetry {
        /// The number of this retry, from 1.
        attempt: Option<u64>,
        /// How many the CLI will make.
        max_retries: Option<u64>,
        /// How long it waits first.
        delay: Option<Duration>,
        /// The HTTP status. A lost connection has none.
        status: Option<u16>,
        /// The kind of error, such as `overloaded`.
        error: Text<'a>,
    },
    /// The conversation was discarded, as by `/clear`. The next `init` has the new session id.
    #[non_exhaustive]
    ConversationReset {
        /// `clear`, `plan_mode_exit` and others.
        trigger: Text<'a>,
    },
}

/// One run of a hook.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Hook<'a> {
    /// Shared by the events of this run.
    pub id: Cow<'a, str>,
    /// Such as `PreToolUse:Write`.
    pub name: Cow<'a, str>,
    /// Such as `PreToolUse`.
    pub event: Cow<'a, str>,
    /// What it has printed.
    pub output: Text<'a>,
    /// `success`, `error` or `cancelled`, once it has ended.
    pub outcome: Text<'a>,
    /// The exit code of a command that has ended.
    pub exit_code: Option<i32>,
}

/// A subagent, a workflow or a background command.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Task<'a> {
    /// Shared by the events of this task.
    pub id: Cow<'a, str>,
    /// The tool call that started it.
    pub tool_use_id: Text<'a>,
    /// Such as `local_agent` or `local_bash`. It is always there at the start.
    pub kind: Text<'a>,
    /// What it is doing.
    pub description: Text<'a>,
    /// What it has done.
    pub summary: Text<'a>,
    /// `completed`, `failed` or `stopped`, once it has ended.
    pub status: Text<'a>,
}

impl<'a> Event<'a> {
    /// The typed form of an event about compaction, a hook, a task, a running tool, a retry or a
    /// conversation reset. `None` for any other event.
    pub fn activity(&self) -> Option<Activity<'a>> {
        let (Kind::System(name) | Kind::Unknown(name)) = &self.kind else {
            return None;
        };
        let count = |path| self.field(path)?.count();
        let duration = |path, units_per_second: f64| {
            Duration::try_from_secs_f64(self.field(path)?.number()? / units_per_second).ok()
        };
        Some(match &**name {
            "status" => self.compaction_status()?,
            "compact_boundary" => Activity::Compacted {
                trigger: text(self.field("compact_metadata.trigger")),
                tokens_before: count("compact_metadata.pre_tokens"),
                tokens_after: count("compact_metadata.post_tokens"),
            },
            "hook_started" => Activity::HookStarted(self.hook()),
            "hook_progress" => Activity::HookProgress(self.hook()),
            "hook_response" => Activity::HookEnded(self.hook()),
            "task_started" => Activity::TaskStarted(self.task()),
            "task_progress" => Activity::TaskProgress(self.task()),
            "task_notification" => Activity::TaskEnded(self.task()),
            "tool_progress" => Activity::ToolProgress {
                tool_use_id: word(self.field("tool_use_id")),
                tool: word(self.field("tool_name")),
                elapsed: duration("elapsed_time_seconds", 1.0),
            },
            "api_retry" => Activity::ApiRetry {
                attempt: count("attempt"),
                max_retries: count("max_retries"),
                delay: duration("retry_delay_ms", 1000.0),
                status: count("error_status").and_then(|status| status.try_into().ok()),
                error: text(self.field("error")),
            },
            "conversation_reset" => Activity::ConversationReset {
                trigger: text(self.field("trigger")),
            },
            _ => return None,
        })
    }

    /// The member at a dotted path, for the fields that have no type here.
    pub fn field(&self, path: &str) -> Option<Json<'a>> {
        Json::parse(self.raw)?.at(path)
    }

    fn compaction_status(&self) -> Option<Activity<'a>> {
        if word(self.field("status")) == "compacting" {
            return Some(Activity::CompactionStarted);
        }
        let failed = self.field("compact_result")?.is("failed");
        let error = failed.then(|| word(self.field("compact_error")));
        Some(Activity::CompactionEnded { error })
    }

    fn hook(&self) -> Hook<'a> {
        Hook {
            id: word(self.field("hook_id")),
            name: word(self.field("hook_name")),
            event: word(self.field("hook_event")),
            output: text(self.field("output")),
            outcome: text(self.field("outcome")),
            exit_code: self
                .field("exit_code")
                .and_then(|code| code.raw().parse().ok()),
        }
    }

    fn task(&self) -> Task<'a> {
        Task {
            id: word(self.field("task_id")),
            tool_use_id: text(self.field("tool_use_id")),
            kind: text(self.field("task_type")),
            description: text(self.field("description")),
            summary: text(self.field("summary")),
            status: text(self.field("status")),
        }
    }
}
