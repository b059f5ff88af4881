//! Snapshots of all that the command renders for people. `cargo insta review` shows a change.

mod mismatches;
mod reports;

use assert_cmd::assert::Assert;
use claude_cassette::__internal::cassette::Stream;
use claude_cassette::__internal::inspect;

use crate::support::{OutputText, TestDir};

/// The command line, each stream under its name, and the exit code.
fn transcript(line: &str, ran: &Assert) -> String {
    let mut text = format!("$ {line}\n");
    for (name, printed) in [("stdout", ran.stdout_text()), ("stderr", ran.stderr_text())] {
        if !printed.is_empty() {
            text += &format!("--- {name}\n{printed}");
        }
    }
    let code = ran.get_output().status.code().unwrap();
    text + &format!("--- exit {code}\n\n")
}

/// Runs `claude-cassette` with each of these arguments in turn.
fn transcripts(dir: &TestDir, commands: &[&str]) -> String {
    let mut text = String::new();
    for args in commands {
        text += &transcript(&format!("claude-cassette {args}"), &dir.cli(args));
    }
    text
}

/// The page without its style sheet, which is `templates/page.css` as it stands.
fn without_style(page: &str) -> String {
    let style = include_str!("../../templates/page.css").trim_end();
    assert!(page.contains(style), "{page}");
    page.replace(style, "[page.css]")
}

#[test]
fn help() {
    let dir = TestDir::new();
    let overview = dir.cli("--help").success().stderr("").stdout_text();
    insta::assert_snapshot!("help", overview);

    let listed = overview.split("Commands:\n").nth(1).unwrap();
    let listed = listed.split("\n\n").next().unwrap();
    for line in listed.lines() {
        let is_continuation = line.starts_with("   ");
        let command = line.split_whitespace().next().unwrap();
        if !is_continuation && command != "help" {
            let help = dir.cli(&format!("{command} --help")).success().stderr("");
            insta::assert_snapshot!(format!("help-{command}"), help.stdout_text());
        }
    }
}

#[test]
fn list() {
    insta::assert_snapshot!(transcripts(&TestDir::new(), &["list"]));
}

#[test]
fn show() {
    let commands = [
        "show hello",
        "show sdk/permission-deny",
        "show session/resumed",
        "show cost/nan",
        "show cli/unknown-flag",
    ];
    insta::assert_snapshot!(transcripts(&TestDir::new(), &commands));
}

#[test]
fn diff() {
    let commands = [
        "diff hello text/unicode",
        "diff hello cost/string",
        "diff hello cost/string --json",
        "diff hello api/overloaded",
    ];
    insta::assert_snapshot!(transcripts(&TestDir::new(), &commands));
}

#[test]
fn decode() {
    let dir = TestDir::new();
    for name in [
        "tools/bash",
        "api/overloaded",
        "cost/nan",
        "sdk/three-turns",
    ] {
        let cassette = inspect::load(name).unwrap();
        dir.write(name, cassette.runs[0].bytes(Stream::Stdout));
    }
    dir.write("cut", &dir.read("tools/bash")[..200]);
    let commands = [
        "decode tools/bash",
        "decode tools/bash --json",
        "decode api/overloaded",
        "decode cost/nan",
        "decode sdk/three-turns",
        "decode cut",
    ];
    insta::assert_snapshot!(transcripts(&dir, &commands));
}

const REQUIREMENTS: &str = "--require=--json-schema --require nested_session_refusal=no";

#[test]
fn matrix() {
    let commands = [
        "matrix",
        &format!("matrix {REQUIREMENTS}"),
        &format!("matrix {REQUIREMENTS} --markdown"),
        &format!("matrix {REQUIREMENTS} --check-floor 2.0.0"),
    ];
    insta::assert_snapshot!(transcripts(&TestDir::new(), &commands));
}

#[test]
fn matrix_as_json() {
    let printed = TestDir::new().cli(&format!("matrix {REQUIREMENTS} --json"));
    let printed = printed.success().stderr("").stdout_text();
    let coverage: serde_json::Value = serde_json::from_str(&printed).unwrap();
    insta::assert_snapshot!(format!("{coverage:#}"));
}

#[test]
fn matrix_as_html() {
    let printed = TestDir::new().cli(&format!("matrix {REQUIREMENTS} --html"));
    let page = without_style(&printed.success().stderr("").stdout_text());

    // A row has a cell for each release. A stretch of cells of one colour is shown by its ends.
    let page = page.replace("><td class", ">\n<td class");
    let lines: Vec<&str> = page.lines().collect();
    let colour = |line: &str| {
        let class = line.strip_prefix("<td class=\"")?;
        class.split([' ', '"']).next().map(String::from)
    };
    let mut shown = Vec::new();
    for stretch in lines.chunk_by(|a, b| colour(a).is_some() && colour(a) == colour(b)) {
        match stretch {
            [first, between @ .., last] if !between.is_empty() => {
                shown.push(format!("{first}\n[{} more]\n{last}", between.len()));
            }
            _ => shown.push(stretch.join("\n")),
        }
    }
    insta::assert_snapshot!(shown.join("\n"));
}
