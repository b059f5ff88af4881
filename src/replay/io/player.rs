//! Plays one turn of a tape. A step that waits names its cause, and the player waits for that.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use anyhow::anyhow;

use super::answer::Answer;
use super::inbox::Prompt;
use super::substitutions::Substitutions;
use super::{Fake, Flow, Stop, new_uuid, totals};
use crate::decode::{Json, Outcome};
use crate::protocol::args::Format;
use crate::replay::journal::JournalEvent;
use crate::replay::store::meta::{End, RunMeta, TurnMeta};
use crate::replay::store::tape::{StepKind, Tape};
use crate::sys::Exit;
use crate::util::splice::{Splice, quote, remove};

/// The SDKs set this to be told when the session is running and when it is idle.
const STATE_VARIABLES: [&str; 2] = [
    "CLAUDE_CODE_SDK_READS_SESSION_STATE",
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
];

/// The turn that is being played.
pub(super) struct Scene<'a> {
    pub label: &'a RunMeta,
    turn: &'a TurnMeta,
    prompt: &'a Prompt,
    pub substitutions: Substitutions,
    answer: Option<Answer>,
    /// Whether the host may have seen this turn's event ids before.
    renews_ids: bool,
    /// The live totals that this turn's go on from.
    totals_before: Option<String>,
    /// The requests that the host has been sent, by id.
    pub asked: HashMap<String, String>,
    adds_states: bool,
    adds_lifecycle: bool,
    owed_echo: Option<&'a str>,
}

