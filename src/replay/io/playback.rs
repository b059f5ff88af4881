//! Feeds the steps of one turn to the player, and does what it asks for.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use super::agent_session::AgentSession;
use super::connection::{Connection, Phase};
use super::live_mcp::LiveMcp;
use super::masked_values;
use super::recorded_effects::RecordedEffects;
use super::scripted;
use super::sessions::SessionWriter;
use super::signals;
use crate::redact::occurs_in;
use crate::replay::agent::replayed::{self, Passed, ReplayedTurn};
use crate::replay::failure::Failure;
use crate::replay::flow::{Flow, Interrupt, Stop};
use crate::replay::front::inbox::{Queueing, describe_request};
use crate::replay::journal::JournalEvent;
use crate::replay::player::{Action, Actions, Cause, Input, Playback, Player};
use crate::replay::store::RunKind;
use crate::replay::store::tape::{StepKind, Tape};
use crate::replay::store::{End, RunMeta};
use crate::sys::Exit;

const LONGEST_PAUSE_SECONDS: f64 = 3600.0;

/// What a turn acts on.
pub(super) struct Playing<'p, 'a> {
    pub connection: &'p mut Connection<'a>,
    sessions: &'p mut SessionWriter<'a>,
    live_mcp: Option<&'p mut LiveMcp>,
    /// `None` where no hook, rule or tool of the live call plays a part.
    pub agent: Option<&'p mut AgentSession>,
    /// The run that is being played from its tape, and the gate that its events go through.
    gated: Option<(&'p RunMeta, Box<dyn ReplayedTurn>)>,
    effects: &'p mut RecordedEffects<'a>,
}

impl<'p, 'a> Playing<'p, 'a> {
    pub fn new(
        connection: &'p mut Connection<'a>,
        sessions: &'p mut SessionWriter<'a>,
        live_mcp: Option<&'p mut LiveMcp>,
        agent: Option<&'p mut AgentSession>,
        effects: &'p mut RecordedEffects<'a>,
    ) -> Self {
        Playing {
            connection,
            sessions,
            live_mcp,
            agent,
            gated: None,
            effects,
        }
    }

    /// Plays the turn, and returns what the process does next.
    pub fn play(mut self, playback: Playback<'p>, tape: &mut Tape) -> Flow<End> {
        let say_fault = self.connection.output.printer.faults().say().cloned();
        let conversation = &mut self.connection.conversation;
        let (mut player, opening) = Player::start(playback, conversation, say_fault.as_deref())?;

        if playback.run.runs_turns() {
            self.connection.note_prompt(playback.prompt);
            self.connection.add_checkpoint(playback.prompt)?;
            self.connection.begin_turn(playback.prompt);
        }

        let run = &playback.run.name;
        self.connection.phase = Phase::InTurn {
            run: run.clone(),
            interrupts_on_tape: playback.turn.interrupts,
            interrupts: VecDeque::new(),
        };
        let played = self
            .perform(&mut player, opening, 0)
            .and_then(|()| self.start_queueing(playback))
            .and_then(|()| self.play_turn(&mut player, playback, tape));
        self.connection.phase = Phase::AfterTurn { run: run.clone() };
        let end = match played {
            Ok(Some(end)) => Ok(end),
            Ok(None) => player.end(),
            Err(Stop::Interrupted(how)) => Ok(self.abort(&mut player, how)?),
            Err(stop) => return Err(stop),
        };

        let succeeded = matches!(end, Ok(End::Idle(Exit::Code(0)) | End::Exit(Exit::Code(0))));
        self.connection.end_turn(!succeeded);
        let held_back = self.connection.output.printer.faults().leftovers();
        self.connection.perform(held_back)?;
        if self.stop_queueing()? {
            player.stay_running();
        }
        let closing = player.finish(&mut self.connection.conversation);
        self.perform(&mut player, closing, 0)?;
        if !self.connection.output.printer.faults().is_idle() {
            self.connection.journal.note(JournalEvent::TurnEnded);
        }
        if playback.run.kind == RunKind::FailsAtStart {
            self.connection.output.printer.abandon();
        }
        Ok(self.under_faults(end?))
    }

