//! Each kind of login, as `auth status`, `initialize` and `init` describe it.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::support::{OutputText, TestDir, events, of_type};

/// What 2.1.358 says: the login, its `authMethod`, `apiKeySource` and `tokenSource`, and how `--text` starts.
#[rustfmt::skip]
const LOGINS: [(&str, &str, &str, &str, &str); 12] = [
    ("subscription", "claude.ai", "", "", "Login method: Claude Max account\nOrganization"),
    ("api-key", "api_key", "ANTHROPIC_API_KEY", "none", "API key: ANTHROPIC_API_KEY\n"),
    ("signed-out", "none", "", "none", "Not logged in."),
    ("oauth-token", "oauth_token", "", "CLAUDE_CODE_OAUTH_TOKEN", "Auth token: CLAUDE_CODE_OAUTH_TOKEN\n"),
    ("auth-token", "oauth_token", "", "ANTHROPIC_AUTH_TOKEN", "Auth token: ANTHROPIC_AUTH_TOKEN\n"),
    ("api-key-helper", "api_key_helper", "apiKeyHelper", "apiKeyHelper", "Auth token: apiKeyHelper\n"),
    ("console", "api_key", "/login managed key", "none", "API key: /login managed key\nOrganization"),
    ("subscription-and-console", "claude.ai", "/login managed key", "", "Login method: Claude Max account\nAPI key"),
    ("subscription-and-key", "api_key", "ANTHROPIC_API_KEY", "claude.ai", "Auth token: claude.ai · not in use\n"),
    ("bedrock", "third_party", "", "", "API provider: Amazon Bedrock\n"),
    ("vertex", "third_party", "", "", "API provider: Google Vertex AI\n"),
    ("foundry", "third_party", "", "", "API provider: Microsoft Foundry\n"),
];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn every_chosen_login_is_described_alike_everywhere() {
    for (login, method, key_source, token_source, start) in LOGINS {
        let dir = TestDir::with_shim(&format!("--auth {login}"));
        let code = i32::from(login == "signed-out");
        let printed = dir.run("fake/claude auth status").code(code);
        let status: Value = printed.stdout_text().parse().unwrap();
        assert_eq!(status["authMethod"], method, "{login}");
        assert_eq!(text(&status["apiKeySource"]), key_source, "{login}");
        let printed = dir.run("fake/claude auth status --text").code(code);
        assert!(printed.stdout_text().starts_with(start), "{login}");

        let steps = [r#"request {"subtype":"initialize"}"#, "prompt hi"];
        let events = events(&dir.run_scripted_host(&[], &steps));
        let account = &events[0]["response"]["response"]["account"];
        assert_eq!(text(&account["tokenSource"]), token_source, "{login}");
        for field in ["apiKeySource", "apiProvider", "email"] {
            assert_eq!(account[field], status[field], "{login}");
        }
        let in_init = text(&of_type(&events, "init")[0]["apiKeySource"]);
        assert_eq!(in_init.trim_start_matches("none"), key_source, "{login}");
    }
}

#[test]
fn without_a_choice_the_login_follows_the_variables() {
    for (variables, method) in [
        ("", "claude.ai"),
        ("CLAUDE_CODE_OAUTH_TOKEN=made-up", "oauth_token"),
        ("CLAUDE_CODE_OAUTH_TOKEN=a ANTHROPIC_API_KEY=b", "api_key"),
        ("ANTHROPIC_AUTH_TOKEN=a ANTHROPIC_API_KEY=b", "oauth_token"),
        ("CLAUDE_CODE_USE_VERTEX=true", "third_party"),
        ("CLAUDE_CODE_USE_BEDROCK=0", "claude.ai"),
    ] {
        TestDir::new()
            .cli(&format!("replay -- env {variables} claude auth status"))
            .stdout(contains(format!(r#""authMethod": "{method}""#)));
    }
}

#[test]
fn it_follows_the_settings_and_runs_no_helper() {
    let dir = TestDir::with_shim("");
    let helper = json!({"apiKeyHelper": "touch ran"});
    dir.write("config/settings.json", helper.to_string());
    dir.command("fake/claude auth status")
        .env("CLAUDE_CONFIG_DIR", dir.path("config"))
        .assert()
        .stdout(contains(r#""authMethod": "api_key_helper""#))
        .stdout(contains(json!(dir.path("config/projects")).to_string()));
    assert!(!dir.path("ran").exists());

    // Only a turn heeds the settings of a project that is not trusted.
    let key = json!({"env": {"ANTHROPIC_API_KEY": "made-up"}});
    dir.write(".claude/settings.json", key.to_string());
    dir.run("fake/claude auth status")
        .stdout(contains(r#""authMethod": "claude.ai""#));
    dir.run("fake/claude -p hi --output-format json --verbose")
        .stdout(contains(r#""apiKeySource":"ANTHROPIC_API_KEY""#));
}

#[test]
fn the_real_cli_is_never_given_a_cloud_provider() {
    let dir = TestDir::new();
    dir.write("s.toml", "[[reply]]\ntext = 'Hi'\n");
    dir.script("real", "touch ran");
    dir.cli("replay s.toml --real --claude ./real --auth bedrock -- claude -p hi")
        .failure()
        .stderr(contains("only the fake can have this login"));
    assert!(!dir.path("ran").exists());
}
