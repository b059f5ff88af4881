//! Takes the tool calls of one message through the gate, runs them, and prints their results.

use serde_json::{Value, json};

use super::call::{ToolCall, texts_in};
use super::ending::Ending;
use super::gate::{Outcome, Ruling};
use super::hooks::{HookEvent, Hooks, Verdict};
use super::scope::Scope;
use super::tools::{self, STRUCTURED_OUTPUT, dialog, mcp};
use super::turn::Turn;
use super::{subagent, tally};
use crate::protocol::tool::ToolOutput;
use crate::replay::flow::{Flow, Interrupt, Stop};
use crate::replay::journal::{Decision, ToolRecord};
use crate::sys::Exit;

const REJECTED: &str = "The user doesn't want to proceed with this tool use. The tool use was \
    rejected (eg. if it was a file edit, the new_string was NOT written to the file). STOP what \
    you are doing and wait for the user to tell you how to proceed.";

const SKIPPED: &str = "[Tool call skipped: your task was stopped before this call ran.]";

/// What the calls of one message came to.
#[derive(Default)]
pub struct Round {
    /// What the model reads next.
    pub texts: Vec<String>,
    /// Set if no request may follow.
    pub ending: Option<Ending>,
    /// The calls as a `PostToolBatch` hook sees them.
    finished: Vec<Value>,
    /// The ruling on the call that is running.
    running: Option<Ruling>,
}

impl Round {
    pub fn run(scope: &mut Scope<'_>, turn: &mut Turn<'_>, calls: Vec<ToolCall>) -> Flow<Round> {
        let mut round = Round::default();
        let mut calls = calls.into_iter();
        while let Some(mut call) = calls.next() {
            match round.handle(scope, turn, &mut call) {
                Ok(()) => {}
                Err(Stop::Interrupted(how)) => {
                    scope.world.accept_interrupt()?;
                    let ended = match round.running {
                        Some(_) => "stopped_during_run",
                        None => "stopped_before_run",
                    };
                    round.reject(scope, turn, &call, how, json!({ "call_ended": ended }))?;
                }
                Err(stop) => return Err(stop),
            }
            match round.ending {
                Some(Ending::Interrupted(..)) => return round.skip(scope, turn, calls),
                Some(Ending::Deferred(_)) => return Ok(round),
                _ => {}
            }
        }
        let fields = || json!({ "tool_calls": round.finished });
        let verdict = turn
            .gate
            .hooks
            .run(scope, HookEvent::PostToolBatch, fields)?;
        round.texts.extend(verdict.texts_for_model());
        if verdict.stop.is_some() || !verdict.blocks.is_empty() {
            round.ending = Some(Ending::HookStopped);
        }
        Ok(round)
    }

    fn handle(&mut self, scope: &mut Scope<'_>, turn: &mut Turn<'_>, call: &mut ToolCall) -> Flow {
        self.running = None;
        if let Some(error) = prepare(scope, turn, call)? {
            turn.tally.count_call(call, None);
            return self.finish(scope, turn, call, None, &error);
        }
        let (ruling, verdict) = turn.gate.check(scope, call)?;
        self.texts.extend(verdict.contexts);
        if verdict.stop.is_some() {
            self.ending = Some(Ending::HookStopped);
        }
        turn.tally.count_call(call, Some(&ruling));
        let output = match &ruling.outcome {
            Outcome::Allow => {
                self.running = Some(ruling.clone());
                self.run_with_hooks(scope, turn, call, ruling.has_changed_input)?
            }
            Outcome::Deny(message) => ToolOutput::failure(message),
            Outcome::DenyAndInterrupt => {
                self.running = Some(ruling);
                return self.reject(scope, turn, call, Interrupt::Request, json!({}));
            }
            Outcome::Defer => {
                scope.world.record(record(call, Some(&ruling), None));
                self.ending = Some(Ending::deferring(call));
                return Ok(());
            }
            Outcome::NoAsker(error) => {
                let message = format!("Error calling tool ({}): {error}", call.name);
                let mut output = ToolOutput::refusal(&message);
                output.details = message.into();
                self.finish(scope, turn, call, None, &output)?;
                scope.world.stderr(&format!("{error}\n"));
                return Err(Stop::Exit(Exit::Code(1)));
            }
        };
        self.finish(scope, turn, call, Some(&ruling), &output)
    }

