//! The turns of one process: for each prompt, it finds a recorded turn, claims it and plays it.

mod local;
mod row;

use super::agent_session::AgentSession;
use super::chooser::{Choice, Chooser};
use super::connection::{Connection, Missing};
use super::live_mcp::LiveMcp;
use super::masked_values;
use super::playback::Playing;
use super::recorded_effects::RecordedEffects;
use super::sessions::SessionWriter;
use crate::protocol::Auth;
use crate::redact::occurs_in;
use crate::replay::compile;
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::control::claim::NOT_CLAIMED;
use crate::replay::front::inbox::Prompt;
use crate::replay::journal::JournalEvent;
use crate::replay::matcher::Prompts;
use crate::replay::player::{Playback, strategy_for};
use crate::replay::store::StrategyKind;
use crate::replay::store::index::Row;
use crate::replay::store::tape::Tape;
use crate::replay::store::{End, RunMeta, TurnMeta};
use crate::sys::Exit;

/// The built-in that gives a turn its `init` where no cassette does.
const SOURCE_OF_INIT: &str = "hello";

pub(super) struct Turns<'c, 'a> {
    pub connection: &'c mut Connection<'a>,
    pub tape: Tape,
    prompts: Prompts,
    /// The run that the last turn came from.
    run: Option<RunMeta>,
    expected: Expected,
    sessions: SessionWriter<'a>,
    live_mcp: Option<LiveMcp>,
    /// Made at the first turn that needs it.
    agent: Option<AgentSession>,
    effects: RecordedEffects<'a>,
    /// The title that the session had when it was opened, until the first turn.
    pub title_to_report: Option<String>,
}

/// What the recorded host did after the last turn.
#[derive(Default)]
struct Expected {
    /// How long it took to send its next prompt, if it sent one.
    prompt_after_ms: Option<u64>,
    /// Where the turn for that prompt is in the index.
    position: Option<usize>,
    /// The prompts that the last turn answered without waiting for them.
    absorbed: Vec<String>,
}

/// How a process exits if no prompt follows a turn that ended this way.
pub(super) fn exit_after(end: End) -> Exit {
    match end {
        End::Idle(exit) | End::Exit(exit) => exit,
    }
}

/// A built-in's first turn.
fn builtin(name: &str) -> Flow<(RunMeta, TurnMeta, Tape)> {
    let (run, mut tape) = compile::builtin(name).map_err(Failure::machine("read a built-in"))?;
    let turn = tape.turn_meta(&run, 0).map_err(Failure::state_folder)?;
    Ok((run, turn, tape))
}

impl<'c, 'a> Turns<'c, 'a> {
    pub fn new(connection: &'c mut Connection<'a>) -> Flow<Self> {
        Ok(Turns {
            tape: connection.state.tape().map_err(Failure::state_folder)?,
            prompts: Prompts::default(),
            run: None,
            expected: Expected {
                prompt_after_ms: Some(connection.context.manifest.first_prompt_ms),
                ..Expected::default()
            },
            sessions: SessionWriter::new(connection.state, connection.journal),
            live_mcp: None,
            agent: None,
            effects: RecordedEffects::default(),
            title_to_report: None,
            connection,
        })
    }

