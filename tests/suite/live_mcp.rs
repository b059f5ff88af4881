//! `--live-mcp` treats a server as the real CLI does, and must have something to do.

use predicates::str::contains;

use crate::support::{OutputText, STREAM_JSON, TestDir, json_lines, of_type};

const RECORDING: &str = include_str!("live_mcp/recording.jsonl");

fn with_server() -> TestDir {
    let dir = TestDir::new();
    crate::mcp_server::install(&dir);
    dir.write("c", RECORDING).write("a b/file", "");
    dir
}

fn config(name: &str) -> String {
    format!(r#"--mcp-config '{{"mcpServers":{{"{name}":{{"command":"./server"}}}}}}'"#)
}

/// The expected values were measured on 2.1.358.
#[test]
fn a_server_gets_its_own_tool_name_the_roots_and_the_variables() {
    let dir = with_server();
    let call = format!("claude -p hi {STREAM_JSON} --add-dir 'a b' {}", config("s"));
    let events = json_lines(
        &dir.cli(&format!("replay c --live-mcp -- {call}"))
            .success()
            .stdout_text(),
    );
    assert_eq!(events[0]["tools"][0], "mcp__s__files_list");
    assert_eq!(
        of_type(&events, "user")[0]["message"]["content"][0]["content"][0]["text"],
        "listed"
    );

    let log = json_lines(&dir.read("log"));
    assert_eq!(
        log[0]["params"]["capabilities"]["roots"]["listChanged"],
        true
    );
    assert_eq!(log[0]["params"]["clientInfo"]["name"], "claude-code");
    assert_eq!(log.last().unwrap()["params"]["name"], "files.list");

    let cwd = dir.root().display().to_string();
    let roots = &json_lines(&dir.read("roots"))[0]["result"]["roots"];
    let uri = format!("file:///{}", cwd.replace('\\', "/").trim_start_matches('/'));
    assert_eq!(roots[0]["uri"], uri);
    assert_eq!(roots[1]["uri"], format!("{uri}/a%20b"));

    let variables = dir.read("variables");
    for wanted in [
        "CLAUDECODE=1".to_owned(),
        format!("CLAUDE_PROJECT_DIR={cwd}"),
        format!(
            "CLAUDE_CODE_SESSION_ID={}",
            events[0]["session_id"].as_str().unwrap()
        ),
    ] {
        assert!(
            variables.lines().any(|line| line == wanted),
            "no {wanted} in {variables}"
        );
    }
    assert!(!variables.contains("CLAUDE_CODE_OAUTH_TOKEN"));
}

#[test]
fn live_mcp_with_no_effect_fails() {
    let dir = with_server();
    let replay = |cassette: &str, flags: &str| {
        dir.cli(&format!(
            "replay {cassette} --live-mcp -- claude -p hi {flags}"
        ))
    };
    replay("hello", STREAM_JSON)
        .code(125)
        .stderr(contains("--live-mcp did nothing"));
    replay("hello", &config("s"))
        .code(125)
        .stderr(contains("--live-mcp did nothing"));
    replay("c", &format!("{STREAM_JSON} {}", config("other")))
        .code(125)
        .stderr(contains("calls mcp__s__files_list"));
    replay("hello", &format!("{STREAM_JSON} {}", config("s")))
        .success()
        .stdout(contains("mcp__s__files_list"));
}
