//! What the fake computes from the live call. `interop` compares the same with the real CLI.

use claude_cassette::__internal::cassette::{Stream, builtin_names};
use serde_json::json;

use crate::support::{ID, Place, STREAM, lines, of_type};

#[test]
fn every_one_shot_builtin_plays_as_it_was_recorded() {
    for name in builtin_names().into_iter().filter(|name| {
        !name.starts_with("sdk/")
            && !["command/clear", "tools/background", "session/resumed"].contains(name)
    }) {
        let run = claude_cassette::__internal::inspect::load(name)
            .unwrap()
            .runs
            .remove(0);
        let place = Place::with_shim(name);
        let args = if name.starts_with("cli/") {
            vec!["-p".into(), "hi".into()]
        } else {
            run.start.argv.clone()
        };
        let played: crate::support::Output = place
            .command(place.path("fake/claude"))
            .args(args)
            .output()
            .unwrap()
            .into();
        assert_eq!(
            played.code,
            i32::from(run.exit().unwrap().shell_code()),
            "{name}"
        );
        assert_eq!(
            played.stderr.as_bytes(),
            run.bytes(Stream::Stderr),
            "{name}"
        );
        let without_init = |text: &str| {
            text.lines()
                .filter(|line| !line.contains(r#""subtype":"init""#) && !line.contains("/"))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        if !name.starts_with("auth/status") && !name.starts_with("cost/") {
            assert_eq!(
                without_init(&played.stdout),
                without_init(&String::from_utf8_lossy(&run.bytes(Stream::Stdout))),
                "{name}"
            );
        }
    }
}

#[test]
fn all_four_prompt_routes() {
    let place = Place::with_shim("");
    place.sh(&format!(r#"fake/claude -p one; echo two | fake/claude -p; echo b | fake/claude -p a; echo '{{"type":"user","message":{{"role":"user","content":"four"}}}}' | fake/claude {STREAM} --input-format stream-json"#)).ok();
    let report = &lines(&place.cli("verify fake --json").ok())[0];
    assert_eq!(
        report["calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| &call["turns"][0]["prompt"])
            .collect::<Vec<_>>(),
        ["one", "two", "a\nb", "four"]
    );
}

#[test]
fn a_silent_stdin_is_waited_for_and_warned_of() {
    Place::with_shim("")
        .sh("sleep 3.5 | fake/claude -p hi")
        .exits(0)
        .says("no stdin data received in 3s")
        .says("Hello!");
}

#[test]
fn refusals_and_questions_use_no_run() {
    let place = Place::with_shim("hello");
    for (args, code, words) in [
        ("--version", 0, "2.1.358 (Claude Code)\n"),
        ("--help", 0, "--json-schema <schema>"),
        ("auth status --json", 0, "\"loggedIn\": true"),
        (
            "-p hi --verbos",
            1,
            "error: unknown option '--verbos'\n(Did you mean --verbose?)",
        ),
        ("-p --tools Bash hi", 1, "Input must be provided"),
        ("-p hi --output-format stream-json", 1, "requires --verbose"),
        ("-p hi --session-id x", 1, "Must be a valid UUID"),
    ] {
        place
            .sh(&format!("fake/claude {args}"))
            .exits(code)
            .says(words);
    }
    place
        .cli("verify fake")
        .exits(125)
        .says("hello run 1 was not played");
    place
        .sh("fake/claude -p --tools= --dangerously-skip-permissions -- --hi")
        .exits(0)
        .says("Hello!");
    place.cli("verify fake").ok();
}

#[test]
fn the_login_follows_the_key_and_the_auth_commands() {
    let place = Place::with_shim("");
    place
        .sh("ANTHROPIC_API_KEY=k fake/claude auth status")
        .exits(0)
        .says("\"apiKeySource\": \"ANTHROPIC_API_KEY\"");
    place
        .sh("fake/claude auth logout; fake/claude auth status")
        .exits(1)
        .says("\"loggedIn\": false");
    place.sh("fake/claude -p hi").exits(1).says("Not logged in");
    place
        .sh("fake/claude auth login; fake/claude auth status")
        .exits(0)
        .says("subscriptionType");
}

#[test]
fn sessions_last_between_spawns() {
    let place = Place::with_shim("");
    let call = |args: &str| place.sh(&format!("fake/claude -p hi --output-format json {args}"));
    let result = |args: &str| lines(&call(args).ok()).remove(0);
    call(&format!("--resume {ID}"))
        .exits(1)
        .says(&format!("No conversation found with session ID: {ID}"));
    call(&format!("--session-id {ID} --no-session-persistence")).ok();
    assert_eq!(result(&format!("--session-id {ID}"))["session_id"], ID);
    call(&format!("--session-id {ID}"))
        .exits(1)
        .says("is already in use");
    let resumed = result(&format!("--resume {ID}"));
    assert_eq!(
        (
            &resumed["session_id"],
            &resumed["modelUsage"]["claude-opus-5-6"]["inputTokens"]
        ),
        (&json!(ID), &json!(24))
    );
    let fork = result(&format!("--resume {ID} --fork-session"));
    assert_ne!(fork["session_id"], ID);
    let continued = result("--continue");
    assert_eq!(
        (
            &continued["session_id"],
            &continued["modelUsage"]["claude-opus-5-6"]["inputTokens"]
        ),
        (&fork["session_id"], &json!(48))
    );
    place
        .sh(&format!(
            "mkdir other && cd other && ../fake/claude -p hi --session-id {ID}"
        ))
        .ok();
}

#[test]
fn a_builtin_takes_the_live_model_folder_and_servers() {
    let place = Place::with_shim("api/overloaded hello --say 'A long answer in several deltas'");
    let call = format!(
        r#"fake/claude -p hi {STREAM} --include-partial-messages --model sonnet --tools "" --allowedTools mcp__cms --mcp-config '{{"mcpServers":{{"cms":{{"type":"http","url":"u"}}}}}}'"#
    );
    place.sh(&format!("{call} --session-id {ID}")).exits(1);
    let events = lines(&place.sh(&format!("{call} --resume {ID}")).ok());
    assert_eq!(
        (&events[0]["tools"], &events[0]["mcp_servers"][0]["status"]),
        (&json!(["mcp__cms__placeholder"]), &json!("connected"))
    );
    assert!(
        events[0]["model"]
            .as_str()
            .unwrap()
            .starts_with("claude-sonnet")
            && events.iter().all(|event| event["session_id"] == ID)
    );
    assert_eq!(
        events[0]["cwd"],
        json!(place.path("").canonicalize().unwrap())
    );
    assert_eq!(
        events
            .iter()
            .filter_map(|event| event["event"]["delta"]["text"].as_str())
            .collect::<String>(),
        "A long answer in several deltas"
    );
    assert_eq!(
        of_type(&events, "assistant")[0]["message"]["content"][0]["text"],
        of_type(&events, "result")[0]["result"]
    );
}

#[test]
fn a_schema_needs_structured() {
    let call = r#"claude -p hi --output-format json --json-schema '{"required":["n"]}'"#;
    let place = Place::new();
    for cassette in ["hello", "structured/ok"] {
        place
            .cli(&format!("replay {cassette} -- {call}"))
            .exits(125)
            .says("--structured");
        let result = &lines(
            &place
                .cli(&format!(
                    r#"replay {cassette} --structured '{{"n":1}}' -- {call}"#
                ))
                .ok(),
        )[0];
        assert_eq!(
            (&result["structured_output"], &result["result"]),
            (&json!({"n": 1}), &json!(r#"{"n":1}"#))
        );
    }
}

#[test]
fn the_text_format_of_errors() {
    let place = Place::new();
    assert_eq!(
        place
            .cli("replay cap/max-turns -- claude -p hi")
            .exits(1)
            .stdout,
        "Error: Reached max turns (1)"
    );
    assert_eq!(
        place
            .cli("replay cap/max-budget -- claude -p hi")
            .exits(1)
            .stdout,
        "Error: Exceeded USD budget (0.001)"
    );
    assert_eq!(
        place
            .cli("replay session/not-found -- claude -p hi --output-format json")
            .exits(1)
            .stdout,
        ""
    );
}

#[test]
fn the_fake_by_itself() {
    let place = Place::with_shim("--say shimmed");
    let fake = env!("CARGO_BIN_EXE_fake-claude");
    place
        .sh(&format!("CLAUDE_CASSETTE=api/overloaded '{fake}' -p hi"))
        .exits(1)
        .says("529");
    assert_eq!(
        place
            .sh(&format!("CLAUDE_CASSETTE_DIR=fake '{fake}' -p hi"))
            .ok(),
        "shimmed\n"
    );
}
