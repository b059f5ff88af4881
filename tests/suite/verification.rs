//! No test passes because an option did nothing, every call was refused, or a signal came.

use crate::matching::cassette;
use crate::support::{ID, Place, STREAM, eventually, lines};

const RESULT: &str = r#"{"type":"result","subtype":"success","is_error":false,"num_turns":1,"result":"Recorded.","total_cost_usd":1}"#;

/// A place with a recording in each of the formats that are not streams.
fn with_recordings() -> Place {
    let place = Place::new();
    let init = r#"{"type":"system","subtype":"init"}"#;
    let message =
        r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Recorded."}]}}"#;
    place.write("text", cassette(&[(&["-p", "hi"], "Recorded.")]));
    place.write(
        "json",
        cassette(&[(&["-p", "hi", "--output-format", "json"], RESULT)]),
    );
    let verbose = ["-p", "hi", "--output-format", "json", "--verbose"];
    place.write(
        "verbose",
        cassette(&[(&verbose, &format!("[{init},{message},{RESULT}]"))]),
    );
    place
}

fn derived(base: &str, fault: &str) -> String {
    let header = serde_json::json!({"claude_cassette": 1, "source": "derived", "base": base});
    format!("{header}\n{}\n", serde_json::json!({"fault": fault}))
}

#[test]
fn a_fault_that_did_nothing_fails() {
    let not_in_recording = "changes no event of the recording";
    let not_reached = "gave the same with it as without it";
    for (fault, format, cause) in [
        ("drop=reslt", STREAM, not_in_recording),
        ("drop=assistant#2", STREAM, not_in_recording),
        ("remove=result:no_such_field", STREAM, not_in_recording),
        ("set=result:is_error=false", STREAM, not_in_recording),
        ("repeat=result:1", STREAM, not_in_recording),
        ("reorder=result", STREAM, not_in_recording),
        ("drop=stream_event", STREAM, not_reached),
        ("drop=assistant", "--output-format json", not_reached),
        ("set=result:total_cost_usd=NaN", "", not_reached),
        ("huge-line=1K", "", not_reached),
        ("verbose", STREAM, not_reached),
        ("split=1M", "", not_reached),
        ("exit=0", "", not_reached),
        ("exit-at-result", "", not_reached),
        ("ignore-sigterm", "", not_reached),
    ] {
        let words = format!("replay hello --fault '{fault}' -- claude -p hi {format}");
        let said = Place::new().cli(&words).exits(125).stderr;
        assert!(
            said.contains(&format!("`{fault}` did nothing")) && said.contains(cause),
            "{said}"
        );
    }
}

#[test]
fn a_fault_of_a_derived_cassette_or_a_case_must_do_something_too() {
    let place = Place::new();
    place.write("c", derived("hello", "drop=reslt"));
    place
        .cli("replay c -- claude -p hi")
        .exits(125)
        .says("`drop=reslt` of c did nothing");
    // Text hides the built-in's own edit, which is no mistake of the user's.
    place
        .write("c", derived("cost/nan", "crlf"))
        .cli("replay c -- claude -p hi")
        .ok();

    let case = |fault| format!("[x]\nwhy='a'\nright='b'\nseen='c'\nfaults=['{fault}']\n");
    let conform = "conform --cases ours.toml --filter ours";
    place.write("ours.toml", case("set=reslt:total_cost_usd=NaN"));
    place.cli(conform).exits(1).says("did nothing");
    place
        .write("ours.toml", case("verbose"))
        .cli(conform)
        .exits(1)
        .says("did nothing");
    place
        .write("ours.toml", case("set=result:total_cost_usd=NaN"))
        .cli(conform)
        .ok();
}

