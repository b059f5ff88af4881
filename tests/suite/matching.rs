//! Which recorded run a call gets, and what is said when there is none.

use serde_json::json;

use crate::support::{Place, events, lines, of_type, stderr};

/// A cassette of text-format runs, each given as its arguments and its answer.
pub fn cassette(runs: &[(&[&str], &str)]) -> String {
    let run = |(number, (argv, answer)): (usize, &(&[&str], &str))| {
        [
            json!({"run": number, "start": {"argv": argv}}),
            json!({"run": number, "stdout": format!("{answer}\n")}),
            json!({"run": number, "exit": {"code": 0}}),
        ]
    };
    [json!({"claude_cassette": 1, "source": "live"})]
        .into_iter()
        .chain(runs.iter().enumerate().flat_map(run))
        .map(|line| format!("{line}\n"))
        .collect()
}

#[test]
fn a_call_gets_its_own_run_and_a_retry_the_next() {
    let place = Place::new();
    place.write(
        "c",
        cassette(&[
            (&["-p", "a"], "a1"),
            (&["-p", "b", "--allowedTools", "X", "Y"], "b1"),
            (&["-p", "a"], "a2"),
        ]),
    );
    assert_eq!(place.cli("replay c -- sh -c 'claude --allowed-tools=Y,X --print b; echo a | claude -p; claude -p a'").ok(), "b1\na1\na2\n");
}

#[test]
fn a_mismatch_shows_the_nearest_run_and_the_way_out() {
    let place = Place::new();
    place.write(
        "c",
        cassette(&[
            (&["-p", "Other"], "no"),
            (&["-p", "Summarise a.txt", "--model", "haiku"], "yes"),
        ]),
    );
    let said = place
        .cli("replay c -- claude -p 'Summarise b.txt' --model haiku")
        .exits(125)
        .stderr;
    insta::assert_snapshot!(said);
    place
        .cli("replay c -- claude -p 'Summarise a.txt' --model opus")
        .exits(125)
        .says("--ignore model");
    place
        .cli("replay c --ignore --model -- sh -c \"claude -p Other; claude -p 'Summarise a.txt'\"")
        .exits(0)
        .says("yes");
    place
        .cli("replay c -- claude -p Other --output-format json")
        .exits(125)
        .says("output-format");
    place
        .cli("replay c --ignore promt -- true")
        .exits(2)
        .says("did you mean `prompt`?");
}

#[test]
fn verification_fails_whatever_the_host_makes_of_it() {
    let place = Place::new();
    place
        .cli("replay hello -- sh -c 'claude -p a; claude -p b; true'")
        .exits(125)
        .says("add --repeat");
    place
        .cli("replay hello hello -- claude -p a")
        .exits(125)
        .says("was not played");
    place
        .cli("replay hello -- true")
        .exits(125)
        .says("never called the fake")
        .says("cli_path");
    place
        .cli("replay hello -- sh -c 'claude -p a; exit 9'")
        .exits(9);
}

#[test]
fn a_recorded_conversation_is_followed_turn_by_turn() {
    let place = Place::new();
    place.write(
        "c",
        include_str!("../../cassettes/sdk/three-turns.jsonl").replace(r#","any_call":true"#, ""),
    );
    let talk = |options: &str, moves: &[&str]| {
        place.cli(&format!("shim fake c {options}")).ok();
        place.converse(&[], moves)
    };
    let whole = talk(
        "",
        &["prompt Say one.", "prompt Say two.", "prompt Say three."],
    );
    assert_eq!(
        of_type(&events(&whole), "result")
            .iter()
            .map(|result| &result["result"])
            .collect::<Vec<_>>(),
        ["One.", "Two.", "Three."]
    );
    assert!(
        stderr(&talk("", &["prompt Say one.", "prompt Say four."]))
            .contains("recorded: \"Say two.\"")
    );
    assert!(
        stderr(&talk("--patience 0.2", &["prompt Say one.", "hold"]))
            .contains("gave up waiting for prompt 2")
    );
    talk("", &["prompt Say one."]);
    place
        .cli("verify fake")
        .exits(125)
        .says("turn 2 was not played");
}

#[test]
fn a_recording_may_use_a_flag_that_the_table_lacks() {
    let place = Place::new();
    place.write(
        "c",
        cassette(&[(&["-p", "a", "--from-the-future=1"], "ok")]),
    );
    assert_eq!(
        place
            .cli("replay c -- claude -p a --from-the-future 1")
            .ok(),
        "ok\n"
    );
}

#[test]
fn the_journal_holds_no_secret() {
    let place = Place::with_shim("");
    place.sh(r#"echo 'use hunter2hunter2' | DB_PASSWORD=hunter2hunter2 fake/claude -p --mcp-config '{"mcpServers":{"s":{"headers":{"Authorization":"Bearer abc123abc123"}}}}'"#).ok();
    let call = &lines(&place.cli("verify fake --json").ok())[0]["calls"][0];
    assert_eq!(
        (&call["stdin"], &call["exit"]),
        (
            &json!("use <cassette:env:DB_PASSWORD>\n"),
            &json!({"code": 0})
        )
    );
    assert!(
        call["env"]
            .as_array()
            .unwrap()
            .contains(&json!("DB_PASSWORD"))
    );
    place
        .sh("grep -rl -e hunter2 -e abc123 fake/.claude-cassette")
        .exits(1);
}

#[test]
fn the_guard_hides_credentials_and_cloud_switches() {
    let seen = Place::new().sh("ANTHROPIC_API_KEY=real CLAUDE_CODE_OAUTH_TOKEN=real CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BASE_URL=real claude-cassette replay -- sh -c 'claude -v; env'").ok();
    assert!(
        !seen.contains("=real")
            && !seen.contains("BEDROCK")
            && seen.contains("ANTHROPIC_BASE_URL=http://127.0.0.1:"),
        "{seen}"
    );
}
