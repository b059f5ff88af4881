//! `--real` and `CLAUDE_CASSETTE_REAL`. A shell script stands for the real CLI.

use predicates::str::contains;
use serde_json::json;

use crate::support::{OutputText, TestDir, json_lines};

/// A folder with a CLI that never asks the mock API, and a script that does not mind.
fn project() -> TestDir {
    let dir = TestDir::new();
    dir.script("real", "cat > /dev/null; echo started >> log");
    dir.write("s.toml", "[[reply]]\nwhen = 'x'\ntext = 'a'");
    dir.write(
        "result.toml",
        "[[reply]]\ntools = [{ name = 'Glob', result = 'a' }]",
    );
    dir
}

#[test]
fn what_the_real_cli_cannot_honour_is_refused_before_the_host_starts() {
    let dir = project();
    for (args, message) in [
        (
            "result.toml",
            "result.toml:1: the call of `Glob` has a `result`",
        ),
        ("s.toml hello", "`hello` is a cassette"),
        ("", "needs exactly one script"),
        ("s.toml --fault cut", "only the fake can honour --fault"),
        ("s.toml --say hi", "only the fake can honour --say"),
        ("s.toml --speed 2", "only the fake can honour --speed"),
        ("s.toml --as-version 2.1.163", "--release chooses"),
    ] {
        dir.cli(&format!("replay {args} --real --claude real -- touch ran"))
            .code(2)
            .stderr(contains(message));
    }
    dir.cli("record -o a.jsonl --script result.toml --claude real -- touch ran")
        .code(2)
        .stderr(contains("has a `result`"));
    assert!(!dir.path("ran").exists() && !dir.path("a.jsonl").exists());
}

#[test]
fn the_variable_takes_only_scripts_to_the_real_cli() {
    let dir = project();
    let replay = |args: &str| {
        dir.shell(&format!(
            "CLAUDE_CASSETTE_REAL=$PWD/real claude-cassette replay {args} -- claude -p hi"
        ))
    };
    replay("hello").success().stdout(contains("Hello!"));
    replay("result.toml").code(2).stderr(contains("`--fake`"));
    assert!(!dir.path("log").exists());
    replay("s.toml").success();
    assert_eq!(dir.read("log"), "started\n");

    dir.shell("CLAUDE_CASSETTE_REAL=1 claude-cassette replay s.toml -- true")
        .code(2)
        .stderr(contains("CLAUDE_CASSETTE_REAL is `1`: it takes a release"));
}

#[test]
fn an_unused_reply_and_a_host_that_calls_nothing_fail() {
    let dir = project();
    dir.write("two.toml", "\n[[reply]]\ntext = 'a'\n[[reply]]\ntext = 'b'");
    dir.cli("replay two.toml --real --claude real -- claude -p hi")
        .code(125)
        .stderr(contains("two.toml:2: this reply was never used"));
    dir.cli("replay s.toml --real --claude real -- true")
        .code(125)
        .stderr(contains("never called"));
}

#[test]
fn an_answer_that_the_mock_api_did_not_serve_fails() {
    let dir = project();
    dir.script("real", "echo 'From somewhere else.'");
    dir.cli("replay s.toml --real --claude real -- claude -p hi")
        .code(125)
        .stderr(contains("verification failed"));
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_call_is_listed_as_soon_as_it_has_ended() {
    let dir = project();
    let printed = dir.shell(
        r#"mkfifo setup
        { exec 3< setup; read -r line <&3
          claude=$(echo "$line" | sed 's/.*"path":"\([^"]*\)".*/\1/')
          echo there | "$claude" -p hi > /dev/null
          echo passed; cat <&3 > report
        } | claude-cassette fixture replay s.toml --real --claude real > setup
        cat report"#,
    );
    let report = json_lines(&printed.stdout_text()).remove(0);
    let call = &report["calls"][0];
    assert_eq!(call["argv"], json!(["-p", "hi"]));
    assert_eq!(call["turns"][0]["prompt"], "hi\nthere");
    assert!(call["ended_ms"].is_u64(), "{report}");
}
