//! What recorded frames compile to.

use std::fmt::Write;

use serde_json::{Value, json};

use super::builtin;
use crate::protocol::describe_line;
use crate::replay::fixtures::{Compiled, STREAMS, recording, turn};
use crate::replay::store::tape::{StepKind, Tape};
use crate::replay::store::{ReplayOptions, RunKind, RunMeta};

fn compile(words: &str, frames: Vec<Value>) -> (RunMeta, Tape) {
    let compiled = Compiled::new(
        vec![recording(&[(words, frames)])],
        ReplayOptions::default(),
    );
    let mut tape = compiled.tape();
    (tape.run_meta(&compiled.rows[0]).unwrap(), tape)
}

/// The kinds of the steps of each turn.
fn kinds(run: &RunMeta, tape: &mut Tape) -> Vec<Vec<StepKind>> {
    let mut turns = Vec::new();
    for number in 0..run.turns.len() as u32 {
        let turn = tape.turn_meta(run, number).unwrap();
        let mut steps = tape.steps(run, &turn).unwrap();
        let mut kinds = Vec::new();
        while let Some(step) = steps.next().unwrap() {
            kinds.push(step.kind);
        }
        turns.push(kinds);
    }
    turns
}

fn request(stream: &str, request: Value) -> Value {
    json!({stream: {"type": "control_request", "request_id": "r", "request": request}})
}

fn response(stream: &str) -> Value {
    let response = json!({"subtype": "success", "request_id": "r"});
    json!({stream: {"type": "control_response", "response": response}})
}

#[test]
fn frames_in_a_turn_become_steps() {
    use StepKind::*;

    let ask = |subtype: &str| request("stdin", json!({"subtype": subtype}));
    let output = json!({"role": "user", "content": "<local-command-stdout>Set"});
    let note = json!({"stdout": {"type": "user", "isReplay": true, "message": output}});
    let permission = request("stdout", json!({"subtype": "can_use_tool"}));
    let handshake = request(
        "stdout",
        json!({"subtype": "mcp_message", "message": {"method": "tools/list"}}),
    );
    let other = request("stdin", json!({"subtype": "other", "about": "set_model"}));
    let signal = json!({"signal": "SIGTERM"});
    let table: [(&str, Vec<Value>, &[StepKind]); 7] = [
        (
            "a permission",
            vec![permission, response("stdin")],
            &[Request, AwaitReply],
        ),
        ("an MCP handshake", vec![handshake, response("stdin")], &[]),
        (
            "an interrupt",
            vec![ask("interrupt"), response("stdout")],
            &[AwaitInterrupt, Interrupted],
        ),
        (
            "a request of the host",
            vec![ask("mcp_status"), response("stdout")],
            &[],
        ),
        (
            "the note on a new model",
            vec![ask("set_model"), note.clone(), response("stdout")],
            &[],
        ),
        (
            "a request that only mentions set_model",
            vec![other, note],
            &[Event],
        ),
        ("two signals", vec![signal.clone(), signal], &[AwaitSignal]),
    ];
    for (name, frames, steps) in table {
        let (run, mut tape) = compile(STREAMS, turn("Hi", &frames));
        let expected = [&[Init], steps, &[Result]].concat();
        assert_eq!(kinds(&run, &mut tape), [expected], "{name}");
    }
}

#[test]
fn the_last_frames_decide_how_a_run_ends() {
    let eof = json!({"eof": true});
    let signal = json!({"signal": "SIGTERM"});
    let whole = turn("Hi", &[]);
    let table = [
        (whole.clone(), "Some(Exit(Code(0)))"),
        (
            [&whole[..], std::slice::from_ref(&eof)].concat(),
            "Some(Idle(Code(0)))",
        ),
        ([&whole[..], &[signal]].concat(), "Some(Idle(Code(0)))"),
        ([&whole[..2], &[eof]].concat(), "Some(Exit(Code(0)))"),
    ];
    for (frames, expected) in table {
        let (run, mut tape) = compile(STREAMS, frames.clone());
        let end = tape.turn_meta(&run, 0).unwrap().end;
        assert_eq!(format!("{end:?}"), expected, "{frames:?}");
    }
}

#[test]
fn a_run_has_a_kind() {
    assert_eq!(compile("-p Hi", Vec::new()).0.kind, RunKind::Turns);
    let (run, _) = compile("mcp list", Vec::new());
    assert_eq!(run.kind, RunKind::Subcommand);
    assert_eq!(run.subcommand, ["mcp", "list"]);
}

#[test]
fn the_steps_of_a_recorded_run() {
    let (run, mut tape) = builtin("sdk/three-turns").unwrap();
    let mut text = String::new();
    for number in 0..run.turns.len() as u32 {
        let turn = tape.turn_meta(&run, number).unwrap();
        writeln!(text, "turn {:?}, then {:?}", turn.prompt, turn.end).unwrap();
        let mut steps = tape.steps(&run, &turn).unwrap();
        while let Some(step) = steps.next().unwrap() {
            let kind = format!("{:?}", step.kind);
            writeln!(text, "  {kind:<10} {}", describe_line(step.bytes)).unwrap();
        }
    }
    insta::assert_snapshot!(text);
}