    fn start_queueing(&mut self, playback: Playback<'_>) -> Flow {
        let Playback { context, run, .. } = playback;
        if !context.args.streams_input() || !run.strategy.serves_any_call() || !run.runs_turns() {
            return Ok(());
        }
        self.connection.inbox.queueing = if playback.adds_lifecycle() {
            Queueing::Reported
        } else {
            Queueing::Silent
        };
        // An earlier turn has waited for those that were sent with a queued prompt.
        if !playback.prompt.is_queued {
            self.connection.prompt_wait.begin_turn();
        }
        self.connection.queue_new_prompts()
    }

    /// Returns whether a prompt has been queued for the next turn.
    fn stop_queueing(&mut self) -> Flow<bool> {
        if self.connection.inbox.queueing == Queueing::Off {
            return Ok(false);
        }
        self.connection.queue_read_prompts()?;
        self.connection.inbox.queueing = Queueing::Off;
        Ok(!self.connection.inbox.prompts.is_empty())
    }

    /// Returns how the turn ended, unless the tape says that.
    fn play_turn(
        &mut self,
        player: &mut Player<'_>,
        playback: Playback<'p>,
        tape: &mut Tape,
    ) -> Flow<Option<End>> {
        let hooks_since = self.agent.as_ref().and_then(|agent| agent.hooks_since());
        *self.effects = RecordedEffects::of_turn(self.connection, playback, tape, hooks_since)?;
        let Some(agent) = &mut self.agent else {
            return self.play_steps(player, playback, tape).map(|()| None);
        };
        let Playback { run, turn, .. } = playback;
        let opening = agent.submit(self.connection, playback)?;
        let is_refused = opening.refusal().is_some() && run.strategy.serves_any_call();
        if run.script.is_some() || is_refused || playback.is_local() {
            return scripted::play(self, player, playback, tape, opening).map(Some);
        }
        let gated = replayed::for_run(run);
        // The gate has no part in what the CLI does by itself.
        if !playback.prompt.is_local() {
            gated.open(&agent.gate, &opening, turn)?;
            self.gated = Some((run, gated));
        }
        self.play_steps(player, playback, tape)?;
        if let (Some(agent), Some((_, gated))) = (&mut self.agent, &mut self.gated)
            && let Some(printed) = self.connection.closing_text()
        {
            self.effects.around_hooks(|| {
                agent.with_scope(self.connection, run, |scope, gate| {
                    gated.close(scope, gate, &printed)
                })
            })?;
        }
        Ok(None)
    }

    fn play_steps(
        &mut self,
        player: &mut Player<'_>,
        playback: Playback<'_>,
        tape: &mut Tape,
    ) -> Flow {
        if playback.run.has_live_values() {
            preview(player, playback, tape).map_err(Failure::state_folder)?;
        }
        let mut steps = tape
            .steps(playback.run, playback.turn)
            .map_err(Failure::state_folder)?;
        let mut clock = playback.turn.prompt_ms;
        while let Some(step) = steps.next().map_err(Failure::state_folder)? {
            let gap_ms = step.ms.saturating_sub(clock);
            clock = clock.max(step.ms);
            if let Some(speed) = playback.context.options().speed
                && !step.kind.is_wait()
            {
                let seconds = (gap_ms as f64 / 1000.0 / speed).min(LONGEST_PAUSE_SECONDS);
                self.connection.sleep(Duration::from_secs_f64(seconds))?;
            }
            if step.kind == StepKind::Effect {
                self.effects.advance(self.connection)?;
                continue;
            }
            // An event makes them itself, since some of its hooks come first.
            if step.kind.is_wait() || step.kind == StepKind::Raw {
                self.effects.make_due()?;
            }
            let actions = player.handle(Input::Step(step), &mut self.connection.conversation)?;
            self.perform(player, actions, gap_ms)?;
            match step.kind {
                StepKind::Result => self.effects.prepare_next(self.connection)?,
                StepKind::AwaitReply if !playback.run.masks.is_empty() => {
                    self.effects.host_replied()
                }
                _ => {}
            }
        }
        self.effects.make_due()
    }

