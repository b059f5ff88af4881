//! Puts the live call's ids and folders in the place of the recorded ones.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use memchr::memmem::Finder;

use super::Fake;
use super::inbox::Prompt;
use crate::decode::Json;
use crate::protocol::args::hook_ids;
use crate::redact::{Homes, Live, content_spans};
use crate::replay::store::Manifest;
use crate::replay::store::meta::{RunMeta, TurnMeta};
use crate::util::splice::{escape, quote, with_changes};
use crate::util::uuid::is_uuid;

/// The home folder of a call that has no HOME.
pub(super) const DEFAULT_HOME: &str = "/home/user";

const SESSION_KEY: &str = "\"session_id\":";

/// Recorded text, and the live text that takes its place.
pub(super) struct Substitutions {
    ids: Vec<(Finder<'static>, String)>,
    live: Rc<Live>,
}

impl Substitutions {
    pub fn apply<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let mut changes = self.ids_in(line);
        changes.extend(self.live.values_in(line));
        with_changes(line, changes)
    }

    /// For a line that is not UTF-8.
    pub fn apply_to_bytes(&self, line: &[u8]) -> Vec<u8> {
        let mut live = Vec::with_capacity(line.len());
        for chunk in line.utf8_chunks() {
            live.extend(self.apply(chunk.valid()).bytes());
            live.extend(chunk.invalid());
        }
        live
    }

    pub fn apply_to_ids<'a>(&self, line: &'a str) -> Cow<'a, str> {
        with_changes(line, self.ids_in(line))
    }

    /// The ids in the protocol's own fields and in paths. An answer that quotes one stays as it is.
    fn ids_in(&self, line: &str) -> Vec<(Range<usize>, String)> {
        let content = LazyCell::new(|| Json::parse(line).map(|event| content_spans(line, event)));
        let is_protocol = |at: usize| match &*content {
            Some(spans) => {
                let next = spans.partition_point(|span| span.end <= at);
                spans.get(next).is_none_or(|span| at < span.start)
            }
            // Of plain lines, only the CLI's own errors name a session.
            None => line.starts_with("Error: ") || line.starts_with("No conversation found"),
        };
        let mut changes = Vec::new();
        for (old, new) in &self.ids {
            for at in old.find_iter(line.as_bytes()) {
                let before = &line[..at];
                // Nearly every hit is this field, which spares a walk through the line.
                let is_session_field = before.trim_end_matches('"').ends_with(SESSION_KEY);
                if is_session_field || before.ends_with('/') || is_protocol(at) {
                    changes.push((at..at + old.needle().len(), new.clone()));
                }
            }
        }
        changes
    }
}

/// The home folders of a call of the shim in `dir`.
pub(super) fn homes(dir: &Path, plan: &Manifest, env: &BTreeMap<String, String>) -> Homes {
    let call = env
        .get("HOME")
        .filter(|home| !home.is_empty())
        .map_or(DEFAULT_HOME, |home| home);
    let (path, scratch) = (Path::new(call), dir.join("home"));
    let resolves_to_scratch = || match (path.canonicalize(), scratch.canonicalize()) {
        (Ok(path), Ok(scratch)) => path == scratch,
        _ => false,
    };
    Homes {
        call: call.into(),
        user: plan
            .user_home
            .as_ref()
            .map(|home| home.to_string_lossy().into()),
        is_scratch: path == scratch || (path.ends_with("home") && resolves_to_scratch()),
    }
}

impl Fake<'_> {
    /// The substitutions that need no recorded turn.
    pub(super) fn folder_substitutions(&self) -> Substitutions {
        Substitutions {
            ids: Vec::new(),
            live: Rc::clone(&self.live),
        }
    }

    pub(super) fn substitutions(
        &mut self,
        label: &RunMeta,
        turn: &TurnMeta,
        prompt: &Prompt,
        renews_ids: bool,
    ) -> Substitutions {
        let mut ids = Vec::new();
        if let Some(recorded) = &turn.prompt {
            self.live.learn_variables(recorded, &prompt.text);
        }
        if let Some(recorded) = &label.session_id {
            let live = self.session.id(None);
            // Only a UUID is sure to mean the session wherever it stands.
            ids.push(if is_uuid(recorded) {
                (recorded.clone(), escape(live))
            } else {
                (
                    SESSION_KEY.to_owned() + &quote(recorded),
                    SESSION_KEY.to_owned() + &quote(live),
                )
            });
        }
        ids.extend(
            turn.prompt_uuid
                .as_deref()
                .map(quote)
                .zip(prompt.uuid.as_deref().map(quote)),
        );
        let follows_host = label.any_call || self.plan.play.ignores("model");
        ids.extend(
            label.model.as_deref().map(quote).zip(
                follows_host
                    .then(|| self.model())
                    .flatten()
                    .as_deref()
                    .map(quote),
            ),
        );
        if renews_ids {
            ids.extend(
                ["\"msg_0", "\"toolu_0"]
                    .map(|start| (start.to_owned(), format!("{start}t{}_", self.session.turns))),
            );
        }
        let live = self.host.initialize().map(hook_ids).unwrap_or_default();
        let callback = |id: &str| format!("\"callback_id\":{}", quote(id));
        ids.extend(label.hook_ids.iter().filter_map(|(place, recorded)| {
            Some((callback(recorded), callback(live.get(place)?)))
        }));
        ids.retain(|(old, new)| old != new && !old.is_empty());
        let ids = ids
            .into_iter()
            .map(|(old, new)| (Finder::new(&old).into_owned(), new))
            .collect();
        Substitutions {
            ids,
            ..self.folder_substitutions()
        }
    }
}
