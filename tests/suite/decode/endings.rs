//! Turns that the CLI calls a success, though the model gave no answer.

use claude_cassette::decode::{Outcome, Retry};
use serde_json::{Value, json};

use super::streams::*;

#[track_caller]
fn assert_fails_as(outcome: Outcome, events: &[Value]) {
    let verdict = verdict(events);
    assert_eq!(
        (verdict.outcome, verdict.retry, verdict.text),
        (outcome, Retry::Never, None)
    );
}

#[test]
fn a_turn_that_a_hook_stopped_is_blocked() {
    let start = [
        init(),
        says("a", "Let me look."),
        calls_tool("a"),
        tool_result(),
    ];
    let named = with(success("", 1), json!({"terminal_reason": "hook_stopped"}));
    let at_tool = with(success("", 1), json!({"stop_reason": "tool_use"}));
    for result in [&named, &at_tool, &success("", 1)] {
        assert_fails_as(
            Outcome::Blocked,
            &[&start[..], std::slice::from_ref(result)].concat(),
        );
    }
    assert_fails_as(Outcome::Blocked, &[named]);
    assert_fails_as(Outcome::Blocked, &[at_tool]);
}

#[test]
fn a_stop_hook_leaves_the_answer_standing() {
    let result = with(
        success("Noon.", 1),
        json!({"terminal_reason": "stop_hook_prevented"}),
    );
    assert_eq!(
        verdict(&[says("a", "Noon."), result]).text.as_deref(),
        Some("Noon.")
    );
}

#[test]
fn a_prompt_that_a_hook_stopped_is_blocked() {
    let notice = system(
        "informational",
        json!({"content": "No.", "prevent_continuation": true}),
    );
    let events = [init(), notice, success("No.", 0)];
    assert_fails_as(Outcome::Blocked, &events);
    assert_eq!(verdict(&events).error.as_deref(), Some("No."));
    for text in [
        "UserPromptSubmit operation blocked by hook:\nno",
        "Operation stopped by hook",
        "",
    ] {
        assert_fails_as(Outcome::Blocked, &[success(text, 0)]);
    }
    // 2.1.163 says nothing, and 2.1.38 also counts a round.
    assert_fails_as(Outcome::Blocked, &[init(), success("", 0)]);
    let one_round = with(success("", 0), json!({"num_turns": 1, "stop_reason": null}));
    assert_fails_as(Outcome::Blocked, &[init(), one_round]);
}

#[test]
fn a_prompt_that_asked_for_no_answer_is_not_blocked() {
    let result = with(success("", 0), json!({"result_index": 0}));
    assert_eq!(verdict(&[init(), result]).outcome, Outcome::Completed);
}

#[test]
fn a_deferred_call_is_named() {
    let call = json!({"id": "call", "name": "mcp__port__dock", "input": {"berth": 4}});
    let fields = json!({"terminal_reason": "tool_deferred", "deferred_tool_use": call});
    let events = [with(success("", 1), fields)];
    assert_fails_as(Outcome::Deferred, &events);
    assert_eq!(
        json!(verdict(&events).deferred_call),
        json!({"id": "call", "name": "dock", "server": "port", "input": {"berth": 4}, "is_error": null})
    );
}

#[test]
fn an_unknown_command_is_an_invalid_request() {
    let one_round = |text| with(success(text, 0), json!({"num_turns": 1}));
    for events in [
        vec![success("Unknown command: /tide", 0)],
        vec![success("/vim isn't available in this environment.", 0)],
        vec![init(), one_round("Unknown skill: tide")],
        vec![init(), one_round("")],
    ] {
        assert_fails_as(Outcome::InvalidRequest, &events);
    }
}

#[test]
fn the_model_may_say_what_the_cli_would() {
    for text in [
        "Unknown command: /tide",
        "Operation stopped by hook",
        "Error: none",
    ] {
        let verdict = verdict(&[success(text, 1)]);
        assert_eq!(
            (verdict.text.as_deref(), verdict.local_command),
            (Some(text), false)
        );
    }
}

#[test]
fn a_local_command_that_worked_says_that_it_was_one() {
    let old_result = with(success("", 0), json!({"num_turns": 3}));
    let printed = user("<local-command-stdout>Total: $0</local-command-stdout>");
    for (events, text) in [
        (
            vec![init(), cli_says("Total: $0"), success("Total: $0", 0)],
            "Total: $0",
        ),
        (vec![init(), printed, old_result.clone()], "Total: $0"),
        (vec![old_result], ""),
        (vec![init(), cli_says("(no content)"), success("", 0)], ""),
        (
            vec![
                init(),
                system("compact_boundary", json!({})),
                success("", 0),
            ],
            "",
        ),
        (
            vec![with(success("", 0), json!({"local_command": "clear"}))],
            "",
        ),
    ] {
        let verdict = verdict(&events);
        assert_eq!(
            (verdict.text.as_deref(), verdict.local_command),
            (Some(text), true)
        );
    }
}

#[test]
fn a_local_command_that_failed_is_not_completed() {
    let marked = with(
        cli_says("No."),
        json!({"local_command_outcome": {"kind": "failed"}}),
    );
    let status = system("status", json!({"compact_result": "failed"}));
    for events in [
        vec![init(), marked, success("No.", 0)],
        vec![status, init(), cli_says("No."), success("No.", 0)],
        vec![
            init(),
            user("<local-command-stderr>No.</local-command-stderr>"),
            success("", 0),
        ],
        vec![
            init(),
            cli_says("Error: No messages to compact"),
            success("", 0),
        ],
    ] {
        assert_fails_as(Outcome::Failed, &events);
    }
}
