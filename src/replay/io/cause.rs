//! Waits for what caused the next step: a reply, an interrupt, a prompt or a signal.

use std::time::Duration;

use super::inbox::Missing;
use super::player::Scene;
use super::reply::describe;
use super::{Fake, Flow, signals};
use crate::decode::Json;
use crate::replay::journal::JournalEvent;
use crate::replay::store::tape::StepKind;

impl Fake<'_> {
    pub(super) fn await_cause(
        &mut self,
        scene: &mut Scene<'_>,
        step: StepKind,
        recorded: &str,
        patience: Duration,
    ) -> Flow {
        match step {
            StepKind::AwaitReply => {
                let id = Json::parse(recorded)
                    .and_then(|reply| reply.text_at("request_id"))
                    .unwrap_or_default();
                let Some(request) = scene.asked.get(&*id) else {
                    return Ok(());
                };
                // A signal would end the wait with no complaint, so the complaint is noted first.
                let label = scene.label;
                let is_owed =
                    !label.any_call && !label.was_signalled && !self.plan.play.ignores("replies");
                if is_owed {
                    self.journal.note(JournalEvent::ReplyOwed(format!(
                        "the host never sent the reply to {} in {}. If that is meant, add `--ignore replies`",
                        describe(request),
                        label.name
                    )));
                }
                let reply = self.await_reply(&id, request, patience)?;
                if is_owed {
                    self.journal.note(JournalEvent::ReplyCame);
                }
                self.compare_reply(
                    request,
                    &scene.substitutions.apply_to_ids(recorded),
                    &reply,
                    scene.label.any_call,
                )?;
                scene.asked.remove(&*id);
                self.announce(scene, &["running"])
            }
            StepKind::AwaitInterrupt => {
                // A host with text input can interrupt only with a signal.
                let interrupted = |fake: &mut Self| {
                    (!fake.inbox.interrupts.is_empty() || signals::take_interrupt()).then_some(())
                };
                let awaited = match self.call.streams_input() {
                    true => self.wait(Some(patience), interrupted)?,
                    false => self.pause(patience, interrupted)?.ok_or(Missing::TimedOut),
                };
                self.progress.interrupts_on_tape -= 1;
                self.progress.exit_after_turn = self.inbox.interrupts.is_empty();
                awaited.map_err(|how| self.gave_up("an interrupt", how))
            }
            StepKind::AwaitPrompt => {
                let prompt = self.wait(Some(patience), |fake| fake.inbox.prompts.pop_front())?;
                let prompt = prompt.map_err(|how| {
                    self.gave_up("a further prompt, which the same turn answers", how)
                })?;
                let fits = scene.label.any_call
                    || self.plan.play.ignores("prompt")
                    || self.same(recorded, &prompt.text);
                if fits {
                    Ok(())
                } else {
                    Err(self.differs("prompt", "prompt", recorded, &prompt.text))
                }
            }
            // Any signal but SIGINT ends the process before this wait does.
            _ => self
                .pause(patience, |_| signals::take_interrupt().then_some(()))?
                .ok_or_else(|| self.gave_up(recorded, Missing::TimedOut)),
        }
    }
}
