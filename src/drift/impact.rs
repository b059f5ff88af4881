//! Sorts what a release changed by whether it can break a host.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::cassette::{Cassette, Run, Source, Stream};
use crate::inspect::{Change, FieldTypes, Part, Shape, Side, TEXT};

/// The kinds of these events name their content, which follows from the model's replies.
const MESSAGE_TYPES: [&str; 3] = ["assistant", "stream_event", "user"];

/// These events come from the clock, the settings, the size of the context or the account. A run
/// on the mock API in an empty folder can lack them on any release.
const CIRCUMSTANTIAL_EVENTS: [&str; 15] = [
    "active_goal",
    "keep_alive",
    "prompt_suggestion",
    "system/commands_changed",
    "system/compact_boundary",
    "system/hook_progress",
    "system/hook_response",
    "system/hook_started",
    "system/informational",
    "system/notification",
    "system/post_turn_summary",
    "system/task_progress",
    "system/thinking_tokens",
    "tool_progress",
    "tool_use_summary",
];

/// In a message, the CLI only passes these on from the API or from a tool.
const PASSED_ON: [&str; 7] = [
    ".event.",
    ".message.",
    ".request_id",
    ".tool_result_meta",
    ".tool_use_meta",
    ".tool_use_result",
    ".ttft_ms",
];

/// The part of [`PASSED_ON`] that the mock API always sends.
const ALWAYS_MOCKED: [&str; 9] = [
    ".event.type",
    ".message.content",
    ".message.content[].type",
    ".message.id",
    ".message.model",
    ".message.role",
    ".message.usage",
    ".message.usage.input_tokens",
    ".message.usage.output_tokens",
];

/// The CLI works these out from the words and the timing of an error, which a recording lacks.
const ERROR_DETAILS: [&str; 2] = [".api_error", ".api_error_params"];

/// In a live recording, what is below these comes from the user's own account and setup.
const USERS_OWN: [&str; 4] = ["[].", ".account.", ".memory_paths", ".rate_limit_info."];

/// What a release changed in a cassette. Each line is as `diff` prints it, after its run's number.
#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// A verdict, an exit, or a lost or retyped field or event.
    pub breaking: Vec<String>,
    /// New fields and events.
    pub added: Vec<String>,
    /// The order and number of events, and what the mock API or the empty folder can explain.
    pub other: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Impact {
    Breaking,
    Added,
    Other,
}

impl Findings {
    /// `new` is `old` recorded again, and so has the same runs.
    pub fn between(old: &Cassette, new: &Cassette) -> Self {
        let mut findings = Findings::default();
        for (number, (old_run, new_run)) in (1..).zip(old.runs.iter().zip(&new.runs)) {
            let comparison = Comparison::new(old_run, new_run, old.header.source);
            for change in comparison.old.changes(&comparison.new) {
                let list = match comparison.impact(&change) {
                    Impact::Breaking => &mut findings.breaking,
                    Impact::Added => &mut findings.added,
                    Impact::Other => &mut findings.other,
                };
                list.push(format!("run {number}: {change}"));
            }
        }
        findings
    }
}

/// Whether `new`, which is `old` recorded again, has a change that can break a host.
pub(super) fn can_break_a_host(old: &Run, new: &Run, source: Source) -> bool {
    let comparison = Comparison::new(old, new, source);
    let changes = comparison.old.changes(&comparison.new);
    changes
        .iter()
        .any(|change| comparison.impact(change) == Impact::Breaking)
}

struct Comparison {
    old: Shape,
    new: Shape,
    old_kinds: BTreeSet<String>,
    new_kinds: BTreeSet<String>,
    is_live: bool,
    has_failed: bool,
}

impl Comparison {
    fn new(old_run: &Run, new_run: &Run, source: Source) -> Self {
        let old = Shape::of(old_run);
        let new = Shape::of(new_run);
        Comparison {
            old_kinds: old.kinds(Stream::Stdout).iter().cloned().collect(),
            new_kinds: new.kinds(Stream::Stdout).iter().cloned().collect(),
            old,
            new,
            is_live: source != Source::Scripted,
            has_failed: old_run.exit().is_some_and(|exit| exit.shell_code() != 0),
        }
    }

