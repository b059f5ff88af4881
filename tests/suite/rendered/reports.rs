//! The conformance report in each format, from results that have every status and hostile text.

use claude_cassette::__internal::conform::report::{Report, terminal};

use super::without_style;
use crate::support::{OutputText, TestDir};

const OURS: &str = include_str!("ours.json");
const THEIRS: &str = r#"{"host": "theirs", "cases": [
    {"id": "answer/plain", "status": "fail", "reason": "no answer"},
    {"id": "api/overloaded", "status": "pass"}
]}"#;

fn rendered(inputs: &str, output: &str) -> String {
    let dir = TestDir::new();
    dir.write("ours.json", OURS).write("theirs.json", THEIRS);
    dir.cli(&format!("report {inputs} -o {output}")).success();
    dir.read(output)
}

#[test]
fn json() {
    insta::assert_snapshot!(rendered("ours.json", "out.json"));
}

#[test]
fn junit() {
    insta::assert_snapshot!(rendered("ours.json theirs.json", "out.xml"));
}

#[test]
fn markdown_of_one_host() {
    insta::assert_snapshot!(rendered("ours.json", "out.md"));
}

#[test]
fn markdown_of_two_hosts() {
    insta::assert_snapshot!(rendered("ours.json theirs.json", "out.md"));
}

#[test]
fn html() {
    let page = rendered("ours.json theirs.json", "out.html");
    insta::assert_snapshot!(without_style(&page));
}

#[test]
fn on_a_terminal() {
    let report: Report = serde_json::from_str(OURS).unwrap();
    insta::assert_snapshot!(terminal::render(&report, false));
}

#[test]
fn on_a_terminal_with_colour() {
    let report: Report = serde_json::from_str(OURS).unwrap();
    insta::assert_snapshot!(terminal::render(&report, true).replace('\x1b', "␛"));
}

#[test]
fn a_report_of_the_first_release_still_opens() {
    let dir = TestDir::new();
    dir.write("old.json", include_str!("first-release.json"));
    dir.cli("report old.json -o new.json -o new.html -o new.xml -o new.md")
        .success()
        .stdout("./host <a&b>: 1 passed, 1 failed, 1 skipped, 1 warned, 1 known to fail, 1 could not run\n");
    insta::assert_snapshot!(dir.read("new.md"));
}

/// The report of a black box whose shell command is `host`.
fn report_on(options: &str, host: &str) -> String {
    let dir = TestDir::new();
    dir.script("host", host);
    let ran = dir.cli(&format!("conform --black-box {options} -- ./host"));
    ran.code(1).stdout_text()
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_trace_has_a_long_prompt_once_and_no_unrelated_stack_trace() {
    let host = r#"printf 'Error: no telemetry\n    at send (a.js:1:1)\n' >$TMPDIR/noise
        trap 'cat $TMPDIR/noise >&2' EXIT
        claude --version >/dev/null
        seq 50 | sed 's/^/rule /' | claude -p --output-format stream-json --verbose >$TMPDIR/out
        if grep -q api_retry $TMPDIR/out; then echo 'the CLI is retrying' >&2; exit 1; fi
        cat $TMPDIR/out"#;
    let report = report_on("--filter api/cli-retried", host);
    assert!(
        report.contains("observed: a failure: \"the CLI is retrying\"\n"),
        "{report}"
    );
    assert_eq!(report.matches("rule 2\\n").count(), 1, "{report}");
    for absent in ["telemetry", "--version", ">> rule"] {
        assert!(!report.contains(absent), "{absent}: {report}");
    }
}

#[test]
fn the_count_for_a_feature_is_what_claiming_it_adds() {
    let skipped = |features: &str| {
        let filters = "--filter 'usage/c*' --filter 'limit/re*'";
        let line =
            format!("conform --json {filters} --features={features} -- claude-cassette adapter");
        let report = TestDir::new().cli(&line).success().stdout_text();
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let cases = report["cases"].as_array().unwrap().iter();
        let count = cases.filter(|case| case["status"] == "skip").count();
        (count as u64, report["unclaimed"].clone())
    };
    let (before, unclaimed) = skipped("");
    let unclaimed = unclaimed.as_array().unwrap();
    assert!(unclaimed.len() >= 3, "{unclaimed:?}");
    for one in unclaimed {
        let (after, _) = skipped(one["feature"].as_str().unwrap());
        assert_eq!(one["cases"], before - after, "{one}");
    }
}
