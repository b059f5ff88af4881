//! The life of a process that runs turns: its start, one turn per prompt, and its end.

use std::time::Duration;

use super::inbox::{Missing, Prompt};
use super::matching::Prompts;
use super::session::{Mismatch, Session};
use super::{Fake, Flow, Stop};
use crate::decode::{Json, Outcome, carries_totals_over_resume};
use crate::protocol::Auth;
use crate::replay::journal::JournalEvent;
use crate::replay::store::index::{Row, hash};
use crate::replay::store::meta::{Handshake, RunMeta};
use crate::replay::store::tape::Tape;
use crate::sys::Exit;

/// How long the start waits for a host's `initialize`, which holds some of its options.
const WAIT_FOR_INITIALIZE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Progress {
    prompts: Prompts,
    /// The run that the last turn came from.
    pub run: Option<u32>,
    /// The run whose faults are loaded. Before the first turn it is a guess.
    pub run_of_faults: u32,
    pub run_name: Option<String>,
    pub results: u32,
    pub in_turn: bool,
    /// How many interrupts the rest of this turn's tape answers.
    pub interrupts_on_tape: u32,
    pub exit_after_turn: bool,
    /// How the process ends when stdin does.
    pub exit: Option<Exit>,
    /// Prompts that the last turn answered without waiting for them.
    pub absorbed: Vec<String>,
    /// The time that the recorded host took to send the next prompt, if it sent one.
    pub next_prompt_ms: Option<u64>,
    pub loaded: Option<(RunMeta, Tape)>,
    /// Where the next turn of that run is in the index, if it has one.
    next_row: Option<usize>,
}

