//! The prompts that the CLI deals with by itself: slash commands, and notes for the conversation.

mod compaction;
mod context_report;
mod summary;

use serde_json::{Value, json};

use super::gate::Gate;
use super::hooks::{HookEvent, Hooks};
use super::model::{Usage, synthetic_message};
use super::scope::{Scope, merge};
use crate::protocol::messages::timestamp;
use crate::protocol::slash_command::{CommandKind, SlashCommand, stdout_markup};
use crate::replay::flow::Flow;
use crate::replay::front::inbox::Prompt;
use crate::replay::front::usage::cost_text;
use crate::replay::store::TurnMeta;
use crate::util::uuid::new_uuid;

/// What such a prompt has come to before its `init`.
#[derive(Default)]
pub struct LocalTurn {
    /// The events that follow `init`.
    pub lines: Vec<String>,
    /// The `result` of its result.
    pub text: String,
    /// The command's name as the host wrote it, if the command ran.
    pub command: Option<String>,
    /// What the model reads of it with the next prompt.
    pub for_model: Vec<String>,
    /// What a summary has cost.
    pub usage: Usage,
}

/// Where the summary of a compaction comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summaries {
    FromScript,
    /// A built-in has no reply for one.
    Stock,
}

impl LocalTurn {
    /// Carries out `command`, which `prompt` holds.
    pub fn run(
        scope: &mut Scope<'_>,
        gate: &mut Gate,
        prompt: &Prompt,
        command: &SlashCommand,
        summaries: Summaries,
    ) -> Flow<Self> {
        if scope.context.args.has("--disable-slash-commands") {
            let text = format!("/{} isn't available in this environment.", command.typed);
            let outcome = json!({"local_command_outcome": {"kind": "unavailable_headless"}});
            return Ok(LocalTurn::printing(scope, text, outcome));
        }
        gate.hooks.begin_prompt();
        let mut turn = match command.kind {
            CommandKind::Clear => clear(scope, &mut gate.hooks, prompt)?,
            CommandKind::Compact => compaction::run(scope, &gate.hooks, command, summaries)?,
            CommandKind::Context => context_report::run(scope, command),
            CommandKind::Usage => {
                let text = cost_text(scope.world.conversation());
                LocalTurn::printing(scope, text, names(command))
            }
        };
        turn.command = Some(command.typed.clone());
        Ok(turn)
    }

    /// A command that prints `text`, which the host gets as a message. `more` holds further fields
    /// of that event.
    fn printing(scope: &mut Scope<'_>, text: String, more: Value) -> Self {
        let mut fields = json!({
            "message": synthetic_message(&text),
            "local_command_source": stdout_markup(&text),
        });
        merge(&mut fields, more);
        LocalTurn {
            lines: vec![scope.message_line("assistant", fields, &new_uuid())],
            for_model: vec![text.clone()],
            text,
            ..LocalTurn::default()
        }
    }
}

/// The field by which an event names the command whose output it holds.
fn names(command: &SlashCommand) -> Value {
    json!({"local_command_run": {"command": command.kind.name(), "args": command.args}})
}

fn clear(scope: &mut Scope<'_>, hooks: &mut Hooks, prompt: &Prompt) -> Flow<LocalTurn> {
    end_cleared_session(scope, hooks)?;
    if scope.context.args.format().is_stream() {
        let id = new_uuid();
        let fields = json!({
            "new_conversation_id": id,
            "trigger": "clear",
            "user_message_uuid": prompt.uuid.clone().unwrap_or_else(new_uuid),
            "timestamp": timestamp(),
        });
        let line = scope.line("conversation_reset", None, &fields, &id);
        scope.world.emit(&line)?;
        scope.system("background_tasks_changed", json!({"tasks": []}))?;
    }
    scope.world.conversation().restart(&new_uuid());
    // The CLI reports the title twice.
    for _ in 0..2 {
        if let Some(line) = scope.world.conversation().title_event(scope.context) {
            scope.world.emit(&line)?;
        }
    }
    start_cleared_session(scope, hooks)?;
    Ok(LocalTurn::default())
}

/// Runs the hooks for the end of the session that `/clear` leaves.
pub fn end_cleared_session(scope: &mut Scope<'_>, hooks: &Hooks) -> Flow {
    let fields = || json!({"reason": "clear"});
    hooks.run_quietly(scope, HookEvent::SessionEnd("clear"), fields)?;
    Ok(())
}

fn start_cleared_session(scope: &mut Scope<'_>, hooks: &mut Hooks) -> Flow {
    hooks.forget_prompt();
    let fields = || json!({"source": "clear"});
    hooks.run_quietly(scope, HookEvent::SessionStart("clear"), fields)?;
    Ok(())
}

/// Runs the hooks of a command that a tape holds. For `/clear`, the new session has begun.
pub fn run_hooks_of_recorded(
    scope: &mut Scope<'_>,
    hooks: &mut Hooks,
    command: &SlashCommand,
    turn: &TurnMeta,
) -> Flow {
    hooks.begin_prompt();
    match turn.command {
        Some(CommandKind::Clear) => start_cleared_session(scope, hooks),
        Some(CommandKind::Compact) => {
            compaction::announce(scope, hooks, command)?;
            if turn.compacts {
                compaction::start_session(scope, hooks)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
