//! The events that hooks can be set for, and how they differ.

use serde_json::{Value, json};

use crate::protocol::prices;
use crate::replay::agent::call::ToolCall;
use crate::replay::agent::scope::{Scope, merge};
use crate::replay::context::Context;
use crate::util::uuid::new_uuid;

/// Each holds what a hook's matcher is tested against.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
pub(crate) enum HookEvent<'a> {
    /// With its `source`.
    SessionStart(&'a str),
    UserPromptSubmit,
    PreToolUse(&'a ToolCall),
    PermissionRequest(&'a ToolCall),
    PostToolUse(&'a ToolCall),
    PostToolUseFailure(&'a ToolCall),
    PostToolBatch,
    /// With the type of the agent.
    SubagentStart(&'a str),
    SubagentStop(&'a str),
    Stop,
    /// With the kind of the error.
    StopFailure(&'a str),
    /// With its `trigger`.
    PreCompact(&'a str),
    PostCompact(&'a str),
    /// With its `reason`.
    SessionEnd(&'a str),
}

use HookEvent::*;

impl<'a> HookEvent<'a> {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name with its subject, such as `PreToolUse:Write`.
    pub fn label(self) -> String {
        match (self, self.subject()) {
            (SubagentStop(_) | StopFailure(_), _) | (_, None) => self.name().into(),
            (_, Some(subject)) => format!("{}:{subject}", self.name()),
        }
    }

    /// `None` for an event whose matchers are ignored.
    pub(super) fn subject(self) -> Option<&'a str> {
        match self {
            SessionStart(text) | SubagentStart(text) | SubagentStop(text) | StopFailure(text)
            | PreCompact(text) | PostCompact(text) | SessionEnd(text) => Some(text),
            _ => self.call().map(|call| call.name.as_str()),
        }
    }

    /// The id that a callback gets, which is made up for an event that is about no one call.
    pub(super) fn tool_use_id(self) -> String {
        match (self, self.call()) {
            (_, Some(call)) => call.id.clone(),
            (PostToolBatch, None) => format!("hook-{}", new_uuid()),
            (_, None) => new_uuid(),
        }
    }

    fn call(self) -> Option<&'a ToolCall> {
        match self {
            PreToolUse(call)
            | PermissionRequest(call)
            | PostToolUse(call)
            | PostToolUseFailure(call) => Some(call),
            _ => None,
        }
    }

    /// The first session starts before the host has named its callbacks, and the last ends after
    /// the host has left.
    pub(super) fn reaches_callbacks(self) -> bool {
        !matches!(
            self,
            SessionStart("startup" | "resume") | SessionEnd("other")
        )
    }

    /// Whether a command's plain output goes to the model.
    pub(super) fn passes_stdout_on(self) -> bool {
        matches!(self, SessionStart(_) | UserPromptSubmit)
    }

    /// Whether the host is told when a command starts and ends.
    pub(super) fn is_reported(self, context: &Context<'_>) -> bool {
        match self {
            SessionStart(_) => true,
            SessionEnd(_) | PreCompact(_) | PostCompact(_) => false,
            _ => context.args.has("--include-hook-events"),
        }
    }

    /// What the host is told when a command that guards a tool prints JSON that is not valid.
    pub(super) fn no_verdict_notice(self) -> Option<Value> {
        let PreToolUse(call) = self else {
            return None;
        };
        Some(json!({
            "content": "A hook gave no usable answer, so it didn't check this action.",
            "level": "warning",
            "tag": "hook_no_verdict",
            "hook_no_verdict": {"hook_event": self.name(), "tool_use_id": call.id, "timed_out": false},
        }))
    }

    /// The same for one that is killed at its timeout.
    pub(super) fn timeout_notice(self) -> Option<Value> {
        let mut notice = self.no_verdict_notice()?;
        notice["content"] = "A hook didn't answer in time, so it didn't check this action.".into();
        notice["hook_no_verdict"]["timed_out"] = true.into();
        Some(notice)
    }

    /// The part of a hook's input that describes the session, and the tool call if there is one.
    pub(super) fn common_input(self, scope: &mut Scope<'_>, prompt_id: Option<&str>) -> Value {
        let mut input = json!({
            "session_id": scope.world.conversation().session.id(),
            "transcript_path": scope.world.transcript_path(None),
            "cwd": scope.world.current_folder(),
            "hook_event_name": self.name(),
        });
        if let Some(id) = prompt_id {
            input["prompt_id"] = id.into();
        }
        if matches!(self, SessionStart(_))
            && let Some(title) = &scope.world.conversation().session.record.title
        {
            input["session_title"] = title.as_str().into();
        }
        if let Some(subagent) = scope.subagent {
            let names = json!({"agent_id": subagent.id, "agent_type": subagent.kind});
            merge(&mut input, names);
        }
        let is_in_a_round =
            self.call().is_some() || matches!(self, PostToolBatch | Stop | SubagentStop(_));
        if is_in_a_round || matches!(self, UserPromptSubmit) {
            input["permission_mode"] = scope.mode().into();
        }
        if is_in_a_round || matches!(self, StopFailure(_)) {
            let model = scope.model();
            let effort = scope.world.conversation().settings.effort(scope.context);
            input["effort"] = json!({ "level": effort });
            input["context_window"] = json!({"context_window_size": prices::of(&model).context});
            input["model"] = model.into();
        }
        if let Some(call) = self.call() {
            input["tool_name"] = call.name.as_str().into();
            input["tool_input"] = call.input.clone();
            if !matches!(self, PermissionRequest(_)) {
                input["tool_use_id"] = call.id.as_str().into();
            }
            if let Some(tool) = &call.mcp {
                input["mcp_server"] = tool.described_server();
            }
        }
        input
    }
}
