//! When a new recording or shim may take the place of an old one.

use std::process::Stdio;

use crate::support::{PROGRAM, Place, STREAM, eventually};

const ANSWER: &str =
    r#"{"type":"result","subtype":"success","is_error":false,"result":"Yes.","num_turns":1}"#;
const FAILURE: &str = r#"{"type":"result","subtype":"success","is_error":true,"api_error_status":529,"result":"API Error"}"#;

/// The CLI runs the shell code in the variable that its prompt names.
fn place() -> Place {
    let place = Place::new();
    place.script("real", r#"[ "$1" = --version ] || eval "$(printenv "$2")""#);
    place
}

/// Records one call for each of `outputs`, and returns the exit code. The host always succeeds.
fn record(place: &Place, format: &str, outputs: &[(&str, &str)]) -> i32 {
    let calls: String = outputs
        .iter()
        .map(|(name, _)| format!("claude -p {name} {format};"))
        .collect();
    let mut command = place.command(PROGRAM);
    command.envs(outputs.iter().copied());
    command.args([
        "record",
        "-o",
        "c",
        "--claude",
        "real",
        "--",
        "sh",
        "-c",
        &(calls + "true"),
    ]);
    command.output().unwrap().status.code().unwrap()
}

#[track_caller]
fn assert_kept(format: &str, old: &[(&str, &str)], new: &[(&str, &str)]) {
    let place = place();
    assert_eq!(record(&place, format, old), 0);
    let cassette = place.read("c");
    assert_eq!(record(&place, format, new), 125);
    assert_eq!(place.read("c"), cassette);
    assert!(place.path("c.1.partial").exists());
}

#[track_caller]
fn assert_replaced(format: &str, old: &[(&str, &str)], new: &[(&str, &str)]) {
    let place = place();
    assert_eq!(
        [record(&place, format, old), record(&place, format, new)],
        [0, 0]
    );
    assert_eq!(place.read("c").matches("\"start\"").count(), new.len());
}

#[test]
fn a_failure_replaces_no_answer_in_any_format() {
    let as_line = [ANSWER, FAILURE].map(|result| format!("echo '{result}'"));
    let as_array = [ANSWER, FAILURE].map(|result| format!("echo '[{result}]'"));
    for (format, [good, bad]) in [
        (
            "",
            ["echo Yes.".into(), "echo 'Not logged in'; exit 1".into()],
        ),
        (
            "",
            ["echo '{\"a\":1}'".into(), "printf 'Execution error'".into()],
        ),
        ("--output-format json", as_line.clone()),
        ("--output-format json --verbose", as_array),
        (STREAM, as_line.clone()),
        (
            STREAM,
            [
                as_line[0].clone(),
                "echo 'error: unknown option' >&2; exit 1".into(),
            ],
        ),
    ] {
        let (good, bad) = (good.as_str(), bad.as_str());
        assert_kept(format, &[("A", good)], &[("A", bad)]);
        assert_kept(format, &[("A", good)], &[("CHANGED", bad)]);
        assert_kept(
            format,
            &[("A", good), ("B", good)],
            &[("A", good), ("B", bad), ("C", good)],
        );
        assert_replaced(format, &[("A", bad)], &[("A", good)]);
        assert_replaced(format, &[("A", good), ("B", good)], &[("A", good)]);
        assert_replaced(
            format,
            &[("A", bad), ("B", good), ("C", good)],
            &[("A", bad), ("B", good)],
        );
    }
}

#[test]
fn a_failure_replaces_no_result_of_a_tool() {
    let [good, bad] = [false, true].map(|is_error| {
        let block = format!(r#"{{"type":"tool_result","tool_use_id":"t","is_error":{is_error}}}"#);
        format!(r#"echo '{{"type":"user","message":{{"content":[{block}]}}}}'; echo '{ANSWER}'"#)
    });
    assert_kept(STREAM, &[("A", &good)], &[("A", &bad)]);
    assert_replaced(STREAM, &[("A", &bad)], &[("A", &good)]);
}

#[test]
fn a_file_that_is_no_cassette_is_refused_before_the_command_runs() {
    for content in [
        "[[reply]]\ntext = 'a'\n",
        "print('host')\n",
        "{\"name\":\"package\"}\n",
    ] {
        let place = place();
        let refused = place
            .write("c", content)
            .cli("record -o c --claude real -- touch ran")
            .exits(2);
        assert!(
            refused.stderr.contains("c is no cassette"),
            "{}",
            refused.stderr
        );
        assert!(place.read("c") == content && !place.path("ran").exists());
    }
    let place = place();
    assert_eq!(record(place.write("c", ""), "", &[("A", "echo Yes.")]), 0);
}

#[test]
fn two_recordings_of_one_file_do_not_overwrite_each_other() {
    for is_new in [true, false] {
        let place = place();
        if !is_new {
            record(&place, "", &[("OLD", "echo Old.")]);
        }
        let mut slow = place.command(PROGRAM);
        slow.env(
            "SLOW",
            "touch started; until [ -e go ]; do sleep 0.01; done; echo Slow.",
        );
        slow.args([
            "record", "-o", "c", "--claude", "real", "--", "claude", "-p", "SLOW",
        ]);
        let mut slow = slow
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| place.path("started").exists());
        let quick = record(&place, "", &[("QUICK", "echo Quick.")]);
        place.write("go", "");
        let codes = [slow.wait().unwrap().code().unwrap(), quick];
        let (expected, kept) = if is_new {
            ([0, 125], "Slow.")
        } else {
            ([125, 0], "Quick.")
        };
        assert_eq!(codes, expected);
        assert!(place.read("c").contains(kept));
    }
}

#[test]
fn no_run_is_dropped_at_the_limit_of_open_files() {
    let place = place();
    place.script("host", "for i in $(seq 40); do claude -p A & done; wait");
    place.sh("ulimit -n 32; A='sleep 1; echo Yes.' claude-cassette record -o c --claude real -- ./host").ok();
    assert_eq!(place.cli("check c").ok(), "c: ok, 40 runs\n");
}

#[test]
fn a_call_that_left_no_run_fails_the_recording() {
    let place = place();
    place.script(
        "host",
        "claude -p A; chmod -x real; claude -p A 2>/dev/null; true",
    );
    let failed = place
        .sh("A='echo Yes.' claude-cassette record -o c --claude real -- ./host")
        .exits(125);
    assert!(
        failed
            .stderr
            .contains("a call was not recorded: cannot start"),
        "{}",
        failed.stderr
    );
    assert!(!place.path("c").exists() && place.read("c.1.partial").contains("Yes."));
}

#[test]
fn concurrent_shims_leave_a_working_one() {
    let place = Place::new();
    place.sh("for i in $(seq 12); do { claude-cassette shim fake --say $i || touch failed; } & done; wait").ok();
    assert!(!place.path("failed").exists());
    assert!(
        place
            .sh("fake/claude -p hi")
            .ok()
            .trim()
            .parse::<u8>()
            .is_ok()
    );
    assert_eq!(place.sh("ls -A fake").ok(), ".claude-cassette\nclaude\n");
}

#[test]
fn a_shim_that_is_killed_at_any_moment_leaves_a_working_one() {
    let place = Place::with_shim("--say Old.");
    for step in 0..60 {
        let mut shim = place.command(PROGRAM);
        let mut shim = shim
            .args(["shim", "fake", "--say", "New."])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_micros(step * 400));
        shim.kill().and_then(|()| shim.wait()).unwrap();
        let answer = place.sh("fake/claude -p hi").ok();
        assert!(answer == "Old.\n" || answer == "New.\n", "{answer}");
    }
    place.cli("shim fake").ok();
}
