//! What `cargo xtask interop scripts` has shown the real CLI to do in less usual cases.

use predicates::str::contains;

use super::*;

const TWO_WRITES: &str = r#"
[[reply]]
tools = [
  { name = "Write", input = { file_path = "a.txt", content = "x" } },
  { name = "Write", input = { file_path = "b.txt", content = "x" } },
]
"#;

fn error(status: u16, times: u32) -> String {
    format!("[[reply]]\nstatus = {status}\ntimes = {times}\n")
}

fn denying(rule: &str) -> String {
    format!("--settings '{}'", json!({"permissions": {"deny": [rule]}}))
}

fn subtypes(turn: &Turn) -> Vec<&Value> {
    let events = turn.all("system").into_iter();
    events.map(|event| &event["subtype"]).collect()
}

#[test]
fn a_hook_cannot_allow_a_write_in_plan_mode() {
    let dir = playing(&[WRITE, DONE]);
    let hooks = callbacks(&["PreToolUse"]);
    let turn = Turn::take(
        &dir,
        "--permission-mode plan",
        hooks,
        &[pre_tool_use("allow")],
    );
    assert_eq!(turn.result()["permission_denials"][0]["tool_name"], "Write");
    assert!(!dir.path("a.txt").exists());
}

#[test]
fn a_hook_can_have_the_host_asked_in_dont_ask_mode() {
    let dir = playing(&[WRITE, DONE]);
    let args = format!("{ASKING} --permission-mode dontAsk");
    let answers = [pre_tool_use("ask"), json!({"behavior": "allow"})];
    Turn::take(&dir, &args, callbacks(&["PreToolUse"]), &answers);
    assert_eq!(dir.read("a.txt"), "x");
}

#[test]
fn a_hook_does_not_stop_the_turn_at_a_call_that_is_denied() {
    let dir = playing(&[WRITE, DONE]);
    let turn = Turn::take(
        &dir,
        "",
        callbacks(&["PreToolUse"]),
        &[json!({"continue": false})],
    );
    assert_eq!(turn.result()["result"], "Done.");
}

#[test]
fn the_calls_after_a_deferred_one_still_run_and_a_resume_runs_it() {
    let dir = playing(&[TWO_WRITES, DONE]);
    let answers = [pre_tool_use("defer"), pre_tool_use("allow")];
    let turn = Turn::take(&dir, "", callbacks(&["PreToolUse"]), &answers);
    assert_eq!(turn.result()["terminal_reason"], "tool_deferred");
    assert!(!dir.path("a.txt").exists());
    assert_eq!(dir.read("b.txt"), "x");

    let session = turn.result()["session_id"].as_str().unwrap();
    let resume = format!("fake/claude -p --resume {session} --permission-mode acceptEdits");
    dir.run(&resume).success().stdout("Done.\n");
    assert_eq!(dir.read("a.txt"), "x");
    dir.cli("verify fake").success();
    dir.run(&resume)
        .failure()
        .stderr(contains("No deferred tool marker"));
}

#[test]
fn a_callback_that_times_out_keeps_its_call_from_running() {
    let dir = playing(&[WRITE, DONE]);
    let hooks = json!({"hooks": {"PreToolUse": [{"hookCallbackIds": ["a"], "timeout": 0.1}]}});
    // The host makes a request of its own in place of an answer.
    let no_answer = json!({"subtype": "mcp_status"});
    let turn = Turn::take(&dir, "--permission-mode acceptEdits", hooks, &[no_answer]);
    assert_eq!(turn.all("control_cancel_request").len(), 1);
    assert_eq!(turn.result()["permission_denials"], json!([]));
    assert!(!dir.path("a.txt").exists());
}

#[test]
fn a_deny_rule_for_read_takes_it_off_the_list_and_denies_a_write() {
    let dir = playing(&[WRITE, DONE]);
    let turn = Turn::plain(
        &dir,
        &format!("--permission-mode acceptEdits {}", denying("Read")),
    );
    let tools = turn.all("system")[0]["tools"].as_array().unwrap();
    assert!(tools.contains(&json!("Write")) && !tools.contains(&json!("Read")));
    assert_eq!(turn.result()["permission_denials"][0]["tool_name"], "Write");
    assert!(!dir.path("a.txt").exists());
}

