//! The conformance report in each format, from results that have every status and hostile text.

use claude_cassette::__internal::conform::report::{Report, terminal};

use super::without_style;
use crate::support::TestDir;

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
