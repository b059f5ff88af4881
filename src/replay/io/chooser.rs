//! Runs the matcher on the index in the state folder.

use std::io;

use super::recorded_effects::effects_of;
use super::sessions;
use crate::cassette::Mask;
use crate::replay::context::Context;
use crate::replay::effects::changes::was_recorded_here;
use crate::replay::failure::HostFailure;
use crate::replay::front::Conversation;
use crate::replay::matcher::{LiveOptions, Matcher, Positioned, Prompts};
use crate::replay::store::index::{Index, Row};
use crate::replay::store::tape::Tape;
use crate::replay::store::{Handshake, RunMeta, StateDir};
use crate::replay::store::{RunKind, StrategyKind};

/// Looks up turns for the call as it stands now.
pub(super) struct Chooser<'a> {
    context: &'a Context<'a>,
    state: &'a StateDir,
    tape: &'a mut Tape,
    conversation: &'a Conversation,
    options: LiveOptions,
    playing: Option<&'a RunMeta>,
}

/// The index, and the turn that was found in it. The index stays locked until this is dropped.
pub(super) struct Choice {
    pub index: Index,
    pub found: Option<Positioned>,
}

impl<'a> Chooser<'a> {
    pub fn new(
        context: &'a Context<'a>,
        state: &'a StateDir,
        conversation: &'a Conversation,
        tape: &'a mut Tape,
        playing: Option<&'a RunMeta>,
    ) -> Self {
        let resumed = context.args.value("--resume");
        let resumed = resumed.map(|id| sessions::recorded_name(state, id));
        let options = LiveOptions::new(context, conversation.settings.initialize(), resumed);
        Chooser {
            context,
            state,
            tape,
            conversation,
            options,
            playing,
        }
    }

    /// The turn for these prompts, or with `None` the first turn of a run with the call's options.
    pub fn choose(&mut self, prompts: Option<&Prompts>) -> io::Result<Choice> {
        let index = self.state.index()?;
        let mut found = self.choose_in(&index, prompts);
        // A run that found no session matches any id, and so must not hide the fork's own run.
        let is_unsure = found.is_none_or(|(_, row)| row.kind == RunKind::FailsAtStart);
        if is_unsure && sessions::resumes_new_fork(self.context, self.state) {
            found = self.choose_for_fork(&index, prompts)?.or(found);
        }
        if let Some((_, first)) = found
            && self.context.options().effects
            && prompts.is_some()
        {
            found = self.choose_by_folder(&index, first)?.or(found);
        }
        Ok(Choice { index, found })
    }

    /// Equal calls may have run in folders with different files, and may now come in another order.
    /// Returns the run that changed the files of this call's folder, if `first` changed others.
    fn choose_by_folder(&mut self, index: &Index, first: Row) -> io::Result<Option<Positioned>> {
        let call_of = |row: &Row| {
            (
                row.strategy,
                row.options,
                row.prompts,
                row.resumes,
                row.format,
                row.turn,
            )
        };
        let is_equal = |(_, row): &Positioned| !row.played && call_of(row) == call_of(&first);
        let equals: Vec<_> = index.rows().filter(is_equal).collect();
        if first.turn > 0 || equals.len() < 2 {
            return Ok(None);
        }
        let mut fits = |row: &Row| -> io::Result<Option<bool>> {
            let run = self.tape.run_meta(row)?;
            let turn = self.tape.turn_meta(&run, row.turn)?;
            Ok(was_recorded_here(
                self.context,
                &effects_of(&run, &turn, self.tape)?,
            ))
        };
        // A run that changed nothing, such as a failure before a retry, keeps its place.
        if fits(&first)? != Some(false) {
            return Ok(None);
        }
        for (position, row) in equals {
            if fits(&row)? == Some(true) {
                return Ok(Some((position, row)));
            }
        }
        Ok(None)
    }

