//! `conform --as-version all`.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::support::{OutputText, SESSION_ID, STREAM_JSON, TestDir};

/// The `from`, `to`, `support` and `failing` of each range in a JSON report.
fn ranges(report: &str) -> Vec<Value> {
    let report: Value = serde_json::from_str(report).unwrap();
    let ranges = report["releases"].as_array().unwrap().iter();
    ranges
        .map(|range| {
            json!([
                range["from"],
                range["to"],
                range["support"],
                range["failing"]
            ])
        })
        .collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_floor_and_a_window_of_failures_are_found_to_the_release() {
    // The floor is inside a profile. The host looks for a lost session only on stderr, and for the
    // turn cap only in `is_error`.
    let host = format!(
        r#"version=$(claude --version | cut -d' ' -f1)
        oldest=$(printf '2.0.70\n%s\n' $version | sort -t. -n -k2,2 -k3,3 | head -n 1)
        [ $oldest = 2.0.70 ] || {{ echo 'upgrade, please' >&2; exit 1; }}
        call='claude -p hi --max-turns 5 {STREAM_JSON}'
        $call --resume {SESSION_ID} 2>&1 >/dev/null | grep -q 'No conversation found' || exit 1
        $call | grep '"type":"result"' | grep '"is_error":false'"#
    );
    let dir = TestDir::new();
    dir.script("host", &host);
    let options = "--filter result/max-turns --filter answer/unicode --as-version all --json";
    let ran = dir.cli(&format!("conform --black-box {options} -- ./host"));
    let report = ran.code(1).stdout_text();
    assert_eq!(
        ranges(&report),
        [
            json!(["2.0.0", "2.0.69", "refused_by_host", null]),
            json!(["2.0.70", "2.1.7", "fails", ["result/max-turns"]]),
            json!(["2.1.8", "2.1.100", "fails", null]),
            json!(["2.1.101", "2.1.358", "works", null]),
        ]
    );
    assert!(
        report.contains("\"id\": \"result/max-turns@2.1.7\""),
        "{report}"
    );
    assert!(report.contains("upgrade, please"), "{report}");
}

#[test]
fn a_release_that_lacks_a_flag_is_no_failure_of_the_host() {
    let dir = TestDir::new();
    dir.script(
        "host",
        "exec claude -p hi --no-session-persistence </dev/null",
    );
    dir.cli("conform --black-box --filter answer/unicode --as-version all -- ./host")
        .success()
        .stdout(contains(
            "  2.0.0 to 2.0.62    it refuses the host's call: error: unknown option '--no-session-persistence'\n  \
             2.0.64 to 2.1.358  works\n",
        ));
}

#[test]
fn all_goes_with_no_other_version() {
    TestDir::new()
        .cli("conform --as-version all,2.1.100")
        .code(2)
        .stderr(contains("not both"));
}
