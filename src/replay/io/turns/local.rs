//! The prompts that do not go to the model, such as `/cost`, between the turns of built-ins.

use super::{Expected, SOURCE_OF_INIT, Turns, builtin};
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::inbox::Prompt;
use crate::replay::io::playback::Playing;
use crate::replay::journal::JournalEvent;
use crate::replay::matcher::Positioned;
use crate::replay::store::End;
use crate::replay::store::index::Index;
use crate::replay::store::{RunKind, StrategyKind};

impl Turns<'_, '_> {
    /// Whether a prompt that does not go to the model leaves the cassettes alone. It does not if a
    /// script or a recording of it was `found`, or if only recordings could serve the call.
    pub(super) fn needs_no_row(
        &mut self,
        index: &Index,
        found: Option<Positioned>,
        prompt: &Prompt,
    ) -> Flow<bool> {
        let Some((_, row)) = found else {
            return Ok(match &self.run {
                Some(run) => run.strategy.serves_any_call(),
                None => index.rows().any(|(_, row)| row.strategy.serves_any_call()),
            });
        };
        if row.strategy != StrategyKind::ForAnyCall || row.kind != RunKind::Turns {
            return Ok(false);
        }
        let run = self.tape.run_meta(&row).map_err(Failure::state_folder)?;
        let turn = self.tape.turn_meta(&run, row.turn);
        Ok(!turn
            .map_err(Failure::state_folder)?
            .carried_out(prompt.command()))
    }

    /// Deals with such a prompt between the turns of built-ins.
    pub(super) fn answer_locally(&mut self, prompt: &Prompt) -> Flow<End> {
        let (run, turn, mut tape) = builtin(SOURCE_OF_INIT)?;
        let journal = self.connection.journal;
        journal.note(JournalEvent::Turn {
            prompt: journal.without_secrets(&prompt.text),
            from: "the fake itself".into(),
            cassette: String::new(),
            run: None,
        });
        journal.note(JournalEvent::TurnSpared);
        self.expected = Expected::default();
        self.prepare_agent(&run)?;
        let playback = self.playback(&run, &turn, prompt, true);
        let agent = self.agent.as_mut();
        Playing::new(
            self.connection,
            &mut self.sessions,
            None,
            agent,
            &mut self.effects,
        )
        .play(playback, &mut tape)
    }
}
