//! Chooses the recorded turn for a live call.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;

use super::{Fake, session};
use crate::decode::Json;
use crate::protocol::args::Options;
use crate::protocol::environment;
use crate::replay::store::index::{Index, Row, chain, hash};
use crate::replay::store::meta::RunMeta;

/// What a turn must match.
pub(super) struct Wanted<'a> {
    /// As the recorder would write them.
    pub options: Options,
    /// As the host gave them. A recording from elsewhere may hold the live folder as plain text.
    given_options: Options,
    /// `None` before there is a prompt.
    pub prompts: Option<&'a Prompts>,
}

impl Wanted<'_> {
    /// The position of the turn in its run.
    pub fn turn(&self) -> usize {
        self.prompts.map_or(0, |prompts| prompts.texts.len() - 1)
    }
}

/// A process's prompts in the terms of a cassette, the new one last.
#[derive(Default)]
pub(super) struct Prompts {
    pub texts: Vec<String>,
    chain: u64,
    /// Each prompt as the host gave it, where that differs.
    given: Vec<Option<String>>,
    given_chain: u64,
}

/// What a recorded turn was called with.
pub(super) struct Recorded {
    pub label: RunMeta,
    prompts: Vec<Option<String>>,
}

impl Fake<'_> {
    /// The live call in the terms of a cassette, without what is ignored.
    pub(super) fn wanted<'a>(&self, prompts: Option<&'a Prompts>) -> Wanted<'a> {
        let initialize = self.host.initialize();
        let mut given_options = self.call.options(initialize);
        // Values are redacted before they are sorted and masked, as those of a cassette were.
        let call = self
            .call
            .with_values(|value| self.live.redacted(value).into_owned());
        let initialize = initialize.map(|request| self.live.redacted(request.raw()));
        let mut options = call.options(initialize.as_deref().and_then(Json::parse));
        let resumed = self
            .call
            .value("--resume")
            .map(|id| session::recorded_name(&self.deck, id));
        for options in [&mut options, &mut given_options] {
            options.extend(environment::compared(&self.env));
            options.extend(resumed.clone().map(|name| ("resume".into(), name)));
            options.retain(|field, _| !self.plan.play.ignores(field));
        }
        Wanted {
            options,
            given_options,
            prompts,
        }
    }

    pub(super) fn with_prompt(&self, mut prompts: Prompts, text: &str) -> Prompts {
        let given = if self.plan.play.ignores("prompt") {
            ""
        } else {
            text
        };
        let redacted = self.live.redacted(given);
        prompts.chain = chain(prompts.chain, &redacted);
        prompts.given_chain = chain(prompts.given_chain, given);
        prompts
            .given
            .push(matches!(redacted, Cow::Owned(_)).then(|| given.to_owned()));
        prompts.texts.push(redacted.into_owned());
        prompts
    }

    pub(super) fn recorded(&self, row: &Row) -> io::Result<Recorded> {
        let mut tape = self.deck.tape()?;
        let label = tape.label(row)?;
        let prompts = (0..=row.turn).map(|number| Ok(tape.turn(&label, number)?.prompt));
        Ok(Recorded {
            prompts: prompts.collect::<io::Result<_>>()?,
            label,
        })
    }

    /// Whether live text is the recorded text, but for what redaction took out.
    pub(super) fn same(&self, recorded: &str, live: &str) -> bool {
        self.live.matches(recorded, live)
    }

    /// Whether a turn that holds placeholders matches, by its text.
    fn is_alike(&self, row: &Row, wanted: &Wanted<'_>) -> io::Result<bool> {
        if row.turn as usize != wanted.turn() {
            return Ok(false);
        }
        // The earlier prompts of the run that is under way have matched, so a long session reads
        // only its new one. With `--repeat`, the last turn may have matched alone.
        let goes_on = self.progress.run == Some(row.run) && !self.plan.play.repeat;
        if let (true, Some((label, _)), Some(prompts)) =
            (goes_on, &self.progress.loaded, wanted.prompts)
        {
            let recorded = self.deck.tape()?.turn(label, row.turn)?.prompt;
            return Ok(self.differing_options(label, wanted).is_empty()
                && self.is_same_prompt(recorded.as_ref(), prompts, wanted.turn()));
        }
        Ok(self.differences(&self.recorded(row)?, wanted).is_empty())
    }

    /// The first unplayed turn that matches, or with `--repeat` the last that does.
    pub(super) fn choose(&self, index: &Index, wanted: &Wanted<'_>) -> Option<(usize, Row)> {
        let options = [hash(&wanted.options), hash(&wanted.given_options)];
        let prompts = wanted
            .prompts
            .map(|prompts| [prompts.chain, prompts.given_chain]);
        let serving = index.rows().filter(|(_, row)| {
            !row.aside && (row.any_call || row.format.serves(self.call.format()))
        });
        let exact = |row: &Row| {
            options.contains(&row.options)
                && prompts.map_or(row.turn == 0, |prompts| {
                    prompts.contains(&row.prompts) || row.fails_at_start && row.prompts == 0
                })
        };
        // Labels are read only if no hash fits, which keeps a large deck quick.
        let none_exact = !serving
            .clone()
            .any(|(_, row)| !row.any_call && !row.played && exact(&row));
        let alike = |row: &Row| self.is_alike(row, wanted).unwrap_or(false);
        let matches = |(_, row): &(usize, Row)| {
            // A run that failed at its start may lack options that the retry after it has.
            let is_worth_reading = row.redacted && (none_exact || row.fails_at_start);
            row.any_call || exact(row) || is_worth_reading && alike(row)
        };

        let mut unplayed = serving
            .clone()
            .filter(|(_, row)| !row.played)
            .filter(matches);
        let Some(first) = unplayed.next() else {
            return if self.plan.play.repeat {
                serving.rev().find(matches)
            } else {
                None
            };
        };
        let resumes = hash(&self.call.resumes());
        // Of runs with the same prompts, stay with the one that is under way, or take this session's.
        let belongs = |row: &Row| {
            self.progress
                .run
                .map_or(row.resumes == resumes, |run| row.run == run)
        };
        if first.1.any_call || belongs(&first.1) {
            return Some(first);
        }
        unplayed
            .take_while(|(_, row)| !row.any_call)
            .find(|(_, row)| belongs(row))
            .or(Some(first))
    }

    /// The fields in which the live call differs from a recorded turn: name, recorded, live.
    pub(super) fn differences<'a>(
        &self,
        Recorded { label, prompts }: &'a Recorded,
        wanted: &'a Wanted<'_>,
    ) -> Vec<Difference<'a>> {
        let mut differences = self.differing_options(label, wanted);
        if let Some(live) = wanted.prompts {
            for position in 0..prompts.len().max(live.texts.len()) {
                let recorded = prompts.get(position).and_then(Option::as_ref);
                if !self.is_same_prompt(recorded, live, position) {
                    differences.push(("prompt", recorded, live.texts.get(position)));
                }
            }
        }
        differences
    }

    fn differing_options<'a>(
        &self,
        label: &'a RunMeta,
        wanted: &'a Wanted<'_>,
    ) -> Vec<Difference<'a>> {
        let fields: BTreeSet<_> = label.options.keys().chain(wanted.options.keys()).collect();
        let mut differences = Vec::new();
        for field in fields {
            let (recorded, live) = (label.options.get(field), wanted.options.get(field));
            let is_allowed = label
                .lenient
                .get(field)
                .is_some_and(|leniency| leniency.allows(live));
            if !is_allowed && !self.is_same_value(recorded, live, wanted.given_options.get(field)) {
                differences.push((&**field, recorded, live));
            }
        }
        differences
    }

    fn is_same_prompt(&self, recorded: Option<&String>, live: &Prompts, position: usize) -> bool {
        let given = live.given.get(position).and_then(Option::as_ref);
        self.is_same_value(recorded, live.texts.get(position), given)
    }

    /// `given` is the live value before it was redacted, if that may differ.
    fn is_same_value(
        &self,
        recorded: Option<&String>,
        redacted: Option<&String>,
        given: Option<&String>,
    ) -> bool {
        let (Some(recorded), Some(redacted)) = (recorded, redacted) else {
            return false;
        };
        recorded == redacted || self.same(recorded, given.unwrap_or(redacted))
    }
}

pub(super) type Difference<'a> = (&'a str, Option<&'a String>, Option<&'a String>);
