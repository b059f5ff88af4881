//! What becomes of a call that a hook has deferred. A resumed session runs it again, and a further
//! prompt in the same process gives it up.

use serde_json::json;

use super::call::ToolCall;
use super::round::Round;
use super::scope::Scope;
use super::turn::Turn;
use crate::protocol::tool::ToolOutput;
use crate::replay::flow::Flow;
use crate::replay::store::DeferredCall;

const NOT_RUN: &str = "A PreToolUse hook deferred this call, so Claude Code did not run it then.";

/// Keeps the call with its session.
pub fn keep(scope: &mut Scope<'_>, call: &ToolCall) {
    if scope.subagent.is_none() {
        scope.world.conversation().session.record.deferred = Some(DeferredCall {
            id: call.id.clone(),
            call: call.scripted.clone(),
            was_resumed: false,
        });
    }
}

/// Takes the session's deferred call through the gate again.
pub fn resume(scope: &mut Scope<'_>, turn: &mut Turn<'_>) -> Flow<Round> {
    let deferred = scope.world.conversation().session.record.deferred.take();
    let call = deferred.map(|it| ToolCall::new(scope, &it.id, &it.call));
    let round = Round::run_calls(scope, turn, Vec::from_iter(call))?;
    if let Some(again) = &mut scope.world.conversation().session.record.deferred {
        again.was_resumed = true;
    }
    // The call is no part of the turn that follows it.
    turn.tally.user_messages = 0;
    Ok(round)
}

/// Ends the session's deferred call, if it has one, and returns what the model reads of that.
pub fn give_up(scope: &mut Scope<'_>) -> Flow<Option<String>> {
    let deferred = scope.world.conversation().session.record.deferred.take();
    let Some(deferred) = deferred.filter(|it| !it.was_resumed) else {
        return Ok(None);
    };
    let meta = json!({
        "non_execution_kind": "permission-rule",
        "refused_by": "hook",
        "permission_decision": {"decision": "reject", "source": "hook", "reason_type": "hook"},
    });
    let call = ToolCall::new(scope, &deferred.id, &deferred.call);
    call.print_result(scope, &ToolOutput::failure(NOT_RUN), meta)?;
    Ok(Some(NOT_RUN.into()))
}
