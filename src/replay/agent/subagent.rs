//! The `Agent` tool: a conversation of its own, which draws its replies from the same script.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::ToolCall;
use super::conversation::Loop;
use super::ending::Ending;
use super::hooks::HookEvent;
use super::model::Tokens;
use super::scope::{Scope, Subagent, merge, text_block};
use super::turn::Turn;
use crate::protocol::tool::ToolOutput;
use crate::replay::failure::CassetteFailure;
use crate::replay::flow::{Flow, Stop};
use crate::replay::front::settings::resolve_model;

const USUAL_TYPE: &str = "general-purpose";

/// A script whose subagents start each other without end would overflow the stack.
const DEEPEST: u32 = 5;

/// A subagent and what it is to do.
pub struct Task {
    agent: Subagent,
    prompt: String,
    started_ms: u64,
}

/// What a subagent came back with.
struct Report {
    text: String,
    has_failed: bool,
    conversation: Loop,
    duration_ms: u64,
}

/// Runs the subagent that `call` asks for, or leaves it to run after the main conversation.
pub fn start(scope: &mut Scope<'_>, turn: &mut Turn<'_>, call: &ToolCall) -> Flow<ToolOutput> {
    let kind = Some(call.text("subagent_type")).filter(|kind| !kind.is_empty());
    let kind = kind.unwrap_or(USUAL_TYPE);
    if !turn.offer.agents.iter().any(|known| known == kind) {
        let known = turn.offer.agents.join(", ");
        let message = format!("Agent type '{kind}' not found. Available agents: {known}");
        return Ok(ToolOutput::failure(&message));
    }
    let task = Task::new(scope, call, kind);
    if task.agent.depth > DEEPEST {
        let what = format!("whether subagents may be nested more than {DEEPEST} deep");
        return Err(CassetteFailure::Unknown(what).into());
    }
    task.count(turn, call);
    if !task.agent.is_in_background {
        task.announce(scope)?;
        let report = task.run(scope, turn)?;
        return Ok(task.output(&report));
    }

    let output = task.launched(scope);
    turn.waiting.push(task);
    report_waiting(scope, turn)?;
    turn.waiting[turn.waiting.len() - 1].announce(scope)?;
    Ok(output)
}

/// Runs the first subagent that waits, and returns its run id and its report.
pub fn run_next_waiting(scope: &mut Scope<'_>, turn: &mut Turn<'_>) -> Flow<(String, String)> {
    let task = turn.waiting.remove(0);
    let report = task.run(scope, turn)?;
    report_waiting(scope, turn)?;
    Ok((task.agent.run_id, report.text))
}

/// Tells the host of a subagent's call, which is its `count`th.
pub fn report_progress(
    scope: &mut Scope<'_>,
    call: &ToolCall,
    tokens: Tokens,
    count: usize,
) -> Flow {
    let Some(agent) = scope.subagent else {
        return Ok(());
    };
    let scripted = |key| call.scripted.input.get(key).and_then(Value::as_str);
    let description = match (call.name.as_str(), scripted("file_path")) {
        ("Read", Some(path)) => format!("Reading {path}"),
        ("Write", Some(path)) => format!("Writing {path}"),
        ("Edit", Some(path)) => format!("Editing {path}"),
        ("Bash", _) => format!(
            "Running {}",
            scripted("description").unwrap_or(call.text("command"))
        ),
        _ => agent.description.clone(),
    };
    let fields = json!({
        "description": description,
        "subagent_type": agent.kind,
        "usage": {"total_tokens": tokens.total(), "tool_uses": count, "duration_ms": 0},
        "last_tool_name": call.name,
    });
    report(scope, agent, "task_progress", fields)
}

fn report(scope: &mut Scope<'_>, agent: &Subagent, subtype: &str, mut fields: Value) -> Flow {
    merge(
        &mut fields,
        json!({"task_id": agent.id, "run_id": agent.run_id}),
    );
    if subtype != "task_updated" {
        fields["tool_use_id"] = agent.call_id.as_str().into();
    }
    scope.system(subtype, fields)
}

fn report_waiting(scope: &mut Scope<'_>, turn: &Turn<'_>) -> Flow {
    let describe = |task: &Task| {
        json!({
            "task_id": task.agent.id,
            "run_id": task.agent.run_id,
            "task_type": "local_agent",
            "subagent_type": task.agent.kind,
            "description": task.agent.description,
            "start_time": task.started_ms,
        })
    };
    let tasks: Vec<_> = turn.waiting.iter().map(describe).collect();
    scope.system("background_tasks_changed", json!({ "tasks": tasks }))
}

impl Task {
    fn new(scope: &mut Scope<'_>, call: &ToolCall, kind: &str) -> Self {
        let settings = &scope.world.conversation().settings;
        let definition = settings
            .agents(scope.context)
            .remove(kind)
            .unwrap_or_default();
        let chosen_model = call.input.get("model").unwrap_or(&definition["model"]);
        let model = match chosen_model.as_str() {
            None | Some("inherit") => scope.model(),
            Some(name) => resolve_model(name),
        };
        let agent = Subagent {
            id: new_agent_id(),
            call_id: call.id.clone(),
            kind: kind.into(),
            description: call.text("description").into(),
            model,
            tools: serde_json::from_value(definition["tools"].clone()).ok(),
            is_in_background: scope.subagent.is_none()
                && call.input.get("run_in_background") != Some(&false.into()),
            run_id: format!("{:09x}-{:08x}", fastrand::u32(..), fastrand::u32(..)),
            depth: scope.subagent.map_or(1, |parent| parent.depth + 1),
        };
        Task {
            agent,
            prompt: call.text("prompt").into(),
            started_ms: scope.world.now_ms(),
        }
    }

