//! The help and the grammar of the subcommands, and those that describe the installation.

use predicates::prelude::*;
use predicates::str::{contains, starts_with};

use crate::support::TestDir;

#[test]
fn every_subcommand_has_a_help_with_its_flags() {
    let dir = TestDir::with_shim("");
    for (call, usage, listed) in [
        ("mcp --help", "mcp [options]", "  add-json [options]"),
        ("mcp add x -h", "mcp add [options] <name>", "--transport <"),
        ("mcp help remove", "mcp remove", "-s, --scope <scope>"),
        ("auth login --help", "auth login", "--console"),
        ("plugins i --help", "plugin install|i", "--scope"),
        ("upgrade --help", "update|upgrade", "-h, --help"),
    ] {
        dir.run(&format!("fake/claude {call}"))
            .success()
            .stdout(starts_with(format!("Usage: claude {usage}")).and(contains(listed)));
    }
    dir.cli("verify fake").success();
}

#[test]
fn a_wrong_call_is_refused_in_the_words_of_the_cli() {
    let dir = TestDir::with_shim("");
    for (call, error) in [
        ("mcp", "Usage: claude mcp"),
        ("mcp lst", "unknown command 'lst'\n(Did you mean list?)"),
        ("auth status --txt", "(Did you mean --text?)"),
        ("auth login --email", "'--email <email>' argument missing"),
        ("agents", "requires an interactive terminal"),
    ] {
        dir.run(&format!("fake/claude {call}"))
            .code(1)
            .stdout("")
            .stderr(contains(error));
    }
}

#[test]
fn the_installation_is_described() {
    let dir = TestDir::with_shim("--as-version 2.1.239");
    for (call, printed) in [
        ("doctor", "Running: native (2.1.239)"),
        ("agents --json", "[]"),
        ("plugin list --json", r#""id": "cc-plugin-privacy@builtin""#),
        ("auth login --console", "Login successful."),
        ("auth status --text", "API key: /login managed key"),
    ] {
        dir.run(&format!("fake/claude {call}"))
            .success()
            .stdout(contains(printed));
    }
}

#[test]
fn config_is_no_command_and_runs_no_turn() {
    TestDir::new()
        .cli("replay hello -- sh -c 'claude config list && claude -p config'")
        .success()
        .stdout("Hello! How can I help you today?\n")
        .stderr(starts_with("\"config\" isn't a Claude Code command"));
}

#[test]
fn a_recording_comes_first_and_what_the_fake_cannot_know_needs_one() {
    let dir = TestDir::new();
    dir.script(
        "real",
        r#"[ "$1" = --version ] && echo '2.1.358 (Claude Code)' || echo recorded "$@""#,
    );
    let host = "sh -c 'claude doctor; claude mcp --help; claude mcp list; claude config list; claude update'";
    let printed = "recorded doctor\nrecorded mcp --help\nrecorded mcp list\nrecorded config list\nrecorded update\n";
    dir.cli(&format!("record -o c --claude real -- {host}"))
        .stdout(printed);
    dir.cli(&format!("replay c -- {host}"))
        .success()
        .stdout(printed);
    dir.cli("replay -- claude update")
        .code(125)
        .stderr(contains("no recording holds `claude update`"));
}