#[test]
fn a_fault_need_not_apply_to_every_cassette_or_alone() {
    let place = Place::new();
    let twice = format!("sh -c 'claude -p a {STREAM}; claude -p b {STREAM}'");
    place
        .cli(&format!(
            "replay hello tools/bash --fault drop=user -- {twice}"
        ))
        .ok();
    let nested = "--fault 'set=result:a={}' --fault set=result:a.b=1";
    place
        .cli(&format!("replay {nested} -- claude -p a {STREAM}"))
        .exits(0)
        .says(r#""a":{"b":1}"#);
}

#[test]
fn a_host_that_stops_the_cli_is_excused_only_the_faults_that_were_to_come() {
    for signal in ["TERM", "KILL", "INT"] {
        let verify = |fault: &str| {
            let place = Place::with_shim(&format!("hello --fault stall=assistant --fault {fault}"));
            let mut command = place.command(place.path("fake/claude"));
            command.args(["-p", "hi"]).args(STREAM.split(' '));
            let mut fake = command
                .stdout(std::fs::File::create(place.path("out")).unwrap())
                .spawn()
                .unwrap();
            eventually(|| place.read("out").contains("init"));
            place.sh(&format!("kill -{signal} {}", fake.id())).ok();
            fake.wait().unwrap();
            place.cli("verify fake")
        };
        verify("cut --fault exit=3").ok();
        verify("drop=reslt")
            .exits(125)
            .says("`drop=reslt` did nothing");
    }
}

#[test]
fn an_answer_that_was_never_given_fails() {
    let place = Place::new();
    let schema = r#"--json-schema '{"type":"object"}'"#;
    place
        .cli("replay api/overloaded --say x -- claude -p hi")
        .exits(125)
        .says("--say did nothing");
    place
        .cli("replay --say x -- claude --version")
        .exits(125)
        .says("--say did nothing");
    let both = "replay hello --say x --structured '{}' -- claude -p hi";
    place.cli(both).exits(125).says("--structured did nothing");
    place
        .cli(&format!("{both} {schema}"))
        .exits(125)
        .says("--say did nothing");
    place
        .cli("replay api/overloaded hello --say x -- sh -c 'claude -p a; claude -p a'")
        .ok();
}

#[test]
fn a_new_answer_goes_into_text_and_json_recordings() {
    let place = with_recordings();
    assert_eq!(
        place.cli("replay text --say Other. -- claude -p hi").ok(),
        "Other.\n"
    );
    let json = place
        .cli("replay json --say Other. -- claude -p hi --output-format json")
        .ok();
    assert_eq!(json, RESULT.replace("Recorded.", "Other.") + "\n");
    let verbose = "replay verbose --say Other. -- claude -p hi --output-format json --verbose";
    let verbose = place.cli(verbose).ok();
    assert_eq!(verbose.matches("Other.").count(), 2, "{verbose}");

    let argv = ["-p", "hi", "--json-schema", "{}", "--output-format", "json"];
    place.write(
        "schema",
        cassette(&[(&argv, RESULT), (&argv[..4], r#"{"a":0}"#)]),
    );
    let host = "claude -p hi --json-schema {} --output-format json; claude -p hi --json-schema {}";
    let printed = place.cli(&format!(
        r#"replay schema --structured '{{"a":1}}' -- sh -c '{host}'"#
    ));
    let printed = lines(&printed.ok());
    assert_eq!(printed[0]["structured_output"]["a"], 1);
    assert_eq!(printed[1]["a"], 1);
}

#[test]
fn faults_work_on_text_and_json_recordings_and_show_agrees() {
    let place = with_recordings();
    let json = "--output-format json";
    let verbose = "--output-format json --verbose";
    for (base, flags, fault, printed) in [
        ("text", "", "say=Other.", "Other.\n".into()),
        ("text", "", "cut", "Recor".into()),
        ("text", "", "exit-early", String::new()),
        ("text", "", "noise=banner", "banner\nRecorded.\n".into()),
        ("text", "", r#"set=result:result="New""#, "New\n".into()),
        (
            "text",
            "",
            "u2028",
            "Recorded. a\u{2028}b\u{2029}c\n".into(),
        ),
        (
            "json",
            json,
            "say=Other.",
            RESULT.replace("Recorded.", "Other.") + "\n",
        ),
        ("json", json, "verbose", format!("[{RESULT}]\n")),
        (
            "json",
            json,
            "scale=3",
            RESULT.replace("usd\":1", "usd\":3") + "\n",
        ),
        (
            "verbose",
            verbose,
            "drop=assistant",
            format!("[{{\"type\":\"system\",\"subtype\":\"init\"}},{RESULT}]\n"),
        ),
    ] {
        place.write("c", derived(base, fault));
        assert_eq!(
            place.cli(&format!("replay c -- claude -p hi {flags}")).ok(),
            printed,
            "{fault}"
        );
        let shown = claude_cassette::__internal::inspect::load(place.path("c").to_str().unwrap());
        let shown =
            shown.unwrap().runs[0].text(claude_cassette::__internal::cassette::Stream::Stdout);
        assert_eq!(shown, printed, "{fault}");
    }
    let shown = place
        .write("c", derived("hello", "say=Other."))
        .cli("show c")
        .ok();
    assert!(
        shown.contains("assistant: Other.") && !shown.contains("Hello!"),
        "{shown}"
    );
}

#[test]
fn a_run_of_only_refused_calls_fails() {
    let place = Place::new();
    for (call, cause) in [
        (
            "claude -p hi --no-such-flag",
            "unknown option '--no-such-flag'",
        ),
        (
            "claude -p hi --output-format stream-json",
            "requires --verbose",
        ),
        ("claude -p", "Input must be provided"),
        ("claude -p hi --bare", "not signed in"),
        (&format!("claude -p hi --resume {ID}"), "no session"),
    ] {
        let said = place
            .cli(&format!("replay -- sh -c 'claude --version; {call}; true'"))
            .exits(125);
        let verdict = said
            .stderr
            .split_once("no call got as far as a turn")
            .unwrap()
            .1;
        assert!(verdict.contains(cause), "{verdict}");
    }
}

#[test]
fn a_refusal_that_the_test_asked_for_or_the_host_got_over_is_fine() {
    let place = Place::new();
    place
        .cli("replay -- sh -c 'claude --version; claude auth status'")
        .ok();
    place
        .cli("replay -- sh -c 'claude -p hi --no-such-flag || claude -p hi'")
        .ok();
    place
        .cli("replay cli/unknown-flag -- claude -p hi")
        .exits(1);
    place
        .cli("replay --auth signed-out -- claude -p hi")
        .exits(1);
    let recorded = cassette(&[(&["-p", "--output-format", "xml"], "")]);
    place.write("c", recorded.replace(r#""code":0"#, r#""code":1"#));
    place
        .cli("replay c -- claude -p --output-format xml")
        .exits(1);

    let recorded = r#"{"claude_cassette":1,"source":"live"}
{"run":1,"start":{"argv":["-p","hi","--settings","gone.json"]}}
{"run":1,"stderr":"As recorded\n"}
{"run":1,"exit":{"code":1}}"#;
    let refused = place
        .write("c", recorded)
        .cli("replay c -- claude -p hi --settings gone.json");
    assert_eq!(refused.exits(1).stderr, "As recorded\n");
}

#[test]
fn no_signal_skips_verification() {
    let place = Place::new();
    for signal in ["TERM", "INT", "HUP", "USR1", "ALRM"] {
        let host = format!(
            "trap \"exit 0\" {signal}; claude -p a; kill -{signal} $PPID; while :; do sleep 0.01; done"
        );
        place
            .cli(&format!("replay hello hello -- sh -c '{host}'"))
            .exits(125)
            .says("was not played");
    }
    place
        .cli("replay hello hello -- sh -c 'claude -p a; kill -KILL $$'")
        .exits(125);
    place
        .cli("replay hello -- sh -c 'claude -p a; kill -KILL $$'")
        .exits(137);
}

#[test]
fn killing_the_fake_is_no_way_round_a_reply() {
    let verify = |options: &str, last_move: &str| {
        let place = Place::new();
        place.write("c", include_str!("format-1/control.jsonl"));
        place.cli(&format!("shim fake c {options}")).ok();
        place.converse(
            &[
                "--permission-prompt-tool",
                "stdio",
                "--tools",
                "Write",
                "--disable-slash-commands",
            ],
            &[
                "prompt Write a file.",
                "await control_request/can_use_tool",
                last_move,
            ],
        );
        place.cli("verify fake")
    };
    for signal in ["signal SIGKILL", "signal SIGTERM"] {
        verify("", signal)
            .exits(125)
            .says("never sent the reply to can_use_tool Write");
        verify("--ignore replies", signal).ok();
    }
    verify("", r#"request {"subtype":"interrupt"}"#).ok();
}