impl Fake<'_> {
    pub(super) fn play(
        &mut self,
        label: &RunMeta,
        turn: &TurnMeta,
        tape: &mut Tape,
        prompt: &Prompt,
        again: bool,
    ) -> Flow {
        let runs = !label.fails_at_start && label.aside.is_none();
        let renews_ids = (label.any_call || again) && self.session.turns > 0;
        let mut scene = Scene {
            label,
            turn,
            prompt,
            substitutions: self.substitutions(label, turn, prompt, renews_ids),
            answer: self.new_answer(label, turn)?,
            renews_ids,
            totals_before: self.session.totals.clone(),
            asked: HashMap::new(),
            adds_states: runs && label.any_call && !label.has_states,
            adds_lifecycle: runs
                && !self.plan.era.lacks("prompt_lifecycle")
                && label.has_lifecycle
                && turn.prompt_uuid.is_none()
                && prompt.uuid.is_some(),
            owed_echo: prompt
                .echo
                .as_deref()
                .filter(|_| label.any_call || !turn.has_echo),
        };
        if let Some(id) = &turn.new_session {
            self.session.restart(id);
        }
        if runs {
            self.session.turns += 1;
            self.save_session()?;
        }
        (self.progress.in_turn, self.progress.interrupts_on_tape) = (true, turn.interrupts);
        self.announce(&scene, &["running", "queued", "started"])?;
        let played = self.play_steps(&mut scene, tape);
        (self.progress.in_turn, self.progress.interrupts_on_tape) = (false, 0);
        let end = match played {
            Ok(()) => self.era_end(turn),
            Err(Stop::Interrupted) => {
                self.journal.note(JournalEvent::Interrupted);
                // The faults leave the report alone: a stall would hold it up again.
                self.printer.flush_for_host();
                let faults = std::mem::take(&mut self.printer.bender);
                let reported = self.report_interruption(scene.asked.keys());
                self.printer.bender = faults;
                reported?;
                scene.adds_states |= label.has_states;
                End::Idle(Exit::Code(1))
            }
            Err(stop) => return Err(stop),
        };
        let leftovers = self.printer.bender.leftovers();
        self.act(leftovers)?;
        self.announce(&scene, &["completed", "idle"])?;
        if !self.printer.bender.is_idle() {
            self.journal.note(JournalEvent::TurnEnded);
        }
        self.progress.absorbed.clone_from(&turn.absorbs);
        match end {
            _ if self.progress.exit_after_turn => Err(Stop::Exit(Exit::Code(0))),
            End::Exit(exit) => {
                if label.fails_at_start {
                    self.printer.abandon();
                }
                Err(Stop::Exit(exit))
            }
            End::Idle(exit) if self.printer.bender.exits_at_result() => {
                if self.call.streams_input() {
                    self.printer.bender.left_open_input();
                }
                Err(Stop::Exit(exit))
            }
            End::Idle(exit) => {
                self.progress.exit = Some(exit);
                Ok(())
            }
            End::Cut => Err(anyhow!(
                "the recording of {} was cut here: record it again",
                label.name
            )
            .into()),
        }
    }

    fn save_session(&mut self) -> Flow {
        if self.call.has("--no-session-persistence") {
            Ok(())
        } else {
            Ok(self.session.save(&self.deck, &self.cwd, &self.journal)?)
        }
    }

    fn wants_states(&self) -> bool {
        self.printer.format.is_stream()
            && STATE_VARIABLES
                .iter()
                .any(|name| self.variable(name).is_some())
    }

    /// Sends the states of the session and of the prompt that the tape lacks and the host expects.
    pub(super) fn announce(&mut self, scene: &Scene<'_>, states: &[&str]) -> Flow {
        for state in states {
            let of_session = matches!(*state, "running" | "requires_action" | "idle");
            if of_session && scene.adds_states && self.wants_states() {
                self.emit_new(&format!(r#""type":"system","subtype":"session_state_changed","state":"{state}","sdk_host_only":true"#))?;
            } else if let Some(uuid) = scene
                .prompt
                .uuid
                .as_ref()
                .filter(|_| !of_session && scene.adds_lifecycle)
            {
                self.emit_new(&format!(
                    r#""type":"command_lifecycle","command_uuid":{},"state":"{state}""#,
                    quote(uuid)
                ))?;
            }
        }
        Ok(())
    }

    fn play_steps(&mut self, scene: &mut Scene<'_>, tape: &mut Tape) -> Flow {
        tape.seek(scene.turn.steps.start)?;
        let (mut bytes, mut clock) = (Vec::new(), scene.turn.prompt_ms);
        while tape.position < scene.turn.steps.end {
            let position = tape.position;
            let Some((step, ms)) = tape.read(scene.label.run, &mut bytes)? else {
                continue;
            };
            let gap = ms.saturating_sub(clock);
            clock = clock.max(ms);
            let Ok(text) = simdutf8::basic::from_utf8(&bytes) else {
                self.print_raw(step, &scene.substitutions.apply_to_bytes(&bytes));
                continue;
            };
            if matches!(
                step,
                StepKind::AwaitReply
                    | StepKind::AwaitInterrupt
                    | StepKind::AwaitPrompt
                    | StepKind::AwaitSignal
            ) {
                self.await_cause(scene, step, text, self.patience(gap))?;
                continue;
            }
            if let Some(speed) = self.plan.play.speed {
                self.pause(
                    Duration::from_secs_f64((gap as f64 / 1000.0 / speed).min(3600.0)),
                    |_| None::<()>,
                )?;
            }
            if !self.shows(scene, step, text) {
                continue;
            }
            let line = scene.substitutions.apply(text);
            match step {
                StepKind::Raw | StepKind::Stderr => self.print_raw(step, line.as_bytes()),
                _ => match scene
                    .answer
                    .as_mut()
                    .and_then(|answer| answer.rewrite(step, position, &line))
                {
                    Some(lines) => lines
                        .iter()
                        .try_for_each(|(step, line)| self.play_event(scene, *step, line))?,
                    None => self.play_event(scene, step, &line)?,
                },
            }
        }
        Ok(())
    }

    fn print_raw(&mut self, step: StepKind, bytes: &[u8]) {
        if step == StepKind::Stderr {
            self.print_stderr(bytes)
        } else {
            self.printer.stdout(bytes)
        }
    }

    /// Whether the real CLI would send this step to this host.
    fn shows(&self, scene: &Scene<'_>, step: StepKind, line: &str) -> bool {
        match step {
            StepKind::Partial => self.printer.format == Format::StreamWithDeltas,
            StepKind::State => self.wants_states(),
            StepKind::Lifecycle => scene.prompt.uuid.is_some(),
            StepKind::Echo => !scene.label.any_call && self.call.echoes(),
            StepKind::Request if scene.label.any_call => {
                self.call.value("--permission-prompt-tool") == Some("stdio")
                    && line.contains("can_use_tool")
            }
            StepKind::Stderr | StepKind::Result
                if scene.turn.outcome == Some(Outcome::SessionNotFound) =>
            {
                !self.plan.era.lacks(if step == StepKind::Result {
                    "session_not_found.result"
                } else {
                    "session_not_found.stderr"
                })
            }
            StepKind::Interrupted => !self.inbox.interrupts.is_empty(),
            _ => true,
        }
    }

    fn play_event(&mut self, scene: &mut Scene<'_>, step: StepKind, line: &str) -> Flow {
        let mut line = Cow::Borrowed(line);
        if matches!(
            step,
            StepKind::Init | StepKind::Assistant | StepKind::Result
        ) && scene.prompt.uuid.is_some() != scene.turn.prompt_uuid.is_some()
        {
            line = with_prompt_uuid(
                &line,
                step,
                scene
                    .prompt
                    .uuid
                    .as_deref()
                    .filter(|_| scene.adds_lifecycle),
            )
            .into();
        }
        if scene.renews_ids {
            line = Splice::new(&line)
                .replace("uuid", &quote(&new_uuid()))
                .finish()
                .into();
        }
        match step {
            StepKind::Init => line = self.live_init(&line, scene.label).map_or(line, Into::into),
            StepKind::Result => line = self.live_result(scene, line)?,
            StepKind::Request => {
                let id = Json::parse(&line)
                    .and_then(|request| request.text_at("request_id"))
                    .unwrap_or_default();
                scene.asked.insert(id.into(), line.to_string());
                self.announce(scene, &["requires_action"])?;
            }
            StepKind::Interrupted => {
                let id = self.inbox.interrupts.pop_front().unwrap_or_default();
                line = Splice::new(&line)
                    .replace("response.request_id", &id)
                    .finish()
                    .into();
            }
            StepKind::User => line = self.with_live_tool_results(&line)?.map_or(line, Into::into),
            _ => {}
        }
        self.emit(&line)?;
        if step == StepKind::Assistant {
            self.note_tool_calls(&line);
        }
        if let Some(message) = scene.owed_echo.take_if(|_| step == StepKind::Init) {
            let uuid = quote(&scene.prompt.uuid.clone().unwrap_or_else(new_uuid));
            self.emit_new(&format!(r#""type":"user","message":{message},"parent_tool_use_id":null,"isReplay":true,"uuid":{uuid}"#))?;
        }
        Ok(())
    }

    /// The result with the totals and the position that it has in this session.
    fn live_result<'a>(&mut self, scene: &Scene<'_>, line: Cow<'a, str>) -> Flow<Cow<'a, str>> {
        let recorded = scene
            .turn
            .totals_before
            .as_deref()
            .map(|totals| scene.substitutions.apply(totals));
        let mut line = match (recorded.as_deref(), scene.totals_before.as_deref()) {
            (recorded, live) if recorded == live || scene.label.fails_at_start => line,
            // The totals restart with the session, so they owe nothing to the earlier ones.
            _ if scene.turn.new_session.is_some() => line,
            (recorded, live) => totals::rebase(&line, recorded, live).into(),
        };
        if self.progress.results > 0 || scene.turn.totals_before.is_some() {
            line = Splice::new(&line)
                .replace("result_index", &self.progress.results.to_string())
                .finish()
                .into();
        }
        self.progress.results += 1;
        if !scene.label.fails_at_start {
            // Saved first: a host may kill the process as soon as it has the result.
            self.session.totals = totals::of(&line);
            self.save_session()?;
        }
        Ok(line)
    }
}

/// The event with the host's id for the prompt, or with none.
fn with_prompt_uuid(line: &str, step: StepKind, uuid: Option<&str>) -> String {
    let Some(uuid) = uuid.map(quote) else {
        return remove(&remove(line, "user_message_uuid"), "user_message_uuids");
    };
    let mut splice = Splice::new(line);
    for count in ["input_tokens", "cache_read_input_tokens"]
        .into_iter()
        .filter(|_| step == StepKind::Result)
    {
        let value = splice
            .find(&format!("usage.{count}"))
            .pop()
            .map_or("0", Json::raw);
        splice.set(&format!("first_request_{count}"), value);
    }
    if step != StepKind::Init {
        splice.set("user_message_uuid", &uuid);
    }
    splice
        .set("user_message_uuids", &format!("[{uuid}]"))
        .finish()
}
