//! The `Stop` and `SubagentStop` hooks, which may keep a conversation from ending.

use serde_json::json;

use super::hooks::{HookEvent, Hooks, Verdict};
use super::scope::{Scope, text_block};
use crate::replay::failure::CassetteFailure;
use crate::replay::flow::Flow;
use crate::util::uuid::new_uuid;

/// The CLI would go on for ever under a hook that never gives way, and a test must end.
const MOST_BLOCKS: u32 = 100;

/// The attempts of one conversation to end.
#[derive(Default)]
pub struct Stops {
    /// How many of them a hook has blocked.
    pub blocked: u32,
}

impl Stops {
    /// Asks the hooks whether the conversation may end with this text.
    pub fn ask(&self, scope: &mut Scope<'_>, hooks: &Hooks, text: &str) -> Flow<Verdict> {
        let mut fields = json!({
            "stop_hook_active": self.blocked > 0,
            "background_tasks": [],
            "session_crons": [],
        });
        if !text.is_empty() {
            fields["last_assistant_message"] = text.trim().into();
        }
        if let Some(subagent) = scope.subagent {
            fields["agent_transcript_path"] =
                json!(scope.world.transcript_path(Some(&subagent.id)));
        }
        hooks.run(scope, event_in(scope.subagent), || fields)
    }

    /// Prints the hooks' reasons to go on as user messages, and returns the texts of those.
    pub fn pass_on(&mut self, scope: &mut Scope<'_>, verdict: &Verdict) -> Flow<Vec<String>> {
        self.blocked += 1;
        if self.blocked == MOST_BLOCKS {
            let what =
                format!("when a turn ends whose hook has blocked its end {MOST_BLOCKS} times");
            return Err(CassetteFailure::Unknown(what).into());
        }
        let lead = "Stop hook feedback:\n";
        let mut texts = Vec::new();
        for block in &verdict.blocks {
            let text = format!("{lead}{}", block.reason());
            if scope.subagent.is_some() {
                // The host does not see a subagent's feedback.
                let message = json!({"role": "user", "content": text});
                let fields = json!({"message": message});
                let line = scope.message_line("user", fields, &new_uuid());
                scope.world.transcribe(&line);
            } else {
                let feedback = json!({"event": "Stop", "text_at": lead.len()});
                let more = json!({"isSynthetic": true, "hook_feedback": feedback});
                scope.user(text_block(&text), more)?;
            }
            texts.push(text);
        }
        if self.blocked == 1 && scope.subagent.is_none() {
            let text = "stop hook problem · ctrl+o to see";
            let fields = json!({"key": "stop-hook-error", "text": text, "priority": "immediate"});
            scope.system("notification", fields)?;
        }
        Ok(texts)
    }
}

fn event_in(subagent: Option<&super::scope::Subagent>) -> HookEvent<'_> {
    subagent.map_or(HookEvent::Stop, |subagent| {
        HookEvent::SubagentStop(&subagent.kind)
    })
}