    pub fn chooser(&mut self) -> Chooser<'_> {
        let Connection {
            context,
            state,
            conversation,
            ..
        } = &*self.connection;
        Chooser::new(
            context,
            state,
            conversation,
            &mut self.tape,
            self.run.as_ref(),
        )
    }

    /// The first turn of the user's recording that would serve the call, with this prompt or any.
    pub fn recorded_row(&mut self, prompt: Option<&str>) -> Flow<Option<Row>> {
        let context = self.connection.context;
        let prompts = prompt.map(|text| Prompts::only(context, text.trim()));
        let choice = self.chooser().choose(prompts.as_ref());
        let found = choice.map_err(Failure::state_folder)?.found;
        let row = found.map(|(_, row)| row);
        Ok(row.filter(|row| row.strategy == StrategyKind::AsRecorded))
    }

    /// Answers streamed prompts until stdin ends, or a turn ends the process.
    pub fn answer_each_prompt(&mut self) -> Flow<Exit> {
        let mut exit_at_eof = Exit::Code(0);
        while let Some(prompt) = self.next_prompt()? {
            if self.connection.context.args.awaits_claim() {
                if self.recorded_row(None)?.is_none() {
                    self.connection.journal.note_refusal(NOT_CLAIMED);
                }
                self.connection.refuse_unclaimed(&prompt)?;
                exit_at_eof = Exit::Code(1);
                continue;
            }
            self.connection.connect_in_process_servers()?;
            let prompt = self.connection.inbox.merge_queued(prompt);
            for _ in 1..prompt.merged.len() {
                self.connection.journal.note(JournalEvent::TurnSpared);
            }
            match self.answer(&prompt)? {
                End::Idle(exit) => exit_at_eof = exit,
                End::Exit(exit) => return Ok(exit),
            }
        }
        Ok(exit_at_eof)
    }

    /// Runs the hooks for the end of the session.
    pub fn close(&mut self) -> Flow {
        match (&mut self.agent, &self.run) {
            (Some(agent), Some(run))
                if self.effects.reach_to_exit && agent.gate.hooks.has("SessionEnd") =>
            {
                self.effects
                    .around_hooks(|| agent.close(self.connection, run))
            }
            (Some(agent), Some(run)) => agent.close(self.connection, run),
            (Some(agent), None) => agent.close(self.connection, &builtin(SOURCE_OF_INIT)?.0),
            (None, _) => Ok(()),
        }
    }

    /// Plays the turn for one prompt.
    pub fn answer(&mut self, prompt: &Prompt) -> Flow<End> {
        let context = self.connection.context;
        self.connection.refresh_auth();
        let mut prompts = std::mem::take(&mut self.prompts);
        prompts.push(context, &prompt.text);
        let expected = self.expected.position;
        let choice = self.chooser().choose_next(&prompts, &prompt.text, expected);
        let Choice { index, found } = choice.map_err(Failure::state_folder)?;

        if prompt.is_local() && self.needs_no_row(&index, found, prompt)? {
            drop(index);
            self.prompts = prompts;
            return self.answer_locally(prompt);
        }

        // A user's recording shows that its call was signed in, whatever the fake would think.
        let chosen_auth = context.options().auth;
        let is_recorded = found.is_some_and(|(_, row)| row.strategy == StrategyKind::AsRecorded)
            && chosen_auth.is_none();
        let end = if self.connection.conversation.auth.is_signed_out()
            && !is_recorded
            && !prompt.is_local()
        {
            drop(index);
            if chosen_auth.or(context.manifest.script_login) != Some(Auth::SignedOut) {
                self.connection
                    .journal
                    .note_refusal("the call is not signed in");
            }
            self.play_builtin("auth/signed-out", prompt)
        } else if let Some((position, row)) = found {
            // A script is claimed when its last reply is taken.
            if row.strategy == StrategyKind::Scripted {
                drop(index);
            } else {
                index.claim(position).map_err(Failure::state_folder)?;
            }
            self.apply_masks(&row, &prompts)?;
            self.play_row((position, row), prompt)
        } else {
            Err(self.chooser().explain(index, &prompts).into())
        };
        self.prompts = prompts;
        end
    }

    /// Plays what the real CLI would do of its own accord, which uses up no run.
    pub fn play_builtin(&mut self, name: &str, prompt: &Prompt) -> Flow<End> {
        let (run, turn, mut tape) = builtin(name)?;
        self.expected.prompt_after_ms = None;
        let playback = self.playback(&run, &turn, prompt, true);
        Playing::new(
            self.connection,
            &mut self.sessions,
            None,
            None,
            &mut self.effects,
        )
        .play(playback, &mut tape)
    }

    /// Opens the agent that `run` needs, unless it is open.
    fn prepare_agent(&mut self, run: &RunMeta) -> Flow {
        if !self.agent.as_ref().is_some_and(|agent| agent.serves(run)) {
            self.agent = AgentSession::open(self.connection, run)?;
        }
        self.report_title(run)
    }

    /// Tells the host the session's title before the first turn. A recording holds that event.
    fn report_title(&mut self, run: &RunMeta) -> Flow {
        let title = self.title_to_report.take();
        let connection = &mut *self.connection;
        // A host that has renamed the session since has been told so.
        let is_current = title == connection.conversation.session.record.title;
        if !is_current || !run.strategy.serves_any_call() || !run.runs_turns() {
            return Ok(());
        }
        match connection.conversation.title_event(connection.context) {
            Some(line) => connection.emit(&line),
            None => Ok(()),
        }
    }

    fn playback<'p>(
        &self,
        run: &'p RunMeta,
        turn: &'p TurnMeta,
        prompt: &'p Prompt,
        is_repeat: bool,
    ) -> Playback<'p>
    where
        'a: 'p,
    {
        let context = self.connection.context;
        Playback {
            context,
            run,
            turn,
            prompt,
            strategy: strategy_for(run),
            is_repeat,
        }
    }

    /// The next prompt that needs a turn, or `None` at the end of stdin.
    fn next_prompt(&mut self) -> Flow<Option<Prompt>> {
        let context = self.connection.context;
        let mut limit = self
            .expected
            .prompt_after_ms
            .and_then(|ms| context.patience_for_prompt(ms));
        // A spare may never be needed.
        if context.args.awaits_claim() {
            limit = None;
        }
        loop {
            let prompt = match self
                .connection
                .wait(limit, |own| own.inbox.prompts.pop_front())?
            {
                Ok(prompt) => prompt,
                Err(Missing::Closed) => return Ok(None),
                Err(how) => {
                    let awaited = format!("prompt {} on stdin", self.prompts.len() + 1);
                    return Err(self.connection.gave_up(awaited, how));
                }
            };
            let absorbed = &mut self.expected.absorbed;
            let masks = self.run.as_ref().map_or(&[][..], |run| &run.masks);
            let is_same = |text: &String| context.live.accepts(masks, text, &prompt.text);
            let Some(position) = absorbed.iter().position(is_same) else {
                return Ok(Some(prompt));
            };
            absorbed.remove(position);
            masked_values::note_used(context, self.connection.journal, |mask| {
                occurs_in(mask, &prompt.text)
            });
        }
    }
}
