//! `--worktree`.

use predicates::str::contains;
use serde_json::json;

use crate::support::{OutputText, SESSION_ID, STREAM_JSON, TestDir, json_lines};

const SCRIPT: &str = r#"
[[reply]]
tools = [{ name = "Bash", input = { command = "git branch --show-current > branch.txt" } }]
[[reply]]
text = "Done."
"#;

/// A folder with the script, and a repository in each of these folders.
fn with_repositories(names: &[&str]) -> TestDir {
    let dir = TestDir::new();
    dir.write("s.toml", SCRIPT);
    for name in names {
        let commit = "-c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First";
        dir.shell(&format!("git init -q {name} && git -C {name} {commit}"))
            .success();
    }
    dir
}

#[test]
#[cfg_attr(windows, ignore = "needs git")]
fn a_script_runs_in_the_new_worktree_and_a_resume_goes_back_there() {
    let dir = with_repositories(&["repo"]);
    dir.cli("shim fake s.toml").success();
    let call = |args: &str| {
        dir.shell(&format!(
            "cd repo; ../fake/claude -p go --allowedTools Bash {args}"
        ))
    };
    call(&format!("--worktree a/b --session-id {SESSION_ID}")).success();
    assert_eq!(
        dir.read("repo/.claude/worktrees/a+b/branch.txt"),
        "worktree-a+b\n"
    );

    let resumed = call(&format!("--resume {SESSION_ID} {STREAM_JSON}")).stdout_text();
    assert_eq!(
        json_lines(&resumed)[0]["cwd"],
        json!(dir.path("repo/.claude/worktrees/a+b"))
    );
    call("--worktree ../x")
        .code(1)
        .stderr(contains("Invalid worktree name"));
}

#[test]
#[cfg_attr(windows, ignore = "needs git")]
fn a_builtin_only_names_the_worktree() {
    let dir = with_repositories(&["repo"]);
    let host = format!("cd repo; claude -p go {STREAM_JSON} --worktree x");
    let printed = dir
        .cli(&format!("replay hello -- sh -c '{host}'"))
        .success()
        .stdout_text();
    assert_eq!(
        json_lines(&printed)[0]["cwd"],
        json!(dir.path("repo/.claude/worktrees/x"))
    );
    assert_eq!(dir.list("repo"), [".git"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs git")]
fn a_recording_makes_its_worktree_and_its_changes_under_effects() {
    let dir = with_repositories(&["first", "second"]);
    dir.cli("shim fake s.toml").success();
    let host = |repo: &str| {
        format!("sh -c 'cd {repo}; claude -p go {STREAM_JSON} --allowedTools Bash --worktree'")
    };
    dir.cli(&format!(
        "record --effects -o c.jsonl --claude fake/claude -- {}",
        host("first")
    ))
    .success();
    dir.cli(&format!("replay --effects c.jsonl -- {}", host("second")))
        .success();

    let names = dir.list("second/.claude/worktrees");
    assert_eq!(names, dir.list("first/.claude/worktrees"));
    let branch = dir.read(&format!("second/.claude/worktrees/{}/branch.txt", names[0]));
    assert_eq!(branch, format!("worktree-{}\n", names[0]));
}
