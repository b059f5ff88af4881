//! Scripts that a Rust test holds.

use std::time::{Duration, Instant};

use claude_cassette::testing::{Error, Fake, Reply, Running, Tool};
use serde_json::json;

use crate::support::TestDir;

fn ask(dir: &TestDir, claude: &Running, prompt: &str) -> String {
    let mut command = dir.process(claude.path());
    claude.cover(&mut command);
    command.args(["-p", prompt, "--allowedTools", "Write,Bash,mcp__db__find"]);
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn tools_run_or_take_their_result_and_calls_list_them() {
    let dir = TestDir::new();
    let write = Tool::new("Write", json!({"file_path": "$1", "content": "x"}));
    let find = Tool::new("mcp__db__find", json!({"id": null})).error("No row.");
    let first = Reply::new()
        .when_regex(r"Write (\S+)")
        .tool(write)
        .tool(find);
    let claude = Fake::replying(first).then("Done.").real(false).start();

    assert_eq!(ask(&dir, &claude, "Write a.txt"), "Done.\n");
    assert_eq!(dir.read("a.txt"), "x");
    let tools = claude.calls().remove(0).tools;
    assert_eq!(
        tools[0].decision,
        claude_cassette::testing::Decision::Allowed
    );
    assert_eq!(tools[1].input, json!({"id": null}));
    assert_eq!(tools[1].result.as_deref(), Some("No row."));
    assert!(tools[1].is_error);
}

/// It passes under `CLAUDE_CASSETTE_REAL` too.
#[test]
fn a_script_edits_the_working_folder() {
    let dir = TestDir::new();
    let write = Tool::new("Write", json!({"file_path": "a.txt", "content": "x"}));
    let claude = Fake::replying(write).then("Done.").start();
    assert_eq!(ask(&dir, &claude, "Write it."), "Done.\n");
    assert_eq!(dir.read("a.txt"), "x");
    assert_eq!(claude.calls()[0].turns[0].prompt, "Write it.");
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_command_gets_the_variables_of_the_script() {
    let dir = TestDir::new();
    let bash = Tool::new("Bash", json!({"command": "echo $COLOUR"}));
    let fake = Fake::replying(bash).then("Done.").with_env("COLOUR", "red");
    let claude = fake.real(false).start();
    assert_eq!(ask(&dir, &claude, "Print it."), "Done.\n");
    assert_eq!(claude.calls()[0].tools[0].result.as_deref(), Some("red"));
}

#[test]
fn a_reply_pauses_before_a_delta() {
    let dir = TestDir::new();
    let pause = Duration::from_millis(400);
    let reply = Reply::from("Done.").delta_delay(pause);
    let claude = Fake::replying(reply).real(false).start();
    let started = Instant::now();
    assert_eq!(ask(&dir, &claude, "Hi."), "Done.\n");
    assert!(started.elapsed() >= pause);
}

#[test]
fn a_mistake_names_the_number_of_its_reply() {
    for mistake in [
        Reply::new(),
        Reply::new().text("a").times(0),
        Reply::new().text("a").header("no spaces", "1"),
        Tool::new("Bash", json!("ls")).into(),
        Tool::new("Glob", json!({})).into(),
    ] {
        let fake = Fake::replying("Fine.").then(mistake).real(false);
        let error = fake.try_start().unwrap_err();
        assert!(
            matches!(&error, Error::File(file) if file.line == Some(2)),
            "{error:?}"
        );
    }
}
