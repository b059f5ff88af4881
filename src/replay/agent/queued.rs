//! Takes the prompts that the host has sent meanwhile into the turn, after a round of tool calls.

use serde_json::json;

use super::hooks::HookEvent;
use super::scope::Scope;
use super::turn::{Turn, texts_of};
use crate::protocol::messages::PromptState;
use crate::replay::failure::CassetteFailure;
use crate::replay::flow::Flow;
use crate::replay::front::queue::PromptIds;

/// Returns what the model reads of them.
pub fn take_in(scope: &mut Scope<'_>, turn: &mut Turn<'_>) -> Flow<Vec<String>> {
    let mut texts = Vec::new();
    let mut uuids = Vec::new();
    for prompt in scope.world.take_queued_prompts()? {
        let own = texts_of(&prompt);
        let fields = || json!({ "prompt": own.join("\n") });
        let verdict = turn
            .gate
            .hooks
            .run(scope, HookEvent::UserPromptSubmit, fields)?;
        if verdict.stop.is_some() || !verdict.blocks.is_empty() {
            let what = "how a turn goes on when a hook refuses a prompt that has joined it";
            return Err(CassetteFailure::Unknown(what.into()).into());
        }
        texts.extend(own);
        texts.extend(verdict.contexts);
        if let Some(message) = &prompt.echo {
            let line = prompt.echo_line(message, scope.world.conversation());
            scope.world.emit(&line)?;
        }
        uuids.extend(prompt.uuid);
    }
    if let Some(first) = uuids.first() {
        let ids = turn.requests.prompt_ids.get_or_insert_with(|| PromptIds {
            own: first.clone(),
            all: Vec::new(),
        });
        ids.all.extend_from_slice(&uuids);
    }
    report(scope, &uuids, PromptState::Started)?;
    turn.joined.extend(uuids);
    Ok(texts)
}

/// Tells the host how far these prompts have come.
pub fn report(scope: &mut Scope<'_>, uuids: &[String], state: PromptState) -> Flow {
    for uuid in uuids {
        let line = scope.world.conversation().lifecycle(uuid, state);
        scope.world.emit(&line)?;
    }
    Ok(())
}