    /// An SDK draws a new id for each fork that it makes, without a call. So a fork may stand for any
    /// session that the recording resumes and did not begin.
    fn choose_for_fork(
        &mut self,
        index: &Index,
        prompts: Option<&Prompts>,
    ) -> io::Result<Option<Positioned>> {
        let mut rows: Vec<_> = index.rows().map(|(_, row)| row).collect();
        rows.retain(|row| row.resumes_outside && row.kind != RunKind::FailsAtStart);
        rows.sort_by_key(|row| row.played);
        for row in rows {
            let name = self.tape.run_meta(&row)?.options.remove("resume");
            let initialize = self.conversation.settings.initialize();
            let renamed = LiveOptions::new(self.context, initialize, name);
            let own = std::mem::replace(&mut self.options, renamed);
            let found = self.choose_in(index, prompts);
            self.options = own;
            if found.is_some_and(|(_, found)| found.run == row.run) {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The turn for the `latest` of `prompts`. `expected` is where the run's own next turn is.
    pub fn choose_next(
        &mut self,
        prompts: &Prompts,
        latest: &str,
        expected: Option<usize>,
    ) -> io::Result<Choice> {
        // The expected turn is nearly always the one, and then no other row need be read.
        if let Some(position) = expected {
            let index = self.state.index_at(position)?;
            let found = self.choose_in(&index, Some(prompts));
            if found.is_some_and(|(_, row)| !row.played) {
                return Ok(Choice { index, found });
            }
        }
        let mut choice = self.choose(Some(prompts))?;
        if choice.found.is_none() && self.context.options().repeat {
            let alone = Prompts::only(self.context, latest);
            choice.found = self.choose_in(&choice.index, Some(&alone));
        }
        Ok(choice)
    }

    /// Why no turn in `index` is one for these prompts.
    pub fn explain(&mut self, index: Index, prompts: &Prompts) -> HostFailure {
        let rows: Vec<_> = index.rows().map(|(_, row)| row).collect();
        drop(index);
        let (matcher, tape) = self.matcher(Some(prompts));
        matcher.explain(&rows, tape)
    }

    /// Learns the live values of the masks of `row`'s run, which was chosen for these prompts.
    pub fn learn_masked_values(&mut self, run: &RunMeta, row: &Row, prompts: &Prompts) {
        let (matcher, tape) = self.matcher(Some(prompts));
        matcher.learn_masked_values(run, row, tape);
    }

    /// Whether the mask matches anything in the call's options or the last of `prompts`.
    pub fn has_text_for(&mut self, mask: &Mask, prompts: &Prompts) -> bool {
        let (matcher, _) = self.matcher(Some(prompts));
        matcher.has_text_for(mask)
    }

    /// Whether a recorded run that decides how a call starts may need `initialize` to match.
    pub fn start_depends_on_initialize(&mut self) -> io::Result<bool> {
        let Choice { index, found } = self.choose(None)?;
        if found.is_some_and(|(_, row)| row.kind == RunKind::FailsAtStart) {
            return Ok(false);
        }
        for (_, row) in index.rows() {
            let decides_start = row.strategy == StrategyKind::AsRecorded
                && (row.kind == RunKind::FailsAtStart || row.resumes_outside);
            let can_be_played = !row.played || self.context.options().repeat;
            if decides_start
                && can_be_played
                && self.tape.run_meta(&row)?.handshake == Handshake::Recorded
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn choose_in(&mut self, index: &Index, prompts: Option<&Prompts>) -> Option<Positioned> {
        let (matcher, tape) = self.matcher(prompts);
        matcher.choose(index.rows(), tape)
    }

    fn matcher<'m>(&'m mut self, prompts: Option<&'m Prompts>) -> (Matcher<'m>, &'m mut Tape) {
        let matcher = Matcher {
            context: self.context,
            options: &self.options,
            prompts,
            playing: self.playing,
        };
        (matcher, self.tape)
    }
}

/// The run that the call will most likely play.
pub(super) fn likely_run(
    context: &Context<'_>,
    state: &StateDir,
    conversation: &Conversation,
) -> io::Result<Option<RunMeta>> {
    let mut tape = state.tape()?;
    let found = Chooser::new(context, state, conversation, &mut tape, None)
        .choose(None)?
        .found;
    found.map(|(_, row)| tape.run_meta(&row)).transpose()
}
