//! The tools that need the host or the script, and what becomes of a tool's processes.

use super::*;
use crate::support::{is_running, wait_until};

#[test]
fn an_in_process_tool_is_called_and_its_result_chooses_the_reply() {
    let dir = playing(&[
        "[[reply]]\ntools = [{ name = 'mcp__s__add', input = { a = 1 } }]\n",
        "[[reply]]\nwhen_regex = 'sum=(\\d)'\ntext = 'It is $1.'\n",
    ]);
    let answer = |result: Value| json!({"mcp_response": {"result": result}});
    let answers = [
        answer(json!({})),
        answer(json!({})),
        answer(json!({"tools": [{"name": "add"}]})),
        answer(json!({"content": [{"type": "text", "text": "sum=3"}]})),
    ];
    let turn = Turn::take(
        &dir,
        "--allowedTools mcp__s",
        json!({"sdkMcpServers": ["s"]}),
        &answers,
    );
    assert_eq!(
        turn.requests()[3]["message"]["params"]["arguments"],
        json!({"a": 1})
    );
    assert_eq!(turn.result()["result"], "It is 3.");
}

#[test]
fn an_approved_plan_leaves_plan_mode() {
    let plan = "[[reply]]\ntools = [{ name = 'ExitPlanMode', input = { plan = 'Do it.' } }]\n";
    let args = format!("{ASKING} --permission-mode plan");
    let dir = playing(&[plan, DONE]);
    let turn = Turn::take(&dir, &args, json!({}), &[json!({"behavior": "allow"})]);
    let input = &turn.requests()[0]["input"];
    assert_eq!(
        std::fs::read_to_string(input["planFilePath"].as_str().unwrap()).unwrap(),
        "Do it."
    );
    assert_eq!(turn.all("status")[0]["permissionMode"], "default");
}

#[test]
fn structured_output_must_meet_the_schema() {
    let output = |value| {
        format!("[[reply]]\ntools = [{{ name = 'StructuredOutput', input = {{ a = {value} }} }}]\n")
    };
    let dir = playing(&[&output("'x'"), &output("1")]);
    let turn = Turn::plain(
        &dir,
        r#"--json-schema '{"properties":{"a":{"type":"number"}}}'"#,
    );
    assert_eq!(
        turn.tool_results()[0],
        "Output does not match required schema: /a: must be number"
    );
    assert_eq!(turn.result()["structured_output"], json!({"a": 1}));
}

#[test]
fn a_subagent_draws_its_own_replies() {
    let agent = "[[reply]]\ntools = [{ name = 'Agent', input = \
                 { description = 'Look', prompt = 'Find it', run_in_background = false } }]\n";
    let report = "[[reply]]\ntext = 'Found'\n";
    let turn = Turn::plain(&playing(&[agent, &bash("echo hi"), report, DONE]), "");
    assert_eq!(
        turn.all("assistant")[1]["parent_tool_use_id"],
        "toolu_001_0"
    );
    assert_eq!(turn.all("task_notification")[0]["summary"], "Found");
    // `usage` is the main conversation's, and `modelUsage` has the subagent's too.
    assert_eq!(turn.result()["usage"]["output_tokens"], 10);
    assert_eq!(
        turn.result()["modelUsage"]["claude-opus-5-6"]["outputTokens"],
        20
    );
}

#[test]
fn a_result_stands_in_unless_the_tool_was_taken_away() {
    let grep =
        "[[reply]]\ntools = [{ name = 'Grep', input = { pattern = 'x' }, result = 'a.txt' }]\n";
    assert_eq!(
        Turn::plain(&playing(&[grep, DONE]), "").tool_results(),
        ["a.txt"]
    );
    let turn = Turn::plain(&playing(&[grep, DONE]), "--disallowedTools Grep");
    assert!(
        turn.tool_results()[0]
            .as_str()
            .unwrap()
            .contains("No such tool available")
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn what_a_tool_or_hook_starts_ends_with_the_fake() {
    let start = |file| format!("sleep 100 >/dev/null 2>&1 & echo $! > {file}");
    let dir = playing(&[
        &bash(&start("tool")),
        &bash("kill -0 $(cat tool) && echo alive"),
        DONE,
    ]);
    dir.write("s.json", hook("Stop", &start("hook")));
    let turn = Turn::plain(&dir, "--allowedTools Bash --settings s.json");
    assert_eq!(turn.tool_results()[1], "alive");
    wait_until(|| !is_running(&dir.read("tool")) && !is_running(&dir.read("hook")));
}