    fn impact(&self, change: &Change) -> Impact {
        match (&change.part, change.side) {
            (Part::Ending(_), _) => Impact::Breaking,
            (Part::Field { kind, path, .. }, side) => self.of_field(kind, path, side),
            (Part::Line { stream, kind }, Side::Old) => self.of_lost_line(*stream, kind),
            (Part::Line { stream, kind }, Side::New) => self.of_new_line(*stream, kind),
        }
    }

    fn of_lost_line(&self, stream: Stream, kind: &str) -> Impact {
        let event_type = type_of(kind);
        let can_break = if stream != Stream::Stdout {
            // A host reads there why a call failed. Otherwise it holds only warnings.
            self.has_failed && self.new.kinds(stream).is_empty()
        } else if MESSAGE_TYPES.contains(&event_type) {
            !self.new_kinds.iter().any(|new| type_of(new) == event_type)
        } else {
            !self.new_kinds.contains(kind) && !CIRCUMSTANTIAL_EVENTS.contains(&kind)
        };
        if can_break {
            Impact::Breaking
        } else {
            Impact::Other
        }
    }

    fn of_new_line(&self, stream: Stream, kind: &str) -> Impact {
        if stream != Stream::Stdout {
            Impact::Added
        } else if self.old_kinds.contains(kind) || MESSAGE_TYPES.contains(&type_of(kind)) {
            Impact::Other
        } else if kind == TEXT && !self.old_kinds.is_empty() {
            // The host parses each line as JSON.
            Impact::Breaking
        } else {
            Impact::Added
        }
    }

    fn of_field(&self, kind: &str, path: &str, side: Side) -> Impact {
        let old_fields = &self.old.fields[kind];
        let new_fields = &self.new.fields[kind];
        let Some(old_types) = old_fields.get(path) else {
            return Impact::Added;
        };
        if self.may_come_from_the_mock(kind, path) {
            return Impact::Other;
        }
        let can_break = match new_fields.get(path) {
            None => is_lost(path, new_fields),
            Some(_) if is_only_null(old_types) => return Impact::Added,
            Some(new_types) => {
                side == Side::New || is_only_null(new_types) || !new_types.is_subset(old_types)
            }
        };
        if can_break {
            Impact::Breaking
        } else {
            Impact::Other
        }
    }

    fn may_come_from_the_mock(&self, kind: &str, path: &str) -> bool {
        let is_error_detail = ERROR_DETAILS
            .iter()
            .any(|field| is_at_or_below(path, field));
        if is_error_detail {
            return true;
        }
        if MESSAGE_TYPES.contains(&type_of(kind)) {
            let is_passed_on = PASSED_ON.iter().any(|start| path.starts_with(start));
            return is_passed_on && !ALWAYS_MOCKED.contains(&path);
        }
        let is_from_the_api = path.starts_with(".usage.iterations");
        is_from_the_api || (self.is_live && USERS_OWN.iter().any(|part| path.contains(part)))
    }
}

fn type_of(kind: &str) -> &str {
    kind.split('/').next().unwrap_or(kind)
}

fn is_at_or_below(path: &str, field: &str) -> bool {
    let rest = path.strip_prefix(field);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn is_only_null(types: &BTreeSet<&str>) -> bool {
    types.iter().all(|json_type| *json_type == "null")
}

/// Whether a path that `fields` lacks is lost. It is not if it lies in a list or map that is empty.
fn is_lost(mut path: &str, fields: &FieldTypes) -> bool {
    while let Some(last_step) = path.rfind(['.', '[']) {
        let (parent, step) = path.split_at(last_step);
        if fields.contains_key(parent) {
            return step != "[]" && step != ".*";
        }
        path = parent;
    }
    true
}
