//! When a new recording or shim may take the place of an old one.

use std::process::Stdio;

use claude_cassette::__internal::sys::CLI_FILE_NAME;
use predicates::str::contains;

use crate::support::{OutputText, PROGRAM, STREAM_JSON, TestDir, at_once, wait_until};

const ANSWER: &str =
    r#"{"type":"result","subtype":"success","is_error":false,"result":"Yes.","num_turns":1}"#;
const FAILURE: &str = concat!(
    r#"{"type":"result","subtype":"success","is_error":true,"#,
    r#""api_error_status":529,"result":"API Error"}"#
);

/// The CLI runs the shell code in the variable that its prompt names.
fn with_cli() -> TestDir {
    let dir = TestDir::new();
    dir.script("real", r#"[ "$1" = --version ] || eval "$(printenv "$2")""#);
    dir
}

/// Records one call for each of `outputs`, and returns the exit code. The host always succeeds.
fn record(dir: &TestDir, format: &str, outputs: &[(&str, &str)]) -> i32 {
    let calls: String = outputs
        .iter()
        .map(|(name, _)| format!("claude -p {name} {format};"))
        .collect();
    let mut command = dir.command("claude-cassette");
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
    let dir = with_cli();
    assert_eq!(record(&dir, format, old), 0);
    let cassette = dir.read("c");
    assert_eq!(record(&dir, format, new), 125);
    assert_eq!(dir.read("c"), cassette);
    assert!(dir.path("c.1.partial").exists());
}

#[track_caller]
fn assert_replaced(format: &str, old: &[(&str, &str)], new: &[(&str, &str)]) {
    let dir = with_cli();
    assert_eq!(
        [record(&dir, format, old), record(&dir, format, new)],
        [0, 0]
    );
    assert_eq!(dir.read("c").matches("\"start\"").count(), new.len());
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
        (STREAM_JSON, as_line.clone()),
        (
            STREAM_JSON,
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
    assert_kept(STREAM_JSON, &[("A", &good)], &[("A", &bad)]);
    assert_replaced(STREAM_JSON, &[("A", &bad)], &[("A", &good)]);
}

#[test]
fn a_file_that_is_no_cassette_is_refused_before_the_command_runs() {
    for content in [
        "[[reply]]\ntext = 'a'\n",
        "print('host')\n",
        "{\"name\":\"package\"}\n",
    ] {
        let dir = with_cli();
        let refused = dir
            .write("c", content)
            .cli("record -o c --claude real -- touch ran")
            .code(2);
        refused.stderr(contains("c is no cassette"));
        assert!(dir.read("c") == content && !dir.path("ran").exists());
    }
    let dir = with_cli();
    assert_eq!(record(dir.write("c", ""), "", &[("A", "echo Yes.")]), 0);
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn two_recordings_of_one_file_do_not_overwrite_each_other() {
    for is_new in [true, false] {
        let dir = with_cli();
        if !is_new {
            record(&dir, "", &[("OLD", "echo Old.")]);
        }
        let mut slow = dir.process(PROGRAM);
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
        wait_until(|| dir.path("started").exists());
        let quick = record(&dir, "", &[("QUICK", "echo Quick.")]);
        dir.write("go", "");
        let codes = [slow.wait().unwrap().code().unwrap(), quick];
        let (expected, kept) = if is_new {
            ([0, 125], "Slow.")
        } else {
            ([125, 0], "Quick.")
        };
        assert_eq!(codes, expected);
        assert!(dir.read("c").contains(kept));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn no_run_is_dropped_at_the_limit_of_open_files() {
    let dir = with_cli();
    dir.script("host", &at_once(1..=40, "claude -p A"));
    dir.shell(
        "ulimit -n 32; A='sleep 1; echo Yes.' claude-cassette record -o c --claude real -- ./host",
    )
    .success();
    dir.cli("check c").success().stdout("c: ok, 40 runs\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs modes")]
fn a_call_that_left_no_run_fails_the_recording() {
    let dir = with_cli();
    dir.script(
        "host",
        "claude -p A; chmod -x real; claude -p A 2>/dev/null; true",
    );
    dir.command("claude-cassette record -o c --claude real -- ./host")
        .env("A", "echo Yes.")
        .assert()
        .code(125)
        .stderr(contains("a call was not recorded: cannot start"));
    assert!(!dir.path("c").exists() && dir.read("c.1.partial").contains("Yes."));
}

#[test]
fn concurrent_shims_leave_a_working_one() {
    let dir = TestDir::new();
    std::thread::scope(|scope| {
        for answer in 1..=12 {
            let dir = &dir;
            scope.spawn(move || dir.cli(&format!("shim fake --say {answer}")).success());
        }
    });
    assert!(
        dir.run("fake/claude -p hi")
            .success()
            .stdout_text()
            .trim()
            .parse::<u8>()
            .is_ok()
    );
    assert_eq!(dir.list("fake"), [".claude-cassette", CLI_FILE_NAME]);
}

#[test]
fn a_shim_that_is_killed_at_any_moment_leaves_a_working_one() {
    let dir = TestDir::with_shim("--say Old.");
    for step in 0..60 {
        let mut shim = dir.process(PROGRAM);
        let mut shim = shim
            .args(["shim", "fake", "--say", "New."])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_micros(step * 400));
        shim.kill().and_then(|()| shim.wait()).unwrap();
        let answer = dir.run("fake/claude -p hi").success().stdout_text();
        assert!(answer == "Old.\n" || answer == "New.\n", "{answer}");
    }
    dir.cli("shim fake").success();
}
