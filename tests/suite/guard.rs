//! The spending guard and its scratch HOME. `cargo xtask interop spending` tries them on real releases.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use claude_cassette::testing::{Error, Fake, ProblemKind};
use serde_json::Value;

use crate::support::{OutputText, TestDir};

fn variable(command: &Command, wanted: &str) -> String {
    let (_, value) = command
        .get_envs()
        .find(|(name, _)| *name == wanted)
        .unwrap();
    value.unwrap().to_str().unwrap().to_owned()
}

#[test]
fn any_request_is_refused_and_fails_the_test() {
    for (request, named) in [
        ("POST /v1/messages?key=hidden", "(POST /v1/messages)"),
        (
            "POST /v1/messages/count_tokens",
            "(POST /v1/messages/count_tokens)",
        ),
        ("GET /v1/models", "(GET /v1/models)"),
        (
            "POST http://gateway.test/v1/messages",
            "(POST gateway.test/v1/messages)",
        ),
        ("CONNECT gateway.test:443", "(CONNECT gateway.test)"),
    ] {
        let claude = Fake::playing(["hello"]).start();
        assert!(
            claude
                .command("claude")
                .args(["-p", "hi"])
                .output()
                .unwrap()
                .status
                .success()
        );
        let url = variable(&claude.command("true"), "ANTHROPIC_BASE_URL");
        let mut socket = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        write!(
            socket,
            "{request} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n"
        )
        .unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 400"), "{response}");
        let Err(Error::Verification(problems)) = claude.verify() else {
            panic!("{request} went unnoticed")
        };
        assert!(
            problems.len() == 1
                && problems[0].kind == ProblemKind::BlockedRequest
                && problems[0].message.contains(named),
            "{problems:?}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs links")]
fn home_has_the_users_files_but_not_those_of_the_cli() {
    let dir = TestDir::new();
    dir.write("home/.gitconfig", "identity\n")
        .write("home/.cache/a", "cached\n");
    dir.write("home/.claude/.credentials.json", "login")
        .write("home/.claude.json", "login");
    dir.write("home/.claude.json.backup", "login");
    dir.script(
        "host",
        r#"claude -p hi >/dev/null; cat ~/.gitconfig ~/.cache/a
        cat ~/.claude/.credentials.json ~/.claude.json* 2>/dev/null | grep -c login
        [ "$CLAUDE_CONFIG_DIR" = ~/.claude ] && echo one folder"#,
    );
    dir.cli("replay -- ./host")
        .success()
        .stdout("identity\ncached\n0\none folder\n");
}

#[test]
fn a_cli_with_only_home_is_sent_to_the_guard() {
    let dir = TestDir::new();
    let host = "claude -p hi >/dev/null; echo $ANTHROPIC_BASE_URL; cat ~/.claude.json";
    let printed = dir
        .script("host", host)
        .cli("replay -- ./host")
        .success()
        .stdout_text();
    let (guard, config) = printed.split_once('\n').unwrap();
    let config: Value = serde_json::from_str(config).unwrap();
    for name in [
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "https_proxy",
    ] {
        assert_eq!(config["env"][name], guard, "{name}");
    }
}

#[test]
fn a_proxy_stays_for_the_host_but_not_for_the_guard() {
    let dir = TestDir::new();
    dir.script(
        "host",
        "claude -p hi >/dev/null; echo $HTTPS_PROXY $NO_PROXY $no_proxy",
    );
    let replay = dir
        .command("claude-cassette replay -- ./host")
        .env("HTTPS_PROXY", "http://proxy.test")
        .env("NO_PROXY", "a.test")
        .assert();
    replay
        .success()
        .stdout("http://proxy.test a.test,127.0.0.1 a.test,127.0.0.1\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs links")]
fn what_a_host_writes_in_home_is_kept() {
    let dir = TestDir::new();
    dir.write("home/.rc", "old")
        .write("home/notes/a", "a")
        .write("home/.claude/mine", "mine");
    dir.script(
        "host",
        "claude -p hi; cd; mkdir -p .app/deep; echo new > .app/deep/state; echo b > notes/b
        echo saved > .rc.new; mv .rc.new .rc; echo transcript > .claude/session",
    );
    // The inner harness stands for a test under a guarded module.
    dir.cli("replay -- sh -c 'claude -p hi; claude-cassette replay -- ./host'")
        .success();
    assert_eq!(
        ["home/.app/deep/state", "home/notes/b", "home/.rc"].map(|name| dir.read(name)),
        ["new\n", "b\n", "saved\n"]
    );
    assert_eq!(dir.list("home"), [".app", ".claude", ".rc", "notes"]);
    assert_eq!(dir.list("home/.claude"), ["mine"]);
}

#[test]
#[cfg(unix)]
fn a_fake_that_cannot_be_run_is_an_error() {
    let dir = TestDir::new();
    dir.write("not-a-program", "");
    let installed = claude_cassette::__internal::sys::install_program(
        &dir.path("not-a-program"),
        &dir.path("claude"),
    );
    assert!(
        installed
            .unwrap_err()
            .to_string()
            .contains("programs cannot be run in")
    );
}
