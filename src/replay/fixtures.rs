//! Cassettes that are compiled in memory, for tests that start no process.

use std::io::Cursor;

use serde_json::{Value, json};

use super::compile::{CassetteInput, compile};
use super::context::Context;
use super::store::index::Row;
use super::store::tape::Tape;
use super::store::{Manifest, ReplayOptions};
use crate::cassette::{Opened, Reader};
use crate::protocol::args::turn_call;

pub const STREAMS: &str = "--input-format stream-json --output-format stream-json --verbose";

pub struct Compiled {
    pub manifest: Manifest,
    pub rows: Vec<Row>,
    tape: Vec<u8>,
}

impl Compiled {
    pub fn new(inputs: Vec<CassetteInput>, options: ReplayOptions) -> Self {
        let mut tape = Vec::new();
        let compiled = compile(inputs, options, &mut tape).unwrap();
        Compiled {
            manifest: compiled.manifest,
            rows: compiled.rows,
            tape,
        }
    }

    pub fn tape(&self) -> Tape {
        Tape::new(Cursor::new(self.tape.clone()))
    }
}

/// A call with these words as its arguments, in `/work`.
pub fn context<'a>(manifest: &'a Manifest, words: &str, env: &[(&str, &str)]) -> Context<'a> {
    let env = env
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    let mut context = Context::new(manifest, "/work".into(), env.collect(), |_| false);
    context.args = turn_call(&argv(words)).unwrap_or_default();
    context
}

pub fn argv(words: &str) -> Vec<String> {
    words.split_whitespace().map(String::from).collect()
}

/// A user's recording named `c`. Each run has its arguments, and its frames without `run` and `ms`.
pub fn recording(runs: &[(&str, Vec<Value>)]) -> CassetteInput {
    let mut text = format!("{}\n", json!({"claude_cassette": 1, "source": "live"}));
    for (number, (words, frames)) in (1..).zip(runs) {
        let start = json!({"start": {"argv": argv(words)}});
        let exit = json!({"exit": {"code": 0}});
        for mut frame in [start].into_iter().chain(frames.clone()).chain([exit]) {
            frame["run"] = number.into();
            text.push_str(&format!("{frame}\n"));
        }
    }
    let reader = Reader::new("c", Cursor::new(text)).unwrap();
    let cassette = Opened {
        header: reader.header.clone(),
        faults: Vec::new(),
        builtin_faults: 0,
        reader,
    };
    CassetteInput {
        name: "c".into(),
        cassette,
        faults: Vec::new(),
        script: None,
        optional: false,
    }
}

/// The frames of a streamed turn: its prompt, `between`, and its result.
pub fn turn(prompt: &str, between: &[Value]) -> Vec<Value> {
    let mut frames = vec![
        json!({"stdin": {"type": "user", "message": {"role": "user", "content": prompt}}}),
        json!({"stdout": {"type": "system", "subtype": "init"}}),
    ];
    frames.extend_from_slice(between);
    frames.push(json!({"stdout": {"type": "result", "subtype": "success", "is_error": false, "result": "Yes."}}));
    frames
}
