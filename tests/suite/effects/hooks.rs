//! The project's hooks run in a replay with effects, and what they change is changed once.

use predicates::str::contains;
use serde_json::json;

use super::files::{RESULT, tool};
use super::{REPOSITORY, Twins};
use crate::support::STREAM_JSON;

/// A setup that gives the project these hooks.
fn with_hooks(hooks: &[(&str, &str)]) -> String {
    let mut settings = json!({});
    for (event, command) in hooks {
        settings["hooks"][event] = json!([{"hooks": [{"type": "command", "command": command}]}]);
    }
    format!("mkdir .claude; printf %s '{settings}' > .claude/settings.json")
}

fn write_a() -> String {
    tool("1", "Write", json!({"file_path": "a", "content": "text\n"}))
}

#[test]
fn hooks_run_and_their_changes_are_made_once() {
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "Stop",
        "SessionEnd",
    ];
    // Each leaves a line in the folder, with its own process id, and one outside it.
    let commands =
        events.map(|event| format!("echo {event} $$ >> log; echo {event} $(cat a b) >> $PWD.seen"));
    let hooks: Vec<_> = events
        .into_iter()
        .zip(commands.iter().map(|it| &**it))
        .collect();
    let run = |index: usize| format!("({}) 2> /dev/null\n", commands[index]);
    let work = [
        &run(0),
        &run(1),
        &run(2),
        "echo text > a\n",
        &run(3),
        "echo b > b\n",
        &run(4),
    ]
    .concat();

    let streaming = format!("{work}{}{RESULT}; sleep 0.1\n{}", write_a(), run(5));
    let twins = Twins::with_cli(&with_hooks(&hooks), &streaming)
        .with_host(&format!("claude -p work {STREAM_JSON}"));
    twins.round_trip();
    assert_eq!(twins.dir.read("two.seen"), twins.dir.read("one.seen"));

    let text = format!("{work}echo Done.; sleep 0.1\n{}", run(5));
    Twins::with_cli(&with_hooks(&hooks), &text).round_trip();
}

#[test]
fn a_hook_that_commits_leaves_one_commit() {
    let commit = "echo note >> a; git add -A; git commit -qm auto";
    for event in ["PostToolUse", "Stop"] {
        let setup = format!("{}\n{REPOSITORY}", with_hooks(&[(event, commit)]));
        let cli = format!("echo text > a; {commit}\n{}{RESULT}", write_a());
        Twins::with_cli(&setup, &cli)
            .with_host(&format!("claude -p work {STREAM_JSON}"))
            .round_trip();
    }
}

#[test]
fn a_hook_that_now_denies_fails_the_test_before_the_file_is_written() {
    let twins = Twins::with_cli("", &format!("echo text > a\n{}{RESULT}", write_a()))
        .with_host(&format!("claude -p work {STREAM_JSON}"));
    twins.record().success();
    twins.sh("two", &with_hooks(&[("PreToolUse", "exit 2")]));
    twins
        .replay()
        .code(125)
        .stderr(contains("the decision on Write"));
    assert!(!twins.dir.path("two/a").exists());
    twins
        .run_in("two", "replay c --effects --ignore hooks")
        .success();
}

#[test]
fn a_hook_that_a_cassette_wrote_does_not_run() {
    let mark = "touch $PWD.ran";
    let own_script = format!(
        "{}; echo true > .claude/stop.sh",
        with_hooks(&[("Stop", "sh \"$CLAUDE_PROJECT_DIR\"/.claude/stop.sh")])
    );
    for (setup, agent) in [
        ("", with_hooks(&[("Stop", mark)])),
        (
            "",
            format!(
                "{}; mv .claude x; ln -s x .claude",
                with_hooks(&[("Stop", mark)])
            ),
        ),
        (&own_script, format!("echo '{mark}' > .claude/stop.sh")),
    ] {
        let twins = Twins::new(setup, &format!("[ $2 = again ] || {{ {agent}; }}"))
            .with_host("claude -p work; claude -p again");
        twins.round_trip();
        twins.replay().success();
        assert!(!twins.dir.path("two.ran").exists(), "{agent}");
    }
}
