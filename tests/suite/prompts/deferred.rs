//! How a session goes on after a hook has deferred a call.

use predicates::str::contains;
use serde_json::json;

use super::{converse, results};
use crate::support::{SESSION_ID, STREAM_JSON, TestDir, of_type};

/// A script that writes `a.txt`, in a project whose hook defers that once.
fn deferring_once() -> TestDir {
    let dir = TestDir::new();
    let call = "{ name = 'Write', input = { file_path = 'a.txt', content = 'x' } }";
    dir.write(
        "s.toml",
        format!("[[reply]]\ntools = [{call}]\n[[reply]]\ntext = 'Done.'"),
    );
    let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "defer"});
    dir.write(
        "decision",
        json!({ "hookSpecificOutput": decision }).to_string(),
    );
    let hook = json!({"type": "command", "command": "cat decision; : > decision"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    dir.write(".claude/settings.json", settings.to_string());
    dir.cli("shim fake s.toml").success();
    dir
}

#[test]
fn a_further_prompt_gives_the_call_up() {
    let dir = deferring_once();
    let events = converse(&dir, &["--permission-mode=acceptEdits"], &["a", "b"]);
    assert_eq!(results(&events, "result"), ["", "Done."]);
    let result = &of_type(&events, "user")[0]["message"]["content"][0];
    assert_eq!(result["is_error"], true);
    assert!(!dir.path("a.txt").exists());
}

#[test]
fn a_resumed_session_runs_it_without_a_prompt_and_a_recording_of_that_replays() {
    let resumed_with = [
        "-p".to_owned(),
        format!("{STREAM_JSON} --input-format stream-json"),
    ];
    for args in resumed_with {
        let dir = deferring_once();
        let host = format!(
            "claude -p go --session-id {SESSION_ID} && \
             claude {args} --permission-mode acceptEdits --resume {SESSION_ID}"
        );
        dir.cli(&format!(
            "record -o c.jsonl --claude fake/claude -- sh -c '{host}'"
        ))
        .success();
        assert_eq!(dir.read("a.txt"), "x");
        dir.cli(&format!("replay c.jsonl -- sh -c '{host}'"))
            .success()
            .stdout(contains("Done."));
    }
}
