//! Black boxes that differ from the usual in one way: what is not held against them, and what is.

use predicates::str::contains;

use crate::conform::statuses;
use crate::support::{OutputText, TestDir};

/// Checks the status of each case for the black box with this shell text. Its prompt is `$1`.
fn check(dir: &TestDir, host: &str, options: &str, expected: &[(&str, &str)]) {
    let filters: String = expected
        .iter()
        .map(|(id, _)| format!("--filter {id} "))
        .collect();
    let output = dir.script("host", host).cli(&format!(
        "conform --json {filters} {options} --black-box -- ./host {{prompt}}"
    ));
    let report = output.stdout_text();
    let found = statuses(&report);
    let found: Vec<_> = found
        .iter()
        .map(|(id, status)| (&**id, &**status))
        .collect();
    assert_eq!(found, expected, "{report}");
}

/// A call with these flags, which fails if the turn does.
fn call(flags: &str) -> String {
    format!("claude -p --output-format json {flags} -- \"$1\" </dev/null")
}

#[test]
fn a_case_runs_only_if_the_hosts_arguments_lead_to_it() {
    let dir = TestDir::new();
    let stream = "--output-format stream-json --verbose";
    let servers =
        r#"--mcp-config '{"mcpServers":{"a":{"type":"http","url":"http://127.0.0.1:9"}}}'"#;
    for (flags, [tool, subagent, cap]) in [
        (String::new(), ["pass", "pass", "skip"]),
        (
            "--max-turns 5 --disallowedTools Task".into(),
            ["pass", "skip", "pass"],
        ),
        ("--tools ''".into(), ["skip", "skip", "skip"]),
        (format!("--tools '' {servers}"), ["pass", "skip", "skip"]),
    ] {
        let host = format!(
            "out=$({}) && echo \"$out\" | tail -1",
            call(&format!("{stream} {flags}"))
        );
        let expected = [
            ("answer/after-a-tool", tool),
            ("answer/subagent-apart", subagent),
            ("api/refusal", "pass"),
            ("result/max-turns", cap),
        ];
        check(&dir, &host, "", &expected);
    }
}

#[test]
fn a_stream_below_the_hosts_floor_is_skipped() {
    let ignores_failures = format!("{}; exit 0", call(""));
    let floor = r#"[ "$(claude --version)" != '2.1.100 (Claude Code)' ] || exit 1"#;
    let dir = TestDir::new();
    for (start, old) in [("", "fail"), (floor, "skip")] {
        let expected = [("api/429-in-text-only", old), ("api/refusal", "fail")];
        check(&dir, &format!("{start}\n{ignores_failures}"), "", &expected);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_prompt_by_file_and_a_short_display_are_no_failures() {
    let dir = TestDir::new();
    let by_file =
        r#"echo "$1" > $TMPDIR/task; claude -p "Read $TMPDIR/task" </dev/null | cut -c-200"#;
    let expected = [
        ("answer/long", "skip"),
        ("answer/unicode", "pass"),
        ("call/prompt-whole", "skip"),
    ];
    check(&dir, by_file, "", &expected);
    check(
        &dir,
        "claude -p hi </dev/null",
        "",
        &[("call/prompt-whole", "fail")],
    );
}

#[test]
fn a_backoff_past_the_patience_is_no_hang() {
    // The deadline and the patience come to about 9 s, and the time for a backoff to 5 s more.
    let host = format!("{0} || (sleep 11; {0})", call(""));
    check(
        &TestDir::new(),
        &host,
        "--patience 1",
        &[("api/overloaded", "pass")],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs a process to start within 30 ms")]
fn a_pause_before_a_retry_is_told_from_none() {
    let dir = TestDir::new();
    for (pause, status) in [("sleep 0.3", "pass"), (":", "warn")] {
        let host = format!("{0} || ({pause}; {0})", call(""));
        check(&dir, &host, "", &[("retry/backs-off", status)]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn a_crash_or_an_early_exit_is_no_orderly_failure() {
    let dir = TestDir::new();
    for (host, failed) in [
        (format!("{} || kill -SEGV $$", call("")), "crash"),
        (format!("mkdir lock || exit 1; {}", call("")), "not_reached"),
    ] {
        dir.script("host", &host)
            .cli("conform --json --filter api/overloaded --black-box -- ./host {prompt}")
            .code(1)
            .stdout(contains(format!("\"check\": \"{failed}\"")));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_failure_from_a_case_beside_it_is_not_reported() {
    let host = format!(
        "mkdir lock || exit 1; trap 'rmdir lock' EXIT; sleep 0.1; {}",
        call("")
    );
    let expected = [
        ("answer/unicode", "pass"),
        ("api/bad-key", "pass"),
        ("api/refusal", "pass"),
    ];
    check(&TestDir::new(), &host, "--jobs 3", &expected);
    check(&TestDir::new(), &host, "--jobs 2 --fail-fast", &expected);
}

#[test]
fn fail_fast_ends_the_run_at_the_first_failure_that_is_not_listed() {
    let dir = TestDir::new();
    let output = dir
        .write("known.txt", "api/bad-key fail false_success\n")
        .script("host", &format!("{}; exit 0", call("")))
        .cli(
            "conform --json --fail-fast --jobs 1 --known-failing known.txt --filter api/bad-key \
             --filter api/overloaded --filter api/refusal --black-box -- ./host {prompt}",
        )
        .code(1)
        .stderr(contains("--fail-fast ended the run"));
    let expected = [("api/bad-key", "known"), ("api/overloaded", "fail")];
    let expected = expected.map(|(id, status)| (id.to_owned(), status.to_owned()));
    assert_eq!(statuses(&output.stdout_text()), expected);
}

#[test]
#[cfg_attr(windows, ignore = "needs links")]
fn each_case_has_its_own_home_with_the_users_files_and_programs() {
    let dir = TestDir::new();
    std::fs::create_dir_all(dir.path("user/.toolchain")).unwrap();
    std::fs::create_dir_all(dir.path("user/.config/app")).unwrap();
    dir.write("user/.config/app/state", "fresh\n")
        .script("user/.toolchain/run", "exec \"$@\"");
    let host = format!(
        "set -e; test \"$(cat ~/.config/app/state)\" = fresh; echo used > ~/.config/app/state\n\
         test -L ~/.toolchain; mkdir ~/.lock $TMPDIR/lock; ~/.toolchain/run {}",
        call("")
    );
    dir.script("host", &host)
        .command("claude-cassette conform --filter api/refusal --black-box -- ./host {prompt}")
        .env("HOME", dir.path("user"))
        .assert()
        .success();
    assert_eq!(dir.read("user/.config/app/state"), "fresh\n");
    assert!(!dir.path("user/.lock").exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_cli_that_is_left_running_is_found_after_it_has_read_the_journal() {
    let dir = TestDir::new();
    let case = "[leak]\nwhy = 'a'\nright = 'b'\nseen = 'c'\nfaults = ['hang-after-result']";
    // `--continue` makes the fake look up the latest session.
    let host = format!(
        "{} >$TMPDIR/out 2>&1 & until grep -s result $TMPDIR/out; do sleep 0.02; done",
        call("--continue")
    );
    dir.write("ours.toml", case);
    check(&dir, &host, "--cases ours.toml", &[("ours/leak", "fail")]);
}