    /// `gap_ms` is how long before this step the last one was recorded.
    pub fn perform(&mut self, player: &mut Player<'_>, actions: Actions<'_>, gap_ms: u64) -> Flow {
        for action in actions {
            match action {
                Action::Event(kind, line) => {
                    if kind == StepKind::Result {
                        self.connection.await_further_prompts()?;
                    }
                    self.emit(kind, &line)?;
                }
                Action::Stdout(bytes) => {
                    self.connection.transcribe_bytes(&bytes);
                    self.connection.output.stdout(&bytes);
                }
                Action::Unprinted(line) => self.connection.transcribe(&line),
                Action::Stderr(bytes) => self.connection.output.stderr(&bytes),
                Action::Wait(cause) => {
                    let patience = self.connection.context.patience(gap_ms);
                    let next = self.wait(player, cause, patience)?;
                    self.perform(player, next, 0)?;
                }
                Action::SaveSession => self.save_session()?,
                Action::Used(option) => self.connection.journal.note(JournalEvent::Used(option)),
                Action::UsedSayFault => self.connection.output.printer.faults().gave_answer(),
            }
        }
        Ok(())
    }

    fn emit(&mut self, kind: StepKind, line: &str) -> Flow {
        let (Some(agent), Some((run, gated))) = (&mut self.agent, &mut self.gated) else {
            self.effects.make_due()?;
            return self.print(kind, line);
        };
        if self.effects.has_due() {
            agent.with_scope(self.connection, run, |scope, gate| {
                gated.before_change(scope, gate, kind, line)
            })?;
        }
        let mut pass = || {
            agent.with_scope(self.connection, run, |scope, gate| {
                gated.pass(scope, gate, kind, line)
            })
        };
        let passed = if kind == StepKind::Result {
            self.effects.make_due_at_result()?;
            self.effects.around_hooks(pass)?
        } else {
            self.effects.make_due()?;
            pass()?
        };
        match passed {
            Passed::Unchanged => self.print(kind, line),
            Passed::Changed(line) => self.print(kind, &line),
            Passed::Nothing => Ok(()),
        }
    }

    fn print(&mut self, kind: StepKind, line: &str) -> Flow {
        match &mut self.live_mcp {
            Some(live_mcp) => {
                let live = live_mcp.pass(self.connection, kind, line)?;
                self.connection.emit(&live)
            }
            None => self.connection.emit(line),
        }
    }

