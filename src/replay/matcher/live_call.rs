//! The live call in the terms of a cassette.

use std::borrow::Cow;

use crate::decode::Json;
use crate::protocol::args::Options;
use crate::protocol::environment;
use crate::redact::LiveText;
use crate::replay::context::Context;
use crate::replay::store::index::{chain, hash};

/// The options of the live call, without those that are ignored.
pub struct LiveOptions {
    redacted: Options,
    given: Options,
    verbatim: Options,
}

impl LiveOptions {
    /// `resumed` is what the recording calls the session that the call resumes.
    pub fn new(
        context: &Context<'_>,
        initialize: Option<Json<'_>>,
        resumed: Option<String>,
    ) -> Self {
        let live = &context.live;
        let mut given = context.args.options(initialize);
        let verbatim = context.args.verbatim_options(initialize);
        // Values are redacted before they are sorted and masked, as those of a cassette were.
        let args = context
            .args
            .with_values(|value| live.redacted(value).into_owned());
        let initialize = initialize.map(|request| live.redacted(request.raw()));
        let mut redacted = args.options(initialize.as_deref().and_then(Json::parse));
        for options in [&mut redacted, &mut given] {
            options.extend(environment::compared(&context.env));
            options.extend(resumed.clone().map(|name| ("resume".into(), name)));
            options.retain(|field, _| !context.options().ignores(field));
        }
        LiveOptions {
            redacted,
            given,
            verbatim,
        }
    }

    pub(super) fn hashes(&self) -> [u64; 2] {
        [hash(&self.redacted), hash(&self.given)]
    }

    /// An option as the host wrote it.
    pub(super) fn verbatim(&self, field: &str) -> Option<&str> {
        self.verbatim.get(field).map(String::as_str)
    }

    /// Each option that is compared, as the host wrote it.
    pub(super) fn verbatim_values(&self) -> impl Iterator<Item = &str> {
        let given = self.given.iter();
        given.map(|(field, value)| self.verbatim(field).unwrap_or(value))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &String> {
        self.redacted.keys()
    }

    pub(super) fn get(&self, field: &str) -> Option<LiveText<'_>> {
        let redacted = self.redacted.get(field)?;
        let given = self.given.get(field).unwrap_or(redacted);
        Some(LiveText { redacted, given })
    }
}

/// The prompts of one process, the new one last.
#[derive(Default)]
pub struct Prompts {
    redacted: Vec<String>,
    /// Each prompt as the host gave it, where that differs.
    given: Vec<Option<String>>,
    redacted_hash: u64,
    given_hash: u64,
}

impl Prompts {
    /// The prompts of a process that has had only this one.
    pub fn only(context: &Context<'_>, text: &str) -> Self {
        let mut prompts = Prompts::default();
        prompts.push(context, text);
        prompts
    }

    pub fn push(&mut self, context: &Context<'_>, text: &str) {
        let given = if context.options().ignores_prompts() {
            ""
        } else {
            text
        };
        let redacted = context.live.redacted(given);
        self.redacted_hash = chain(self.redacted_hash, &redacted);
        self.given_hash = chain(self.given_hash, given);
        self.given.push(match redacted {
            Cow::Owned(_) => Some(given.into()),
            Cow::Borrowed(_) => None,
        });
        self.redacted.push(redacted.into_owned());
    }

    pub fn len(&self) -> usize {
        self.redacted.len()
    }

    pub(super) fn hashes(&self) -> [u64; 2] {
        [self.redacted_hash, self.given_hash]
    }

    pub(super) fn get(&self, turn: usize) -> Option<LiveText<'_>> {
        let redacted = self.redacted.get(turn)?;
        let given = self.given[turn].as_ref().unwrap_or(redacted);
        Some(LiveText { redacted, given })
    }
}