impl Fake<'_> {
    pub(super) fn run_turns(&mut self) -> Flow<Exit> {
        if self.plan.has_faults {
            let next = self
                .deck
                .index()?
                .rows()
                .map(|(_, row)| row)
                .filter(|row| !row.aside)
                .reduce(|a, b| if a.played { b } else { a });
            self.load_faults(
                &next
                    .map(|row| self.deck.label(&row))
                    .transpose()?
                    .unwrap_or_default(),
            );
            let acts = self.printer.bender.before_input();
            self.act(acts)?;
            self.printer.flush();
        }
        if let Some(message) = self
            .nested_refusal()
            .or_else(|| self.call.refusal(&self.cwd))
        {
            self.play_start_failure(None, false)?;
            return self.refuse(self.plan.era.wording(&message));
        }
        if !self.call.streams_input() {
            let text = self.read_text_prompt()?;
            self.start(Some(&text))?;
            let prompt = Prompt {
                text: text.trim().into(),
                ..Prompt::default()
            };
            drop(text);
            self.take_turn(prompt)?;
        } else {
            self.read_initialize()?;
            self.start(None)?;
            self.progress.next_prompt_ms = Some(self.plan.first_prompt_ms);
            while let Some(prompt) = self.next_prompt()? {
                self.take_turn(prompt)?;
            }
        }
        Ok(self.progress.exit.take().unwrap_or(Exit::Code(0)))
    }

    /// Learns the options in the host's `initialize`, if it comes in time to decide the start.
    fn read_initialize(&mut self) -> Flow {
        let has_line = self.await_first_line(Some(WAIT_FOR_INITIALIZE))?;
        if !has_line && self.start_depends_on_initialize()? {
            let patience = self.patience(self.plan.first_prompt_ms);
            self.await_first_line(if self.plan.play.await_prompts {
                None
            } else {
                Some(patience)
            })?;
        }
        for request in self
            .inbox
            .lines
            .iter()
            .filter_map(|line| Json::parse(line)?.get("request"))
        {
            self.host.learn(request);
        }
        Ok(())
    }

    /// Whether a recorded run that decides how a call starts may need `initialize` to match.
    fn start_depends_on_initialize(&self) -> Flow<bool> {
        if !self.plan.has_odd_starts {
            return Ok(false);
        }
        let index = self.deck.index()?;
        if self
            .choose(&index, &self.wanted(None))
            .is_some_and(|(_, row)| row.fails_at_start)
        {
            return Ok(false);
        }
        for (_, row) in index.rows() {
            let decides_start = !row.any_call && (row.fails_at_start || row.resumes_outside);
            let can_be_played = !row.played || self.plan.play.repeat;
            if decides_start
                && can_be_played
                && self.deck.label(&row)?.handshake == Handshake::Recorded
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Does all that the CLI may fail at before its first turn.
    fn start(&mut self, text_prompt: Option<&str>) -> Flow {
        let late_refusal = self.call.late_refusal(text_prompt);
        let next = self.play_start_failure(text_prompt.map(str::trim), late_refusal.is_none())?;
        match Session::open(
            &self.deck,
            &self.call,
            &self.cwd,
            next.is_some_and(|row| row.resumes_outside),
        ) {
            Ok(session) => self.session = session,
            Err(Mismatch::InUse(id)) => {
                return self.refuse(&format!("Error: Session ID {id} is already in use."));
            }
            Err(Mismatch::NotFound(id)) => {
                self.session = Session::named(Some(&id));
                self.note_refusal(&format!("there is no session {id} to resume"));
                return self.play_builtin("session/not-found", &Prompt::default());
            }
            Err(Mismatch::NoSuchTitle(title)) => return self.refuse_title(title.as_deref()),
        }
        if carries_totals_over_resume(&self.plan.version) != Some(true) {
            self.session.totals = None;
        }
        late_refusal.map_or(Ok(()), |message| self.refuse(&message))
    }

    fn refuse_title(&mut self, title: Option<&str>) -> Flow {
        let mut message =
            "Error: --resume requires a valid session ID or session title when used with --print. \
            Usage: claude -p --resume <session-id|title>"
                .to_owned();
        message.extend(title.map(|title| {
            format!(
                ". Provided value \"{title}\" is not a UUID and does not match any session title."
            )
        }));
        self.fail_before_turn(&message)
    }

    /// Plays the next run for this call if that is one which fails at the start, and else returns its row.
    pub(super) fn play_start_failure(
        &mut self,
        prompt: Option<&str>,
        any_call: bool,
    ) -> Flow<Option<Row>> {
        if !self.plan.has_odd_starts {
            return Ok(None);
        }
        let index = self.deck.index()?;
        let prompts = prompt.map(|text| self.with_prompt(Prompts::default(), text));
        let next = self.choose(&index, &self.wanted(prompts.as_ref()));
        let Some((position, row)) =
            next.filter(|(_, row)| row.fails_at_start && (any_call || !row.any_call))
        else {
            // With no match, a run that resumes some other unknown session lets the call go on
            // to its turn, where the mismatch is explained.
            let nearest = || {
                index
                    .rows()
                    .find(|(_, row)| row.resumes_outside && !row.played)
            };
            return Ok(next.or_else(nearest).map(|(_, row)| row));
        };
        index.claim(position)?;
        // `--resume` also takes a title, which the CLI never reports as a session id.
        let resumed = self
            .call
            .value("--resume")
            .filter(|name| crate::util::uuid::is_uuid(name));
        self.session = Session::named(self.call.value("--session-id").or(resumed));
        let text = prompt.unwrap_or_default().into();
        self.play_row(
            position,
            row,
            &Prompt {
                text,
                ..Prompt::default()
            },
        )
        .map(|()| None)
    }

    /// Plays the recording of a call such as `mcp list`, if there is one.
    pub(super) fn play_aside(&mut self, argv: &[String]) -> Flow {
        let index = self.deck.index()?;
        let alike = |row: &Row| {
            let recorded = self
                .deck
                .label(row)
                .ok()
                .and_then(|label| label.aside)
                .unwrap_or_default();
            recorded.len() == argv.len()
                && recorded
                    .iter()
                    .zip(argv)
                    .all(|(recorded, live)| self.same(recorded, live))
        };
        let matching = index.rows().filter(|(_, row)| {
            row.aside && (row.options == hash(argv) || row.redacted && alike(row))
        });
        let Some((position, row)) = matching.reduce(|a, b| if a.1.played { b } else { a }) else {
            return Ok(());
        };
        index.claim(position)?;
        self.play_row(position, row, &Prompt::default())?;
        Err(Stop::Exit(
            self.progress.exit.take().unwrap_or(Exit::Code(0)),
        ))
    }

    fn next_prompt(&mut self) -> Flow<Option<Prompt>> {
        loop {
            let expected = self
                .progress
                .next_prompt_ms
                .filter(|_| !self.plan.play.await_prompts);
            match self.wait(expected.map(|ms| self.patience(ms)), |fake| {
                fake.inbox.prompts.pop_front()
            })? {
                Ok(prompt) => match self
                    .progress
                    .absorbed
                    .iter()
                    .position(|recorded| self.same(recorded, &prompt.text))
                {
                    Some(position) => drop(self.progress.absorbed.remove(position)),
                    None => return Ok(Some(prompt)),
                },
                Err(Missing::Closed) => return Ok(None),
                Err(how) => {
                    return Err(self.gave_up(
                        &format!("prompt {} on stdin", self.progress.prompts.texts.len() + 1),
                        how,
                    ));
                }
            }
        }
    }

    fn take_turn(&mut self, prompt: Prompt) -> Flow {
        let earlier = std::mem::take(&mut self.progress.prompts);
        self.progress.prompts = self.with_prompt(earlier, &prompt.text);
        self.connect_mcp_servers()?;
        let wanted = self.wanted(Some(&self.progress.prompts));
        // The run's own next turn is nearly always the one, and then no other row need be read.
        let next = self
            .progress
            .next_row
            .map(|position| self.deck.index_at(position))
            .transpose()?;
        let goes_on = |index: &_| {
            self.choose(index, &wanted)
                .is_some_and(|(_, row)| !row.played)
        };
        let index = next.filter(goes_on).map_or_else(|| self.deck.index(), Ok)?;
        let as_first = || {
            let alone = self.with_prompt(Prompts::default(), &prompt.text);
            self.choose(&index, &self.wanted(Some(&alone)))
        };
        let chosen = self
            .choose(&index, &wanted)
            .or_else(|| self.plan.play.repeat.then(as_first)?);
        // A user's recording shows that its call was signed in, whatever the fake would think.
        if chosen.is_none_or(|(_, row)| row.any_call || self.plan.play.auth.is_some())
            && self.auth() == Auth::SignedOut
        {
            drop(index);
            if self.plan.play.auth != Some(Auth::SignedOut) {
                self.note_refusal("the call is not signed in");
            }
            return self.play_builtin("auth/signed-out", &prompt);
        }
        let Some((position, row)) = chosen else {
            let rows: Vec<_> = index.rows().map(|(_, row)| row).collect();
            drop(index);
            return Err(self.unmatched(&rows, &wanted));
        };
        index.claim(position)?;
        self.play_row(position, row, &prompt)
    }

    fn play_row(&mut self, position: usize, row: Row, prompt: &Prompt) -> Flow {
        let (label, mut tape) = match self
            .progress
            .loaded
            .take()
            .filter(|_| self.progress.run == Some(row.run))
        {
            Some(loaded) => loaded,
            None => {
                let mut tape = self.deck.tape()?;
                let label = tape.label(&row)?;
                self.load_faults(&label);
                let acts = self.printer.bender.before_run();
                self.act(acts)?;
                self.host.answers.clone_from(&label.answers);
                (label, tape)
            }
        };
        self.progress.run = Some(row.run);
        let mut turn = tape.turn(&label, row.turn)?;
        if row.turn == 0 && row.carries_totals {
            turn.totals_before.clone_from(&label.resumed_totals);
        }
        let keeps_nothing = self.call.has("--no-session-persistence") || label.aside.is_some();
        let recorded_id = label
            .session_id
            .as_deref()
            .filter(|id| !row.played && (keeps_nothing || self.session.reserve(&self.deck, id)));
        self.session.id(recorded_id);
        if !label.any_call && label.session_name.is_some() {
            self.session.recorded_name.clone_from(&label.session_name);
        }
        match turn.outcome {
            // The host's next call, in the other session mode, must find what this error claims.
            Some(Outcome::SessionInUse) => {
                self.session.save(&self.deck, &self.cwd, &self.journal)?
            }
            Some(Outcome::SessionNotFound) => self.session.forget(&self.deck),
            _ => {}
        }
        let next_prompt_ms = turn.next_prompt_ms.filter(|_| !label.any_call);
        self.progress.next_prompt_ms = next_prompt_ms.map(|ms| ms.saturating_sub(turn.prompt_ms));
        self.progress.next_row = next_prompt_ms.map(|_| position + 1);
        self.note_turn(&label, prompt);
        if label.aside.is_none() && !label.fails_at_start {
            self.connect_live_servers()?;
        }
        self.play(&label, &turn, &mut tape, prompt, row.played)?;
        self.progress.loaded = Some((label, tape));
        Ok(())
    }

    /// Plays what the real CLI would do of its own accord, which uses up no run.
    fn play_builtin(&mut self, name: &str, prompt: &Prompt) -> Flow {
        let (label, mut tape) = Tape::builtin(name)?;
        self.progress.next_prompt_ms = None;
        self.play(&label, &tape.turn(&label, 0)?, &mut tape, prompt, true)
    }

    fn note_turn(&mut self, label: &RunMeta, prompt: &Prompt) {
        self.progress.run_name = Some(label.name.clone());
        let prompt = self.journal.without_secrets(&prompt.text);
        let run = if label.aside.is_some() {
            None
        } else {
            Some(label.run)
        };
        self.journal.note(JournalEvent::Turn {
            prompt,
            from: label.name.clone(),
            run,
        });
    }
}
