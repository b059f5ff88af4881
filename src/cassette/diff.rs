//! The structural difference of two cassettes: events, fields, types, verdicts and exits.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, ChangeTag};

use super::{Cassette, Frame, Run, Stream};
use crate::decode::Json;
use crate::text::{counted, printable};

/// Objects whose keys are names or user data, so that they differ without a change of format.
const KEYED_BY_NAME: &[&str] =
    &["modelUsage", "model_usage_since_last_result", "by_type", "input", "updatedInput"];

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
            let Frame::Data(stream, bytes) = frame else { continue };
            let text = String::from_utf8_lossy(bytes);
            match Json::parse(&text)
                .filter(|_| *stream != Stream::Stderr && text.starts_with(['{', '[']))
            {
                Some(array) if text.starts_with('[') => {
                    array.items().into_iter().for_each(|e| shape.add(*stream, Some(e)))
                }
                event => shape.add(*stream, event),
            }
        }
        shape
            .ending
            .extend(run.verdicts().iter().map(|verdict| format!("verdict {}", verdict.outcome)));
        shape.ending.push(run.exit().map_or("cut".into(), ToString::to_string));
        shape
    }

    fn add(&mut self, stream: Stream, event: Option<Json<'_>>) {
        let kind = event.map_or("text".into(), |event| {
            let block = event
                .at("message.content")
                .and_then(|content| content.items().first()?.text_at("type"));
            let names = DISCRIMINATORS.iter().filter_map(|path| event.text_at(path)).chain(block);
            names.collect::<Vec<_>>().join("/")
        });
        if let Some(event) = event {
            collect_fields(event, "", 0, self.fields.entry(kind.clone()).or_default());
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
        let mut compare = |label: &str, old: &[String], new: &[String]| {
            for (tag, names) in similar::utils::diff_slices(Algorithm::Myers, old, new) {
                if tag != ChangeTag::Equal {
                    lines.extend(
                        names.iter().map(|name| printable(&format!("{tag} {label}{name}"))),
                    );
                }
            }
        };
        for (stream, label) in
            [(Stream::Stdin, "stdin "), (Stream::Stdout, "stdout "), (Stream::Stderr, "stderr ")]
        {
            let kinds = |shape: &Shape| shape.sequence.get(&stream).cloned().unwrap_or_default();
            compare(label, &kinds(self), &kinds(other));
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

fn collect_fields(value: Json<'_>, path: &str, depth: usize, fields: &mut BTreeSet<String>) {
    let kind = match value.raw().as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    };
    fields.insert(format!("{path}: {kind}"));
    if depth == DEEPEST {
        return;
    }
    let keyed_by_name = path.rsplit('.').next().is_some_and(|key| KEYED_BY_NAME.contains(&key));
    for (key, member) in value.entries() {
        collect_fields(
            member,
            &format!("{path}.{}", if keyed_by_name { "*" } else { &key }),
            depth + 1,
            fields,
        );
    }
    for item in value.items() {
        collect_fields(item, &format!("{path}[]"), depth + 1, fields);
    }
}

/// The differences of two cassettes, run by run. Empty when they have the same structure.
pub fn diff(old: &Cassette, new: &Cassette) -> Vec<String> {
    let mut lines = Vec::new();
    if old.runs.len() != new.runs.len() {
        lines.extend(
            [("-", old), ("+", new)]
                .map(|(sign, side)| format!("{sign} {}", counted(side.runs.len(), "run"))),
        );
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
