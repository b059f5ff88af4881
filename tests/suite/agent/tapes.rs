//! Built-ins and recordings go through the gate too.

use predicates::str::contains;

use super::*;
use crate::support::STREAM_JSON;

#[test]
fn a_built_in_follows_the_hosts_hook() {
    let hooks = callbacks(&["PreToolUse", "PostToolUse"]);
    let take = |answers: &[Value]| {
        Turn::take(
            &TestDir::with_shim("tools/bash"),
            "",
            hooks.clone(),
            answers,
        )
    };

    let allowed = take(&[json!({}), json!({})]);
    assert_eq!(allowed.requests()[1]["input"]["tool_name"], "Bash");
    assert_eq!(allowed.result()["permission_denials"], json!([]));

    let denied = take(&[pre_tool_use("deny")]);
    assert_eq!(
        denied.tool_results(),
        ["PreToolUse:Bash hook error: Because."]
    );
    assert_eq!(
        denied.result()["permission_denials"][0]["tool_name"],
        "Bash"
    );

    let deferred = take(&[pre_tool_use("defer")]);
    assert_eq!(deferred.tool_results().len(), 0);
    assert_eq!(deferred.result()["deferred_tool_use"]["name"], "Bash");
}

#[test]
fn a_hook_that_denies_spares_the_host_a_built_ins_question() {
    let dir = TestDir::with_shim("sdk/permission-allow");
    let turn = Turn::take(
        &dir,
        ASKING,
        callbacks(&["PreToolUse"]),
        &[pre_tool_use("deny")],
    );
    assert_eq!(turn.tool_results(), ["Because."]);
}

#[test]
fn a_built_in_heeds_prompt_and_stop_hooks() {
    let dir = TestDir::with_shim("hello --repeat");
    let block = json!({"decision": "block", "reason": "No."});
    let blocked = Turn::take(
        &dir,
        "",
        callbacks(&["UserPromptSubmit"]),
        std::slice::from_ref(&block),
    );
    assert_eq!(blocked.all("assistant").len(), 0);
    let again = Turn::take(&dir, "", callbacks(&["Stop"]), &[block, json!({})]);
    assert_eq!(again.all("assistant").len(), 2);
    assert_eq!(again.result()["num_turns"], 2);
}

/// Records a script as the fake plays it, then replays that with the hook's own script changed.
#[test]
fn a_recording_fails_when_its_hook_decides_otherwise() {
    let call = format!("claude -p hi {STREAM_JSON} --settings s.json");
    for (event, recorded, live, what) in [
        ("PreToolUse", "exit 2", "exit 0", "the decision on Bash"),
        ("PreToolUse", "exit 0", "exit 2", "the decision on Bash"),
        ("Stop", "exit 0", "exit 2", "the Stop hook"),
        (
            "Stop",
            "grep -q 'active\":true' || exit 2",
            "exit 0",
            "the Stop hook",
        ),
        (
            "UserPromptSubmit",
            "exit 0",
            "exit 2",
            "the UserPromptSubmit hook",
        ),
        (
            "UserPromptSubmit",
            "exit 2",
            "exit 0",
            "the UserPromptSubmit hook",
        ),
    ] {
        if cfg!(windows) && recorded.starts_with("grep") {
            continue;
        }
        let dir = playing(&[&bash("echo hi"), DONE]);
        dir.write("s.json", hook(event, "sh hook.sh"))
            .write("hook.sh", recorded);
        dir.cli(&format!("record -o c.jsonl --claude fake/claude -- {call}"))
            .success();
        dir.cli(&format!("replay c.jsonl -- {call}")).success();

        dir.write("hook.sh", live);
        dir.cli(&format!("replay c.jsonl -- {call}"))
            .failure()
            .stderr(contains(what));
        dir.cli(&format!("replay c.jsonl --ignore hooks -- {call}"))
            .success();
    }
}

#[test]
fn the_suite_leaves_out_the_hooks_of_the_folder_that_it_runs_in() {
    let dir = TestDir::new();
    dir.write(".claude/settings.json", hook("Stop", "touch ran"));
    let host = "claude -p {prompt}";
    let ran = dir.cli(&format!("conform --black-box --filter answer -- {host}"));
    ran.stdout(contains("pass  answer/"));
    assert!(!dir.path("ran").exists());
    dir.cli(&format!("replay -- {host}")).success();
    assert!(dir.path("ran").exists());
}