    fn count(&self, turn: &mut Turn<'_>, call: &ToolCall) {
        let stats = &mut turn.tally.subagents;
        stats.spawned += 1;
        match call.input.get("run_in_background").and_then(Value::as_bool) {
            Some(true) => stats.requested.background += 1,
            Some(false) => stats.requested.foreground += 1,
            None => stats.requested.unset += 1,
        }
        stats.started_in_background += u32::from(self.agent.is_in_background);
        stats.spawned_by_subagents += u32::from(self.agent.depth > 1);
        stats.max_depth = stats.max_depth.max(self.agent.depth);
        *stats.by_type.entry(self.agent.kind.clone()).or_default() += 1;
    }

    fn announce(&self, scope: &mut Scope<'_>) -> Flow {
        let fields = json!({
            "description": self.agent.description,
            "subagent_type": self.agent.kind,
            "is_backgrounded": self.agent.is_in_background,
            "spawn_depth": self.agent.depth,
            "task_type": "local_agent",
            "prompt": self.prompt,
        });
        report(scope, &self.agent, "task_started", fields)
    }

    fn run(&self, scope: &mut Scope<'_>, turn: &mut Turn<'_>) -> Flow<Report> {
        let inside = &mut scope.within(&self.agent);
        let event = HookEvent::SubagentStart(&self.agent.kind);
        let mut texts = turn.gate.hooks.run(inside, event, || json!({}))?.contexts;
        texts.push(self.prompt.clone());
        if !self.agent.is_in_background {
            inside.user(text_block(&self.prompt), json!({}))?;
        }
        let mut conversation = Loop::default();
        let (text, has_failed) = match conversation.run(inside, turn, texts)? {
            Ending::Interrupted(how, _) => return Err(Stop::Interrupted(how)),
            Ending::Api(error) => (error.text, true),
            _ => (conversation.last.text.clone(), false),
        };
        let duration_ms = scope.world.now_ms().saturating_sub(self.started_ms);
        let own = Report {
            text,
            has_failed,
            conversation,
            duration_ms,
        };
        self.announce_end(scope, turn, &own)?;
        Ok(own)
    }

    fn announce_end(&self, scope: &mut Scope<'_>, turn: &mut Turn<'_>, own: &Report) -> Flow {
        let stats = &mut turn.tally.subagents;
        stats.failed += u32::from(own.has_failed);
        stats.completed += u32::from(!own.has_failed);
        let status = if own.has_failed {
            "failed"
        } else {
            "completed"
        };
        let patch = json!({"status": status, "end_time": scope.world.now_ms()});
        report(
            scope,
            &self.agent,
            "task_updated",
            json!({ "patch": patch }),
        )?;
        let mut fields = json!({
            "status": status,
            "output_file": scope.world.transcript_path(Some(&self.agent.id)),
            "summary": own.text,
            "report_message_uuids": [own.conversation.last.last_uuid],
            "usage": {
                "total_tokens": own.conversation.last.tokens.total(),
                "tool_uses": own.conversation.tools_used.len(),
                "duration_ms": own.duration_ms,
            },
        });
        if self.agent.is_in_background {
            fields["summary_is_report"] = true.into();
        }
        report(scope, &self.agent, "task_notification", fields)
    }

    /// The result of a call that has waited for its subagent.
    fn output(&self, report: &Report) -> ToolOutput {
        if report.has_failed {
            return ToolOutput::failure(&report.text);
        }
        let Loop {
            last, tools_used, ..
        } = &report.conversation;
        let mut details = json!({
            "status": "completed",
            "prompt": self.prompt,
            "agentId": self.agent.id,
            "agentType": self.agent.kind,
            "content": [text_block(&report.text)],
            "resolvedModel": self.agent.model,
            "totalDurationMs": report.duration_ms,
            "totalTokens": last.tokens.total(),
            "totalToolUseCount": tools_used.len(),
            "usage": last.tokens.usage(),
            "canContinueAgent": true,
        });
        if !tools_used.is_empty() {
            details["toolsUsed"] = json!(BTreeSet::from_iter(tools_used));
        }
        let text = format!(
            "[Subagent hand-back] The report follows:\n  {}\nagentId: {}\n<usage>subagent_tokens: \
             {}\ntool_uses: {}\nduration_ms: {}</usage>",
            report.text.replace('\n', "\n  "),
            self.agent.id,
            last.tokens.total(),
            tools_used.len(),
            report.duration_ms,
        );
        ToolOutput::success(json!([text_block(&text)]), details)
    }

    /// The result of a call that does not wait.
    fn launched(&self, scope: &mut Scope<'_>) -> ToolOutput {
        let details = json!({
            "isAsync": true,
            "status": "async_launched",
            "agentId": self.agent.id,
            "description": self.agent.description,
            "resolvedModel": self.agent.model,
            "prompt": self.prompt,
            "outputFile": scope.world.transcript_path(Some(&self.agent.id)),
            "canReadOutputFile": true,
            "canContinueAgent": true,
        });
        let text = format!(
            "Async agent launched successfully.\nagentId: {}",
            self.agent.id
        );
        ToolOutput::success(json!([text_block(&text)]), details)
    }
}

pub fn new_agent_id() -> String {
    format!("a{:016x}", fastrand::u64(..))
}
