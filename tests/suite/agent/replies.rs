//! How replies are taken, printed and counted.

use std::collections::BTreeSet;

use predicates::str::contains;

use super::*;
use crate::support::{SESSION_ID, STREAM_JSON, at_once, json_lines};

fn saying(texts: impl IntoIterator<Item = impl ToString>) -> String {
    let replies = texts
        .into_iter()
        .map(|text| format!("[[reply]]\ntext = '{}'\n", text.to_string()));
    replies.collect()
}

#[test]
fn replies_go_on_across_spawns_and_the_last_one_repeats() {
    let dir = playing(&[&saying(["One", "Two"])]);
    for expected in ["One\n", "Two\n", "Two\n"] {
        dir.run("fake/claude -p hi").success().stdout(expected);
    }
    dir.cli("verify fake").success();
}

#[test]
fn concurrent_spawns_never_share_a_reply() {
    let dir = playing(&[&saying(0..40)]);
    let printed = dir.shell(&at_once(1..=40, "fake/claude -p hi </dev/null"));
    let printed = printed.success().stdout_text();
    assert_eq!(BTreeSet::from_iter(printed.lines()).len(), 40, "{printed}");
}

#[test]
fn the_next_source_follows_a_script_that_is_used_up() {
    let dir = TestDir::new();
    dir.write("s.toml", saying(["One", "Two"]));
    dir.cli("replay s.toml hello -- sh -c 'claude -p a; claude -p b; claude -p c'")
        .success()
        .stdout("One\nTwo\nHello! How can I help you today?\n");
}

#[test]
fn an_unused_reply_fails_unless_it_has_a_condition() {
    let conditional = "[[reply]]\nwhen = 'never'\ntext = 'No.'\n";
    let dir = playing(&[conditional, &saying(["One", "Two"])]);
    dir.run("fake/claude -p hi").stdout("One\n");
    dir.cli("verify fake")
        .failure()
        .stderr(contains("s.toml:6: the reply \"Two\" was never used"));
    dir.run("fake/claude -p hi").stdout("Two\n");
    dir.cli("verify fake").success();
}

#[test]
fn a_request_with_no_reply_fails_the_test() {
    let dir = playing(&[&bash("echo hi")]);
    dir.run("fake/claude -p go")
        .code(125)
        .stderr(contains("s.toml has no reply left for \"hi\""));
    dir.cli("verify fake").failure();
}

#[test]
fn totals_go_on_over_a_resume() {
    let dir =
        playing(&["[[reply]]\ntext = 'A'\nusage = { input_tokens = 1000000, output_tokens = 0 }"]);
    let result = |flag: &str| {
        let printed = dir.run(&format!(
            "fake/claude -p hi --output-format json {flag} {SESSION_ID}"
        ));
        json_lines(&printed.success().stdout_text()).remove(0)
    };
    assert_eq!(result("--session-id")["total_cost_usd"], 4.0);
    let resumed = result("--resume");
    assert_eq!(resumed["total_cost_usd"], 8);
    assert_eq!(resumed["usage"]["input_tokens"], 1_000_000);
}

#[test]
fn deltas_add_up_to_the_text() {
    let text = "An answer that is long enough to come in several pieces.";
    let turn = Turn::plain(&playing(&[&saying([text])]), "--include-partial-messages");
    let deltas = turn.all("stream_event").into_iter();
    let pieces: Vec<_> = deltas
        .filter_map(|it| it["event"]["delta"]["text"].as_str())
        .collect();
    assert!(pieces.len() > 1);
    assert_eq!(pieces.concat(), text);
}

#[test]
fn an_error_is_retried_only_as_often_as_the_cli_is_told() {
    let overloaded = "[[reply]]\nstatus = 529\ntimes = 2\n";
    let failed = Turn::plain(&playing(&[overloaded, DONE]), "");
    assert_eq!(failed.result()["api_error_status"], 529);
    assert_eq!(failed.result()["is_error"], true);

    let turn = Turn::plain(
        &playing(&["env.CLAUDE_CODE_MAX_RETRIES = 2\n", overloaded, DONE]),
        "",
    );
    let attempts: Vec<_> = turn
        .all("api_retry")
        .iter()
        .map(|it| &it["attempt"])
        .collect();
    assert_eq!(attempts, [1, 2]);
    assert_eq!(turn.result()["result"], "Done.");
}

#[test]
fn the_caps_end_a_turn() {
    let script = bash("echo hi") + "times = 5\n";
    for (cap, subtype, turns) in [
        ("--max-turns 2", "error_max_turns", 3),
        ("--max-budget-usd 0.0002", "error_max_budget_usd", 2),
    ] {
        let turn = Turn::plain(&playing(&[&script]), cap);
        assert_eq!(turn.result()["subtype"], subtype);
        assert_eq!(turn.result()["num_turns"], turns);
    }
}

#[test]
fn faults_say_and_versions_apply_to_a_script() {
    let dir = TestDir::new();
    dir.write("s.toml", DONE);
    dir.cli("replay s.toml --say Other -- claude -p hi")
        .success()
        .stdout("Other\n");
    dir.cli("replay s.toml --fault exit=7 -- claude -p hi")
        .code(7);
    let old = dir.cli(&format!(
        "replay s.toml --as-version 2.0.64 -- claude -p hi {STREAM_JSON}"
    ));
    let events = json_lines(&old.success().stdout_text());
    assert_eq!(events[0]["claude_code_version"], "2.0.64");
    assert_eq!(of_type(&events, "result")[0].get("terminal_reason"), None);
}

#[test]
fn check_and_a_case_take_a_script() {
    let dir = TestDir::new();
    dir.write("s.toml", "[[reply]]\nstatus = 529\n");
    dir.cli("check s.toml")
        .success()
        .stdout("s.toml: ok, a script\n");
    let case = "[a]\nwhy = 'w'\nright = 'r'\nseen = 's'\nplay = ['s.toml']\n";
    dir.write("ours.toml", case);
    let conform = "conform --cases ours.toml --filter ours";
    dir.cli(conform).failure().stdout(contains("overloaded"));
    dir.write("s.toml", DONE);
    dir.cli(conform).success();
}