#[test]
fn a_rule_that_the_host_grants_for_good_holds_for_the_next_spawn() {
    let dir = playing(&[WRITE, DONE, &WRITE.replace("a.txt", "b.txt"), DONE]);
    let update = json!({
        "type": "addRules",
        "rules": [{"toolName": "Write"}],
        "behavior": "allow",
        "destination": "localSettings",
    });
    let answer = json!({"behavior": "allow", "updatedPermissions": [update]});
    Turn::take(&dir, ASKING, json!({}), &[answer]);
    Turn::plain(&dir, "");
    assert_eq!(dir.read("b.txt"), "x");
}

#[test]
fn a_write_that_the_host_changed_says_so() {
    let dir = playing(&[WRITE, DONE]);
    let answer =
        json!({"behavior": "allow", "updatedInput": {"file_path": "b.txt", "content": "y"}});
    let turn = Turn::take(&dir, ASKING, json!({}), &[answer]);
    assert_eq!(turn.all("user")[0]["tool_use_result"]["userModified"], true);
}

#[test]
fn a_notice_of_a_hook_follows_the_result_of_its_call() {
    let dir = playing(&[WRITE, DONE]);
    let answers = [json!({"systemMessage": "Note."})];
    let turn = Turn::take(
        &dir,
        "--allowedTools Write",
        callbacks(&["PostToolUse"]),
        &answers,
    );
    let result = turn
        .0
        .iter()
        .position(|event| event["type"] == "user")
        .unwrap();
    assert_eq!(
        turn.0[result + 1]["content"],
        "PostToolUse:Write says: Note."
    );
}

#[test]
fn an_interrupt_in_a_hook_is_no_denial() {
    let dir = playing(&[WRITE]);
    let turn = Turn::take(
        &dir,
        "",
        callbacks(&["PreToolUse"]),
        &[json!({"subtype": "interrupt"})],
    );
    assert_eq!(turn.result()["terminal_reason"], "aborted_tools");
    assert_eq!(turn.result()["permission_denials"], json!([]));
}

#[test]
fn the_fallback_model_answers_after_a_server_error() {
    let dir = playing(&[&error(500, 1), DONE]);
    let turn = Turn::plain(&dir, "--fallback-model sonnet");
    assert_eq!(subtypes(&turn), ["init", "model_fallback"]);
    assert_eq!(
        turn.all("assistant")[0]["message"]["model"],
        "claude-sonnet-5-6"
    );
}

#[test]
fn an_older_model_answers_after_a_403() {
    let turn = Turn::plain(&playing(&[&error(403, 1), DONE]), "");
    assert_eq!(
        turn.all("assistant")[0]["message"]["model"],
        "claude-opus-5-5"
    );
}

#[test]
fn a_400_is_asked_again_without_a_word() {
    let turn = Turn::plain(&playing(&[&error(400, 1), DONE]), "");
    assert_eq!(subtypes(&turn), ["init"]);
    assert_eq!(turn.result()["result"], "Done.");
}

#[test]
fn the_cap_on_turns_counts_rounds_and_not_calls() {
    let turn = Turn::plain(&playing(&[TWO_WRITES]), "--max-turns 1");
    assert_eq!(turn.result()["num_turns"], 2);
}

#[test]
fn a_write_after_a_question_in_the_same_reply_is_skipped() {
    let calls = r#"
[[reply]]
[[reply.tools]]
name = "AskUserQuestion"
[[reply.tools.input.questions]]
question = "Which?"
header = "Pick"
multiSelect = false
options = [{ label = "A", description = "a" }, { label = "B", description = "b" }]
[[reply.tools]]
name = "Write"
input = { file_path = "a.txt", content = "x" }
"#;
    let dir = playing(&[calls, DONE]);
    let args = format!("{ASKING} --permission-mode acceptEdits");
    let turn = Turn::take(&dir, &args, json!({}), &[json!({"behavior": "allow"})]);
    assert_eq!(turn.result()["result"], "Done.");
    assert!(!dir.path("a.txt").exists());
}

#[test]
fn the_denial_of_a_command_names_the_hook() {
    let dir = playing(&[&bash("echo hi"), DONE]);
    let turn = Turn::take(
        &dir,
        "",
        callbacks(&["PreToolUse"]),
        &[pre_tool_use("deny")],
    );
    assert_eq!(
        turn.tool_results(),
        ["PreToolUse:Bash hook error: Because."]
    );
}