    /// Waits for `cause`, tells the player, and returns the player's next actions.
    fn wait(
        &mut self,
        player: &mut Player<'_>,
        cause: Cause,
        patience: Duration,
    ) -> Flow<Actions<'static>> {
        let connection = &mut *self.connection;
        let is_withheld = |request| {
            self.gated
                .as_ref()
                .is_some_and(|(_, gated)| gated.has_withheld(request))
        };
        let input = match cause {
            Cause::Reply { ref request, .. } if is_withheld(request) => return Ok(Actions::new()),
            Cause::Reply { request, owed_in } => Input::Reply(await_reply(
                connection,
                &request,
                owed_in.as_deref(),
                patience,
            )?),
            Cause::Prompt => {
                let prompt =
                    connection.wait(Some(patience), |own| own.inbox.prompts.pop_front())?;
                let awaited = "a further prompt, which the same turn answers";
                let prompt = prompt.map_err(|how| connection.gave_up(awaited, how))?;
                connection.join_turn(&prompt);
                player.note_further_prompt(&prompt);
                Input::Prompt(prompt.text)
            }
            Cause::Interrupt => {
                // A host with text input has closed stdin, and can interrupt only with a signal.
                let interrupt = if connection.context.args.streams_input() {
                    connection.wait(Some(patience), take_interrupt)?
                } else {
                    connection.wait_past_eof(patience, take_interrupt)?
                };
                interrupt.map_err(|how| connection.gave_up("an interrupt", how))?
            }
            Cause::Signal(name) => {
                // Any signal but SIGINT ends the process before this wait does.
                let is_sigint = |_: &mut Connection<'_>| signals::take_interrupt().then_some(());
                let signal = connection.wait_past_eof(patience, is_sigint)?;
                signal.map_err(|how| connection.gave_up(name, how))?;
                return Ok(Actions::new());
            }
        };
        if let Input::Reply(text) | Input::Prompt(text) = &input {
            masked_values::note_used(connection.context, connection.journal, |mask| {
                occurs_in(mask, text)
            });
        }
        Ok(player.handle(input, &mut connection.conversation)?)
    }

    /// Ends a turn that the host interrupted where the recorded host did not.
    fn abort(&mut self, player: &mut Player<'_>, how: Interrupt) -> Flow<End> {
        let connection = &mut *self.connection;
        let faults = connection.accept_interrupt();
        let lines = player.abort(&mut connection.conversation);
        let emitted = lines.iter().try_for_each(|line| connection.emit(line));
        *connection.output.printer.faults() = faults;
        emitted?;
        Ok(match how {
            Interrupt::Request => End::Idle(Exit::Code(1)),
            Interrupt::Signal => End::Exit(Exit::Code(0)),
        })
    }

    fn save_session(&mut self) -> Flow {
        masked_values::save(self.connection).map_err(Failure::state_folder)?;
        let context = self.connection.context;
        if context.args.has("--no-session-persistence") {
            return Ok(());
        }
        let saved = self
            .sessions
            .save(&mut self.connection.conversation.session, &context.cwd);
        Ok(saved.map_err(Failure::state_folder)?)
    }

    fn under_faults(&mut self, end: End) -> End {
        let faults = self.connection.output.printer.faults();
        match end {
            End::Idle(exit) if faults.exits_at_result() => {
                if self.connection.context.args.streams_input() {
                    faults.left_open_input();
                }
                End::Exit(exit)
            }
            end => end,
        }
    }
}

fn preview(player: &mut Player<'_>, playback: Playback<'_>, tape: &mut Tape) -> io::Result<()> {
    let mut steps = tape.steps(playback.run, playback.turn)?;
    while let Some(step) = steps.next()? {
        player.preview(step);
    }
    Ok(())
}

/// `owed_in` names the run, if a host that ends the process in place of this reply fails its test.
fn await_reply(
    connection: &mut Connection<'_>,
    request: &str,
    owed_in: Option<&str>,
    patience: Duration,
) -> Flow<String> {
    let Some(run) = owed_in else {
        return connection.await_reply(request, patience);
    };
    // A signal would end the wait with no complaint, so the complaint is noted first.
    connection.journal.note(JournalEvent::ReplyOwed(format!(
        "the host never sent the reply to {} in {run}. If that is meant, add `--ignore replies`",
        describe_request(request),
    )));
    let reply = connection.await_reply(request, patience)?;
    connection.journal.note(JournalEvent::ReplyCame);
    Ok(reply)
}

fn take_interrupt(connection: &mut Connection<'_>) -> Option<Input<'static>> {
    if let Phase::InTurn { interrupts, .. } = &mut connection.phase
        && let Some(id) = interrupts.pop_front()
    {
        return Some(Input::Interrupt(Some(id)));
    }
    signals::take_interrupt().then_some(Input::Interrupt(None))
}
