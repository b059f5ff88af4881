//! Puts the live call's ids and folders in the place of the recorded ones.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::Fake;
use super::inbox::Prompt;
use crate::deck::label::{Label, Turn};
use crate::invocation::hook_ids;
use crate::redact::placeholder::{self, CWD, HOME, TEMP};
use crate::splice::{escape, quote, with_changes};

/// Recorded text, and the live text that takes its place.
pub(super) struct Substitutions {
    ids: Vec<(Finder<'static>, String)>,
    placeholders: Finder<'static>,
    /// The live path as it is, and as it stands in JSON.
    folders: Vec<(&'static str, [String; 2])>,
}

type Found<'s> = (std::ops::Range<usize>, &'s str);

impl Substitutions {
    pub fn apply<'a>(&self, line: &'a str, is_json: bool) -> Cow<'a, str> {
        let mut found = self.ids_in(line);
        for at in self.placeholders.find_iter(line.as_bytes()) {
            let folder = self.folders.iter().find(|(name, _)| line[at..].starts_with(name));
            found.extend(
                folder.map(|(name, path)| (at..at + name.len(), &*path[usize::from(is_json)])),
            );
        }
        with_changes(line, found)
    }

    pub fn apply_to_ids<'a>(&self, line: &'a str) -> Cow<'a, str> {
        with_changes(line, self.ids_in(line))
    }

    fn ids_in(&self, line: &str) -> Vec<Found<'_>> {
        let mut found = Vec::new();
        for (old, new) in &self.ids {
            found.extend(
                old.find_iter(line.as_bytes()).map(|at| (at..at + old.needle().len(), &**new)),
            );
        }
        found
    }
}

impl Fake<'_> {
    /// The substitutions that need no recorded turn.
    pub(super) fn folder_substitutions(&self) -> Substitutions {
        let cwd = self.cwd.to_string_lossy();
        let folders =
            [(CWD, &*cwd), (HOME, self.home()), (TEMP, self.variable("TMPDIR").unwrap_or("/tmp"))];
        let both_forms = |(folder, path): (placeholder::Folder, &str)| {
            let dashed = placeholder::dashed(path);
            [(folder.path, [path.into(), escape(path)]), (folder.dashed, [dashed.clone(), dashed])]
        };
        Substitutions {
            ids: Vec::new(),
            placeholders: Finder::new(placeholder::PREFIX),
            folders: folders.into_iter().flat_map(both_forms).collect(),
        }
    }

    pub(super) fn substitutions(
        &mut self,
        label: &Label,
        turn: &Turn,
        prompt: &Prompt,
        renews_ids: bool,
    ) -> Substitutions {
        let mut ids = Vec::new();
        ids.extend(
            label.session_id.clone().map(|recorded| (recorded, escape(self.session.id(None)))),
        );
        ids.extend(turn.prompt_uuid.as_deref().map(quote).zip(prompt.uuid.as_deref().map(quote)));
        let follows_host = label.any_call || self.plan.play.ignores("model");
        ids.extend(
            label
                .model
                .as_deref()
                .map(quote)
                .zip(follows_host.then(|| self.model()).flatten().as_deref().map(quote)),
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
        let ids = ids.into_iter().map(|(old, new)| (Finder::new(&old).into_owned(), new)).collect();
        Substitutions { ids, ..self.folder_substitutions() }
    }
}