    fn run_with_hooks(
        &mut self,
        scope: &mut Scope<'_>,
        turn: &mut Turn<'_>,
        call: &ToolCall,
        has_changed_input: bool,
    ) -> Flow<ToolOutput> {
        let started_ms = scope.world.now_ms();
        let output = run_tool(scope, turn, call, has_changed_input)?;
        let duration_ms = scope.world.now_ms().saturating_sub(started_ms);
        let verdict = after_tool(scope, &turn.gate.hooks, call, &output, duration_ms)?;
        self.texts.extend(verdict.texts_for_model());
        if verdict.stop.is_some() {
            self.ending = Some(Ending::HookStopped);
        }
        Ok(match verdict.updated_output {
            Some(content) if call.name.starts_with("mcp__") => mcp::replaced(content),
            _ => output,
        })
    }

    fn finish(
        &mut self,
        scope: &mut Scope<'_>,
        turn: &mut Turn<'_>,
        call: &ToolCall,
        ruling: Option<&Ruling>,
        output: &ToolOutput,
    ) -> Flow {
        scope.world.record(record(call, ruling, Some(output)));
        self.texts.extend(texts_in(&output.content));
        if !turn.gate.hooks.is_empty() {
            self.finished.push(json!({
                "tool_name": call.name,
                "tool_input": call.shown_input,
                "tool_use_id": call.id,
                "tool_response": output.content,
            }));
        }
        if call.name == STRUCTURED_OUTPUT && scope.subagent.is_none() {
            turn.tally.note_structured_output(call, output);
        }
        turn.tally.count_message(scope);
        call.print_result(scope, output, ruling.map_or(json!({}), Ruling::meta))
    }

    /// Ends the call at which the host stopped the turn.
    fn reject(
        &mut self,
        scope: &mut Scope<'_>,
        turn: &mut Turn<'_>,
        call: &ToolCall,
        how: Interrupt,
        mut meta: Value,
    ) -> Flow {
        self.ending = Some(Ending::Interrupted(how, "aborted_tools"));
        let output = rejection();
        let ruling = self.running.take();
        if ruling.is_none() {
            turn.tally.denials.push(tally::denial(call));
        }
        scope
            .world
            .record(record(call, ruling.as_ref(), Some(&output)));
        meta["non_execution_kind"] = "user-rejected".into();
        turn.tally.count_message(scope);
        call.print_result(scope, &output, meta)
    }

    /// Ends the calls after that one.
    fn skip(
        self,
        scope: &mut Scope<'_>,
        turn: &mut Turn<'_>,
        calls: impl Iterator<Item = ToolCall>,
    ) -> Flow<Round> {
        let output = ToolOutput {
            content: SKIPPED.into(),
            ..rejection()
        };
        for call in calls {
            scope.world.record(record(&call, None, Some(&output)));
            let meta =
                json!({"non_execution_kind": "cancelled", "call_ended": "stopped_before_run"});
            turn.tally.count_message(scope);
            call.print_result(scope, &output, meta)?;
        }
        Ok(self)
    }
}

