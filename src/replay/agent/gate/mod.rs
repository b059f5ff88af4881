//! Decides whether a tool call may run, in the CLI's order: the `PreToolUse` hooks, then the mode
//! and the rules, then the `PermissionRequest` hooks and whoever takes questions.

mod asker;
mod ruling;

pub use asker::Asker;
use asker::{Answered, Decision};
pub use ruling::{Outcome, Ruling};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::ToolCall;
use super::hooks::{Block, HookEvent, Hooks, Permission, Verdict};
use super::permissions::{self, Permissions, Question};
use super::scope::{Scope, merge};
use crate::protocol::tool;
use crate::replay::failure::CassetteFailure;
use crate::replay::flow::Flow;
use crate::replay::journal::Decider;

/// The hooks and the rules of one process.
pub struct Gate {
    pub hooks: Hooks,
    pub permissions: Permissions,
}

/// What happens where no hook, deny rule or answer decides.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Otherwise {
    FollowMode,
    /// The tape's own result stands.
    FollowTape,
}

impl Gate {
    /// Rules on `call`, whose input may be changed on the way. Also returns what the hooks said.
    pub fn check(&mut self, scope: &mut Scope<'_>, call: &mut ToolCall) -> Flow<(Ruling, Verdict)> {
        self.check_with(scope, call, Some(Otherwise::FollowMode))
    }

    /// The same for a call on a tape. If the tape holds its question, only the hooks are asked.
    pub fn check_recorded(
        &mut self,
        scope: &mut Scope<'_>,
        call: &mut ToolCall,
        tape_asks: bool,
    ) -> Flow<(Ruling, Verdict)> {
        self.check_with(scope, call, (!tape_asks).then_some(Otherwise::FollowTape))
    }

    fn check_with(
        &mut self,
        scope: &mut Scope<'_>,
        call: &mut ToolCall,
        otherwise: Option<Otherwise>,
    ) -> Flow<(Ruling, Verdict)> {
        let verdict = self
            .hooks
            .run(scope, HookEvent::PreToolUse(call), || json!({}))?;
        if let Some(ruling) = ruling_of_hooks(call, &verdict) {
            return Ok((ruling, verdict));
        }
        if let Some(input) = &verdict.updated_input {
            call.input = scope.world.checked_input(&call.name, input);
        }
        let mut ruling = match otherwise {
            Some(otherwise) => self.apply_rules(scope, call, &verdict, otherwise)?,
            None => Ruling::recorded(Outcome::Allow),
        };
        ruling.has_changed_input |= verdict.updated_input.is_some();
        Ok((ruling, verdict))
    }

    fn apply_rules(
        &mut self,
        scope: &mut Scope<'_>,
        call: &mut ToolCall,
        verdict: &Verdict,
        otherwise: Otherwise,
    ) -> Flow<Ruling> {
        use permissions::Permission::{Allow, Ask, Deny, Unknown};
        let mode = scope.mode();
        let paths = scope.world.resolve(&call.name, &call.input);
        let of_rules = self
            .permissions
            .decide(&mode, &call.name, &call.input, &paths);
        // A hook can answer in the user's place only by giving the input that holds the answer.
        let outranks_hook = |question: &Question| {
            let needs_user = question.fields.contains_key("requires_user_interaction");
            question.by_rule || (needs_user && verdict.updated_input.is_none())
        };
        let is_on_tape = otherwise == Otherwise::FollowTape;
        let has_asker =
            Asker::of(scope.context) != Asker::Nobody || self.hooks.has("PermissionRequest");
        match (of_rules, &verdict.permission) {
            // No hook overrules a rule.
            (Deny { message, reason }, _) if reason["decision_reason_type"] != "mode" => {
                deny(scope, call, message, reason.into(), Decider::Rule)
            }
            (Ask(question), Some((Permission::Allow, _))) if outranks_hook(&question) => {
                self.ask(scope, call, question)
            }
            (_, Some((Permission::Allow, _))) => Ok(Ruling::by_hook(Outcome::Allow)),
            (Deny { .. } | Unknown(_), None) if is_on_tape => Ok(Ruling::recorded(Outcome::Allow)),
            (Ask(_), None) if is_on_tape && !has_asker => Ok(Ruling::recorded(Outcome::Allow)),
            (Deny { message, reason }, _) => {
                deny(scope, call, message, reason.into(), Decider::Mode)
            }
            (_, Some((_, reason))) => {
                let question = self.permissions.question_of_hook(
                    &call.name,
                    &call.input,
                    &paths,
                    reason.as_deref(),
                );
                self.ask(scope, call, question)
            }
            (Ask(question), None) => self.ask(scope, call, question),
            (Unknown(why), None) => Err(CassetteFailure::from(tool::Unknown(why)).into()),
            (Allow, None) => {
                let acceptance =
                    self.permissions
                        .acceptance(&mode, &call.name, &call.input, &paths);
                let reason_type = acceptance["reason_type"].as_str();
                let by = if reason_type == Some("rule") {
                    Decider::Rule
                } else {
                    Decider::Mode
                };
                Ok(Ruling::new(Outcome::Allow, by, reason_type))
            }
        }
    }

