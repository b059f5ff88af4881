//! Puts the live call's ids, folders and masked values in the place of the recorded ones.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;

use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::Playback;
use crate::decode::Json;
use crate::protocol::args::Format;
use crate::protocol::args::{hook_ids, worktree};
use crate::redact::{Ambiguous, Live, Pieces, content_spans};
use crate::replay::front::Conversation;
use crate::replay::store::tape::{Step, StepKind};
use crate::util::splice::{escape, quote, with_changes};
use crate::util::uuid::is_uuid;

const SESSION_KEY: &str = "\"session_id\":";

const WORKTREES: &str = "worktrees/";

/// How the ids of the mock API's messages and tool calls start.
const NUMBERED_IDS: [&str; 2] = ["\"msg_0", "\"toolu_0"];

/// Spans of a line, and their new text. Nearly every line has one, for its session's id.
type Changes<'a> = SmallVec<[(Range<usize>, Cow<'a, str>); 2]>;

/// Recorded text, and the live text that takes its place.
pub(super) struct Substitutions<'a> {
    ids: Vec<(Finder<'static>, String)>,
    /// What the placeholders stand for. Without it they stay.
    live: Option<&'a Live>,
    /// `None` if the run has no masks.
    pieces: Option<Pieces>,
    /// Whether the recorded stdout is the answer itself.
    is_text: bool,
}

impl<'a> Substitutions<'a> {
    pub fn new(playback: Playback<'a>, conversation: &mut Conversation, renews_ids: bool) -> Self {
        let live = &playback.context.live;
        if let Some(recorded) = &playback.turn.prompt {
            live.learn_variables(recorded, &playback.prompt.text);
        }
        let mut ids = Vec::new();
        for (recorded, live) in id_pairs(playback, conversation, renews_ids) {
            if recorded != live && !recorded.is_empty() {
                ids.push((Finder::new(&recorded).into_owned(), live));
            }
        }
        Substitutions {
            ids,
            live: Some(live),
            pieces: playback.run.has_live_values().then(Pieces::default),
            is_text: playback.run.format == Format::Text,
        }
    }

    pub fn add_id(&mut self, recorded: &str, live: &str) {
        self.ids
            .push((Finder::new(&quote(recorded)).into_owned(), quote(live)));
    }

    pub fn none() -> Self {
        Substitutions {
            ids: Vec::new(),
            live: None,
            pieces: None,
            is_text: false,
        }
    }

    pub fn apply<'s>(&self, line: &'s str) -> Cow<'s, str> {
        let mut changes = self.ids_in(line);
        if let Some(live) = self.live {
            for (span, value) in live.values_in(line) {
                changes.push((span, value.into()));
            }
        }
        with_changes(line, changes)
    }

    /// Takes note of a step before the turn is played, if a masked value may be split across steps.
    pub fn preview(&mut self, step: Step<'_>) {
        let is_answer = step.kind == StepKind::Raw && self.is_text;
        if !is_answer && step.kind != StepKind::Partial {
            return;
        }
        let line = self.apply(str::from_utf8(step.bytes).unwrap_or_default());
        match &mut self.pieces {
            Some(pieces) if is_answer => pieces.add_line(step.position, &line),
            Some(pieces) => pieces.add_event(step.position, &line),
            None => {}
        }
    }

    /// As [`apply`](Self::apply) on the `text` of a step, and with the masked values too.
    pub fn apply_to_step<'s>(
        &mut self,
        step: Step<'_>,
        text: &'s str,
    ) -> Result<Cow<'s, str>, Ambiguous> {
        let line = self.apply(text);
        let (Some(call), Some(pieces)) = (self.live, &mut self.pieces) else {
            return Ok(line);
        };
        if !call.has_masked_values() {
            return Ok(line);
        }
        let changed = match step.kind {
            StepKind::Partial => pieces.live_event(step.position, &line, call)?,
            StepKind::Raw if self.is_text => pieces.live_piece(step.position, call)?,
            _ => Some(call.event_with_masked_values(&line)?.into_owned()),
        };
        Ok(changed.map_or(line, Cow::Owned))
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

    pub fn apply_to_ids<'s>(&self, line: &'s str) -> Cow<'s, str> {
        with_changes(line, self.ids_in(line))
    }

    /// The ids in the protocol's own fields and in paths. An answer that quotes one stays as it is.
    fn ids_in(&self, line: &str) -> Changes<'_> {
        let content = LazyCell::new(|| Json::parse(line).map(|event| content_spans(line, event)));
        let is_protocol = |at: usize| match &*content {
            Some(spans) => {
                let next = spans.partition_point(|span| span.end <= at);
                spans.get(next).is_none_or(|span| at < span.start)
            }
            // Of plain lines, only the CLI's own errors name a session.
            None => line.starts_with("Error: ") || line.starts_with("No conversation found"),
        };
        let mut changes = Changes::new();
        for (old, new) in &self.ids {
            // The slash of `worktrees/NAME` is left out, as it may have to become a backslash.
            let kept = if new.starts_with(WORKTREES) {
                WORKTREES.len()
            } else {
                0
            };
            for at in old.find_iter(line.as_bytes()) {
                let before = &line[..at];
                // Nearly every hit is this field, which spares a walk through the line.
                let is_session_field = before.trim_end_matches('"').ends_with(SESSION_KEY);
                if is_session_field || before.ends_with('/') || is_protocol(at) {
                    changes.push((at + kept..at + old.needle().len(), new[kept..].into()));
                }
            }
        }
        changes
    }
}

/// Each recorded id as it stands in a line, and the live one.
fn id_pairs(
    playback: Playback<'_>,
    conversation: &mut Conversation,
    renews_ids: bool,
) -> Vec<(String, String)> {
    let Playback {
        context,
        run,
        turn,
        prompt,
        strategy,
        ..
    } = playback;
    let mut pairs = Vec::new();
    if let Some(recorded) = &run.session_id {
        let live = conversation.session.id();
        // Only a UUID is sure to mean the session wherever it stands.
        if is_uuid(recorded) {
            pairs.push((recorded.clone(), escape(live)));
        } else {
            let field = |id: &str| SESSION_KEY.to_owned() + &quote(id);
            pairs.push((field(recorded), field(live)));
        }
    }
    let live_worktree = context.worktree.as_deref().and_then(worktree::name_in);
    if let (Some(recorded), Some(live)) = (&run.worktree, live_worktree) {
        pairs.push((
            format!("{WORKTREES}{recorded}"),
            format!("{WORKTREES}{live}"),
        ));
    }
    if let (Some(recorded), Some(live)) = (&turn.prompt_uuid, &prompt.uuid) {
        pairs.push((quote(recorded), quote(live)));
    }
    if strategy.follows_model(context)
        && let Some(recorded) = &run.model
        && let Some(live) = conversation.settings.model(context)
    {
        pairs.push((quote(recorded), quote(&live)));
    }
    if renews_ids {
        let turns = conversation.session.record.turns;
        pairs.extend(NUMBERED_IDS.map(|start| (start.to_owned(), format!("{start}t{turns}_"))));
    }
    let live_hooks = conversation
        .settings
        .initialize()
        .map(hook_ids)
        .unwrap_or_default();
    let field = |id: &str| format!("\"callback_id\":{}", quote(id));
    for (place, recorded) in &run.hook_ids {
        if let Some(live) = live_hooks.get(place) {
            pairs.push((field(recorded), field(live)));
        }
    }
    pairs
}
