//! The turns of one process: for each prompt, it finds a recorded turn, claims it and plays it.

use super::agent_session::AgentSession;
use super::chooser::{Choice, Chooser};
use super::connection::{Connection, Missing};
use super::live_mcp::LiveMcp;
use super::masked_values;
use super::playback::Playing;
use super::recorded_effects::RecordedEffects;
use super::sessions::SessionWriter;
use crate::decode::Outcome;
use crate::protocol::Auth;
use crate::protocol::slash_command::CommandKind;
use crate::redact::occurs_in;
use crate::replay::agent::local;
use crate::replay::compile;
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::control::claim::NOT_CLAIMED;
use crate::replay::front::inbox::Prompt;
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::matcher::{Positioned, Prompts, choose_subcommand};
use crate::replay::player::{Playback, strategy_for};
use crate::replay::store::index::{Index, Row};
use crate::replay::store::tape::Tape;
use crate::replay::store::{End, RunMeta, TurnMeta};
use crate::replay::store::{RunKind, StrategyKind};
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

    /// Learns what the masks match in the live call, before the turn in `row` is played for it.
    pub fn apply_masks(&mut self, row: &Row, prompts: &Prompts) -> Flow {
        let (context, journal) = (self.connection.context, self.connection.journal);
        if !context.options().mask.is_empty() {
            let mut chooser = self.chooser();
            masked_values::note_used(context, journal, |mask| chooser.has_text_for(mask, prompts));
        }
        if !context.manifest.has_masks {
            return Ok(());
        }
        let run = self.tape.run_meta(row).map_err(Failure::state_folder)?;
        if run.masks.is_empty() {
            return Ok(());
        }
        if self.run.as_ref().is_none_or(|last| last.masks.is_empty()) {
            journal.note(JournalEvent::Used(Used::MaskedRun));
            masked_values::recall(self.connection).map_err(Failure::state_folder)?;
        }
        self.chooser().learn_masked_values(&run, row, prompts);
        Ok(())
    }

    /// Whether a prompt that does not go to the model leaves the cassettes alone. It does not if a
    /// script or a recording of it was `found`, or if only recordings could serve the call.
    fn needs_no_row(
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
    fn answer_locally(&mut self, prompt: &Prompt) -> Flow<End> {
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

    /// Plays the recording of a call such as `mcp list`, if there is one.
    pub fn play_subcommand(&mut self, argv: &[String]) -> Flow<Option<Exit>> {
        let index = self
            .connection
            .state
            .index()
            .map_err(Failure::state_folder)?;
        let found = choose_subcommand(self.connection.context, argv, index.rows(), &mut self.tape);
        let Some((position, row)) = found else {
            return Ok(None);
        };
        index.claim(position).map_err(Failure::state_folder)?;
        let (context, journal) = (self.connection.context, self.connection.journal);
        if context.manifest.has_masks {
            let run = self.tape.run_meta(&row).map_err(Failure::state_folder)?;
            for (recorded, live) in run.subcommand.iter().zip(argv) {
                context.live.accepts(&run.masks, recorded, live);
                masked_values::note_used(context, journal, |mask| occurs_in(mask, live));
            }
            journal.note(JournalEvent::Used(Used::MaskedRun));
        }
        Ok(Some(exit_after(
            self.play_row((position, row), &Prompt::default())?,
        )))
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

    /// Plays a turn that has been claimed.
    pub fn play_row(&mut self, (position, row): Positioned, prompt: &Prompt) -> Flow<End> {
        let run = self.load_run(&row)?;
        let mut turn = self
            .tape
            .turn_meta(&run, row.turn)
            .map_err(Failure::state_folder)?;
        // A session from elsewhere owes nothing to the earlier runs, and did not when it was recorded.
        let is_foreign = self.connection.conversation.session.record.is_foreign;
        if row.turn == 0 && row.carries_totals && !is_foreign {
            turn.totals_before.clone_from(&run.resumed_totals);
        }
        self.join_session(&row, &run, &turn)?;
        self.expected = Expected {
            absorbed: turn.absorbs.clone(),
            ..Expected::default()
        };
        if let Some(ms) = turn.next_prompt_ms
            && run.strategy == StrategyKind::AsRecorded
        {
            self.expected.prompt_after_ms = Some(ms.saturating_sub(turn.prompt_ms));
            self.expected.position = Some(position + 1);
        }

        let journal = self.connection.journal;
        journal.note(JournalEvent::Turn {
            prompt: journal.without_secrets(&prompt.text),
            from: run.name.clone(),
            cassette: run.cassette.clone(),
            run: (run.kind != RunKind::Subcommand).then_some(run.number),
        });
        let replays_calls = run.runs_turns() && run.script.is_none();
        if replays_calls && self.connection.context.options().live_mcp {
            self.connection.start_needed_servers();
            self.live_mcp.get_or_insert_default();
        }
        self.prepare_agent(&run)?;
        // The player starts the new session with the turn.
        if turn.command == Some(CommandKind::Clear)
            && turn.carried_out(prompt.command())
            && let Some(agent) = &mut self.agent
        {
            agent.with_scope(self.connection, &run, |scope, gate| {
                local::end_cleared_session(scope, &gate.hooks)
            })?;
        }
        let playback = self.playback(&run, &turn, prompt, row.played);
        let live_mcp = self.live_mcp.as_mut().filter(|_| replays_calls);
        let playing = Playing::new(
            self.connection,
            &mut self.sessions,
            live_mcp,
            self.agent.as_mut(),
            &mut self.effects,
        );
        let end = playing.play(playback, &mut self.tape);
        if run.script.is_some() {
            self.connection
                .state
                .claim_if_used_up(position, run.number)
                .map_err(Failure::state_folder)?;
        }
        self.run = Some(run);
        end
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

    /// The run of `row`. If that is a new one, its faults and answers take over.
    fn load_run(&mut self, row: &Row) -> Flow<RunMeta> {
        if let Some(run) = self.run.take_if(|run| run.number == row.run) {
            return Ok(run);
        }
        let run = self.tape.run_meta(row).map_err(Failure::state_folder)?;
        self.connection.output.load_faults(&run);
        let actions = self.connection.output.printer.faults().before_run();
        self.connection.perform(actions)?;
        self.connection.take_source(&run);
        Ok(run)
    }

    /// Makes the live session stand for the recorded one.
    fn join_session(&mut self, row: &Row, run: &RunMeta, turn: &TurnMeta) -> Flow {
        let context = self.connection.context;
        let session = &mut self.connection.conversation.session;
        if let Some(recorded) = &run.session_id
            && !session.has_id()
            && !row.played
        {
            let keeps_nothing =
                context.args.has("--no-session-persistence") || run.kind == RunKind::Subcommand;
            // An earlier replay may have left this session in the host's own config folder.
            let is_free = || {
                self.connection
                    .transcripts
                    .saved
                    .find_here(recorded)
                    .is_none()
            };
            if keeps_nothing || is_free() && self.sessions.reserve(recorded) {
                session.suggest_id(recorded);
            }
        }
        // A session that a recorded `/clear` has started keeps the recorded id, and needs no name.
        let is_after_reset = run.resets.iter().any(|(_, id)| id == session.id());
        if run.strategy == StrategyKind::AsRecorded && run.session_name.is_some() && !is_after_reset
        {
            session.record.recorded_name.clone_from(&run.session_name);
        }
        // The host's next call, in the other session mode, must find what such an error claims.
        match turn.outcome {
            Some(Outcome::SessionInUse) => self
                .sessions
                .save(session, &context.cwd)
                .map_err(Failure::state_folder)?,
            Some(Outcome::SessionNotFound) => self
                .sessions
                .forget(session, &context.cwd)
                .map_err(Failure::state_folder)?,
            _ => {}
        }
        Ok(())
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