/// Makes the input ready for the gate, or returns the error that the CLI gives before it.
fn prepare(
    scope: &mut Scope<'_>,
    turn: &Turn<'_>,
    call: &mut ToolCall,
) -> Flow<Option<ToolOutput>> {
    if let Some(error) = turn.offer.refusal(scope, &turn.gate.permissions, call) {
        return Ok(Some(error));
    }
    call.input = scope.world.checked_input(&call.name, &call.input);
    let permissions = &turn.gate.permissions;
    if let Some(error) = permissions.refuses_input(&call.name, &call.input) {
        return Ok(Some(error));
    }
    if call.scripted.result.is_some() {
        return Ok(None);
    }
    if let Err(error) = scope.world.validate(&call.name, &call.shown_input) {
        return Ok(Some(error));
    }
    if matches!(call.name.as_str(), "Write" | "Edit") {
        let paths = scope.world.resolve(&call.name, &call.input);
        let reads_freely =
            turn.offer.has("Read") && permissions.reads_freely(&scope.mode(), &call.input, &paths);
        if !reads_freely {
            return Ok(scope.world.require_read(&call.name, &call.input).err());
        }
    }
    if call.name == "ExitPlanMode" {
        return dialog::prepare_plan(scope, call);
    }
    Ok(None)
}

fn run_tool(
    scope: &mut Scope<'_>,
    turn: &mut Turn<'_>,
    call: &ToolCall,
    has_changed_input: bool,
) -> Flow<ToolOutput> {
    if let Some(result) = &call.scripted.result {
        return Ok(scope.world.stand_in(
            &call.name,
            &call.input,
            result.clone(),
            call.scripted.is_error,
        ));
    }
    if let Some(tool) = &call.mcp {
        return mcp::run(scope, tool, call);
    }
    match call.name.as_str() {
        "Agent" => subagent::start(scope, turn, call),
        "AskUserQuestion" => Ok(dialog::ask_user_question(call)),
        "EnterPlanMode" => dialog::enter_plan_mode(scope),
        "ExitPlanMode" => dialog::exit_plan_mode(scope, call),
        STRUCTURED_OUTPUT => tools::structured_output(scope, call),
        // A result names a path as the model wrote it, unless someone has changed the input.
        name if has_changed_input => scope.world.run_tool(name, &call.input),
        name => scope.world.run_tool(name, &call.shown_input),
    }
}

/// Runs the hooks for a call that has run.
pub fn after_tool(
    scope: &mut Scope<'_>,
    hooks: &Hooks,
    call: &ToolCall,
    output: &ToolOutput,
    duration_ms: u64,
) -> Flow<Verdict> {
    if output.is_error == Some(true) {
        let error = || texts_in(&output.content).join("\n");
        let fields =
            || json!({"error": error(), "is_interrupt": false, "duration_ms": duration_ms});
        return hooks.run(scope, HookEvent::PostToolUseFailure(call), fields);
    }
    let response = match call.mcp {
        Some(_) => mcp::response_for_hooks(output),
        None => &output.details,
    };
    let fields = || json!({"tool_response": response, "duration_ms": duration_ms});
    hooks.run(scope, HookEvent::PostToolUse(call), fields)
}

/// The result of the call at which the host stopped the turn.
pub fn rejection() -> ToolOutput {
    let mut output = ToolOutput::failure(REJECTED);
    output.details = "User rejected tool use".into();
    output
}

/// A call as `calls` shows it.
pub fn record(call: &ToolCall, ruling: Option<&Ruling>, output: Option<&ToolOutput>) -> ToolRecord {
    let decision = match ruling.map(|ruling| &ruling.outcome) {
        None | Some(Outcome::NoAsker(_)) => Decision::NotAsked,
        Some(Outcome::Allow) => Decision::Allowed,
        Some(Outcome::Deny(_) | Outcome::DenyAndInterrupt) => Decision::Denied,
        Some(Outcome::Defer) => Decision::Deferred,
    };
    ToolRecord {
        id: call.id.clone(),
        name: call.name.clone(),
        input: call.input.clone(),
        decision,
        decided_by: ruling.map(|ruling| ruling.by),
        result: output.map(|output| texts_in(&output.content).join("\n")),
        is_error: output.is_some_and(|output| output.is_error == Some(true)),
    }
}