    /// As in the CLI, the host and the `PermissionRequest` hooks are asked at once, and the first
    /// to answer decides.
    fn ask(
        &mut self,
        scope: &mut Scope<'_>,
        call: &mut ToolCall,
        question: Question,
    ) -> Flow<Ruling> {
        let asker = Asker::of(scope.context);
        let request = asker::request(scope, call, question.fields.clone().into());
        if asker == Asker::Host {
            scope.world.send(&request)?;
        }
        let suggestions = question.fields.get("permission_suggestions");
        let fields = || suggestions.map_or(json!({}), |it| json!({"permission_suggestions": it}));
        let verdict = self
            .hooks
            .run(scope, HookEvent::PermissionRequest(call), fields)?;
        let of_hook = verdict.answer.and_then(|it| Decision::deserialize(it).ok());

        let (answered, by): (Answered, _) = match (asker, of_hook) {
            (Asker::Host, Some(decision)) if !scope.world.has_answered(&request) => {
                scope.world.cancel(&request)?;
                (Ok(decision), Decider::Hook)
            }
            (Asker::Host, _) => (asker::await_host(scope, &request)?, Decider::Host),
            (_, Some(decision)) => (Ok(decision), Decider::Hook),
            (Asker::Tool(name), None) => {
                (asker::ask_tool(scope, name, call)?, Decider::PermissionTool)
            }
            (Asker::Nobody, None) => {
                let mut reason = question.fields;
                reason.retain(|key, _| key == "decision_reason" || key == "decision_reason_type");
                return deny(
                    scope,
                    call,
                    question.refusal,
                    reason.into(),
                    Decider::Nobody,
                );
            }
        };
        match answered {
            Ok(decision) => self.follow(scope, call, decision, by),
            Err(ruling) => Ok(ruling),
        }
    }

    fn follow(
        &mut self,
        scope: &mut Scope<'_>,
        call: &mut ToolCall,
        decision: Decision,
        by: Decider,
    ) -> Flow<Ruling> {
        let reason_type = (by == Decider::Hook).then_some("hook");
        let (updated_input, updates) = match decision {
            Decision::Deny {
                interrupt: true, ..
            } => {
                return Ok(Ruling::new(Outcome::DenyAndInterrupt, by, reason_type));
            }
            Decision::Deny { message, .. } => {
                let message = message.unwrap_or("Permission denied by hook".into());
                if by == Decider::Hook && Asker::of(scope.context) == Asker::Nobody {
                    let reason =
                        json!({"decision_reason_type": "hook", "decision_reason": message});
                    return deny(scope, call, message, reason, by);
                }
                return Ok(Ruling::new(Outcome::Deny(message), by, reason_type));
            }
            Decision::Allow {
                updated_input,
                updated_permissions,
            } => (updated_input, updated_permissions),
        };
        if let Some(mode) = self.permissions.update(&updates.into()) {
            scope.set_mode(&mode)?;
        }
        let mut ruling = Ruling::new(Outcome::Allow, by, reason_type);
        // An empty input stands for the one that was asked about.
        let input = updated_input
            .filter(|input| !input.is_empty())
            .map(Value::from);
        if let Some(input) = input.filter(|input| *input != call.input) {
            call.input = input;
            ruling.has_changed_input = true;
        }
        Ok(ruling)
    }
}

/// The ruling, if the `PreToolUse` hooks have left nothing to decide.
fn ruling_of_hooks(call: &ToolCall, verdict: &Verdict) -> Option<Ruling> {
    let label = HookEvent::PreToolUse(call).label();
    let outcome = match (verdict.blocks.first(), &verdict.permission) {
        (Some(Block::Exited(text)), _) => Outcome::Deny(format!("{label} hook error: {text}")),
        (Some(Block::Decided(reason)), _) | (None, Some((Permission::Deny, reason))) => {
            Outcome::Deny(
                reason
                    .clone()
                    .unwrap_or(format!("Hook {label} denied this tool")),
            )
        }
        (None, Some((Permission::Defer, _))) => Outcome::Defer,
        (None, _) => return None,
    };
    Some(Ruling::by_hook(outcome))
}

/// A denial that the host had no part in, and is told of. `reason` holds fields of that event.
fn deny(
    scope: &mut Scope<'_>,
    call: &ToolCall,
    message: String,
    reason: Value,
    by: Decider,
) -> Flow<Ruling> {
    let reason_type = reason["decision_reason_type"].as_str().map(String::from);
    let mut fields = json!({"tool_name": call.name, "tool_use_id": call.id, "message": message});
    merge(&mut fields, reason);
    scope.system("permission_denied", fields)?;
    let reason_type = if by == Decider::Nobody {
        None
    } else {
        reason_type.as_deref()
    };
    Ok(Ruling::new(Outcome::Deny(message), by, reason_type))
}
