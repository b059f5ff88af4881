//! The structural difference of two cassettes: events, fields, types, verdicts and exits.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, ChangeTag};

use crate::cassette::{Cassette, Frame, Run, Stream};
use crate::decode::{Cursor, Json};
use crate::util::text::{counted, printable};

/// Objects whose keys are names or user data, so that they differ without a change of format.
const KEYED_BY_NAME: &[&str] = &[
    "modelUsage",
    "model_usage_since_last_result",
    "by_type",
    "input",
    "updatedInput",
];

/// Fields that say what kind of event a line is.
const DISCRIMINATORS: &[&str] = &[
    "type",
    "subtype",
    "state",
    "event.type",
    "event.delta.type",
    "request.subtype",
    "response.subtype",
];

/// Deeper than this is a tool's data, not the CLI's format.
const DEEPEST: usize = 8;

/// What a run looks like without its ids, times and words.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// For each stream, the kinds of its lines in order. A burst of deltas counts once.
    pub sequence: BTreeMap<Stream, Vec<String>>,
    /// For each kind of line, every `path: type` seen in it.
    pub fields: BTreeMap<String, BTreeSet<String>>,
    /// The outcomes, then the exit.
    pub ending: Vec<String>,
}

impl Shape {
    /// The shape of `run`.
    pub fn of(run: &Run) -> Self {
        let mut shape = Shape::default();
        for (_, frame) in &run.frames {
            let Frame::Data(stream, bytes) = frame else {
                continue;
            };
            let text = String::from_utf8_lossy(bytes);
            let may_be_json = *stream != Stream::Stderr && text.starts_with(['{', '[']);
            match Json::parse(&text) {
                Some(array) if may_be_json && text.starts_with('[') => {
                    for event in array.items() {
                        shape.add(*stream, Some(event));
                    }
                }
                Some(event) if may_be_json => shape.add(*stream, Some(event)),
                _ => shape.add(*stream, None),
            }
        }
        shape.ending.extend(
            run.verdicts()
                .iter()
                .map(|verdict| format!("verdict {}", verdict.outcome)),
        );
        shape
            .ending
            .push(run.exit().map_or("cut".into(), ToString::to_string));
        shape
    }

    /// Adds a line. `event` is `None` for one that is plain text.
    fn add(&mut self, stream: Stream, event: Option<Json<'_>>) {
        let kind = event.map_or("text".into(), kind_of);
        if let Some(event) = event {
            let fields = self.fields.entry(kind.clone()).or_default();
            collect_fields(&mut Cursor::new(event.raw()), &mut String::new(), 0, fields);
        }
        let sequence = self.sequence.entry(stream).or_default();
        let repeats = kind == "text" || kind.contains("content_block_delta");
        if !(repeats && sequence.last() == Some(&kind)) {
            sequence.push(kind);
        }
    }

    /// One line per difference: `-` is only in `self`, `+` is only in `other`.
    pub fn differences(&self, other: &Shape) -> Vec<String> {
        let mut lines = Vec::new();
        let mut compare = |prefix: &str, old: &[String], new: &[String]| {
            for (tag, names) in similar::utils::diff_slices(Algorithm::Myers, old, new) {
                if tag != ChangeTag::Equal {
                    lines.extend(
                        names
                            .iter()
                            .map(|name| printable(&format!("{tag} {prefix}{name}"))),
                    );
                }
            }
        };
        for (stream, prefix) in [
            (Stream::Stdin, "stdin "),
            (Stream::Stdout, "stdout "),
            (Stream::Stderr, "stderr "),
        ] {
            let kinds = |shape: &Shape| shape.sequence.get(&stream).cloned().unwrap_or_default();
            compare(prefix, &kinds(self), &kinds(other));
        }
        for (kind, old) in &self.fields {
            if let Some(new) = other.fields.get(kind) {
                compare(
                    &format!("field {kind} "),
                    &Vec::from_iter(old.clone()),
                    &Vec::from_iter(new.clone()),
                );
            }
        }
        compare("", &self.ending, &other.ending);
        lines
    }
}

fn kind_of(event: Json<'_>) -> String {
    let members: BTreeMap<_, _> = event.entries().collect();
    let at = |path: &str| match path.split_once('.') {
        Some((key, rest)) => members.get(key)?.at(rest),
        None => members.get(path).copied(),
    };
    let block = at("message.content").and_then(|content| content.items().next()?.text_at("type"));
    let names = DISCRIMINATORS
        .iter()
        .filter_map(|path| at(path)?.text())
        .chain(block);
    names.collect::<Vec<_>>().join("/")
}

/// Adds `path: type` for the value at the cursor and for all inside it, and moves past the value.
fn collect_fields(
    cursor: &mut Cursor<'_>,
    path: &mut String,
    depth: usize,
    fields: &mut BTreeSet<String>,
) -> Option<()> {
    let first = cursor.peek()?;
    let length = path.len();
    path.push_str(match first {
        b'{' => ": object",
        b'[' => ": array",
        b'"' => ": string",
        b't' | b'f' => ": boolean",
        b'n' => ": null",
        _ => ": number",
    });
    if !fields.contains(path) {
        fields.insert(path.clone());
    }
    path.truncate(length);
    let keyed_by_name = path
        .rsplit('.')
        .next()
        .is_some_and(|key| KEYED_BY_NAME.contains(&key));
    let mut inside = |cursor: &mut Cursor<'_>, step: [&str; 2]| {
        path.truncate(length);
        path.extend(step);
        collect_fields(cursor, path, depth + 1, fields)
    };
    match first {
        b'{' if depth < DEEPEST => cursor
            .members(|cursor, key| inside(cursor, [".", if keyed_by_name { "*" } else { &key }])),
        b'[' if depth < DEEPEST => cursor.items(|cursor| inside(cursor, ["[", "]"])),
        _ => cursor.value().map(drop),
    }
}

/// The differences of two cassettes, run by run. Empty when they have the same structure.
pub fn diff(old: &Cassette, new: &Cassette) -> Vec<String> {
    let mut lines = Vec::new();
    if old.runs.len() != new.runs.len() {
        lines.push(format!("- {}", counted(old.runs.len(), "run")));
        lines.push(format!("+ {}", counted(new.runs.len(), "run")));
    }
    for (number, (old, new)) in (1..).zip(old.runs.iter().zip(&new.runs)) {
        let differences = Shape::of(old).differences(&Shape::of(new));
        if !differences.is_empty() {
            lines.push(format!("run {number}"));
            lines.extend(differences);
        }
    }
    lines
}
