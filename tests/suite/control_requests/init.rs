//! What `init` and the answer to `initialize` say about the call.

use serde_json::json;

use super::{Talk, request};
use crate::support::TestDir;

#[test]
fn the_flags_decide_the_tools() {
    let dir = TestDir::with_shim("--auth api-key --repeat hello");
    let tools = |flags: &str| {
        let talk = Talk::hold(&dir, &Vec::from_iter(flags.split(' ')), json!(["go"]));
        serde_json::from_value::<Vec<String>>(talk.all("init")[0]["tools"].clone()).unwrap()
    };
    for (flags, expected) in [
        ("--tools Read,Glob,Grep", "Glob Grep Read"),
        (
            "--tools Agent,Glob,TodoWrite,TaskCreate,KillShell",
            "Task Glob TaskCreate TaskStop",
        ),
        ("--tools default,Glob", "Glob"),
        ("--bare --permission-prompt-tool stdio", "Bash Edit Read"),
        ("--bare --tools Write,Read", "Read"),
    ] {
        assert_eq!(tools(flags).join(" "), expected, "{flags}");
    }

    let usual = tools("--tools default");
    // Windows has these from the start.
    let search = if cfg!(windows) { "" } else { "Glob Grep" };
    for (flags, added, removed) in [
        ("--allowed-tools Grep(x)", search, ""),
        ("--disallowed-tools Bash,Agent", search, "Task Bash Monitor"),
        ("--disallowed-tools Web*,Edit(x)", "", "WebFetch WebSearch"),
        ("--disable-slash-commands", "", "Skill"),
        (
            r#"--settings {"permissions":{"deny":["Write"]}}"#,
            "",
            "Write",
        ),
    ] {
        let own = tools(flags);
        let only_in = |a: &[String], b: &[String]| {
            Vec::from_iter(a.iter().filter(|tool| !b.contains(tool)).cloned()).join(" ")
        };
        assert_eq!(
            [only_in(&own, &usual), only_in(&usual, &own)],
            [added, removed],
            "{flags}"
        );
    }
}

/// A project and two plugins, of which `q` has broken hooks.
fn project() -> TestDir {
    let dir = TestDir::with_shim("--auth api-key");
    for (path, text) in [
        (".git/HEAD", ""),
        (".claude/commands/git/commit.md", "# Commits\n"),
        (
            ".claude/skills/sk/SKILL.md",
            "---\nname: named\ndescription: A skill\n---\n",
        ),
        (
            ".claude/skills/hidden/SKILL.md",
            "---\nuser-invocable: false\n---\n",
        ),
        (
            ".claude/agents/f.md",
            "---\nname: rev\ndescription: Reviews\nmodel: haiku\n---\n",
        ),
        ("home/.claude/commands/private.md", "The user's own."),
        (
            "p/.claude-plugin/plugin.json",
            r#"{"name": "plug", "version": "1.2.0"}"#,
        ),
        ("p/commands/pc.md", "Of a plugin"),
        (
            "p/.mcp.json",
            r#"{"mcpServers": {"s": {"command": "${CLAUDE_PLUGIN_ROOT}/server"}}}"#,
        ),
        ("q/hooks/hooks.json", "{oops"),
    ] {
        dir.write(path, text);
    }
    dir
}

#[test]
fn the_project_and_the_plugins_show() {
    let dir = project();
    let initialize =
        json!({"subtype": "initialize", "agents": {"mine": {"description": "M", "prompt": "p"}}});
    let flags = ["--plugin-dir=p", "--plugin-dir=q", "--plugin-dir=none"];
    let talk = Talk::hold(
        &dir,
        &flags,
        json!([initialize, "go", request("mcp_status")]),
    );

    let init = talk.all("init")[0];
    assert_eq!(
        init["slash_commands"].as_array().unwrap()[..5],
        ["sk", "git:commit", "compact", "plug:pc", "clear"]
    );
    assert_eq!(
        init["skills"].as_array().unwrap()[..2],
        ["sk", "deep-research"]
    );
    assert_eq!(
        init["agents"],
        json!([
            "claude",
            "Explore",
            "general-purpose",
            "mine",
            "Plan",
            "rev",
            "statusline-setup"
        ])
    );
    assert_eq!(
        init["plugins"][0],
        json!({"name": "plug", "path": dir.path("p"), "source": "plug@inline", "version": "1.2.0"})
    );
    assert_eq!(
        init["mcp_servers"],
        json!([{"name": "plugin:plug:s", "status": "connected", "source": "plugin"}])
    );
    let errors = &init["plugin_errors"];
    assert_eq!(
        [&errors[0]["type"], &errors[1]["type"]],
        ["hook-load-failed", "path-not-found"]
    );

    let answers = talk.answers();
    assert_eq!(
        answers[0]["commands"][0],
        json!({
            "name": "named", "aliases": ["sk"], "description": "A skill (project)", "argumentHint": "",
            "source": "project", "descriptionEnding": " (project)",
        })
    );
    assert_eq!(
        answers[0]["agents"][5],
        json!({"name": "rev", "description": "Reviews", "model": "haiku"})
    );
    assert_eq!(
        answers[1]["mcpServers"][0]["config"]["command"],
        format!("{}/server", dir.path("p").display())
    );
}

#[test]
fn some_flags_leave_the_project_out() {
    let dir = project();
    for (flag, first) in [
        ("--setting-sources=", json!("compact")),
        ("--bare", json!("compact")),
        ("--disable-slash-commands", json!(null)),
    ] {
        let talk = Talk::hold(&dir, &[flag], json!([request("initialize"), "go"]));
        assert_eq!(talk.all("init")[0]["slash_commands"][0], first, "{flag}");
        assert_eq!(talk.answers()[0]["commands"][0]["name"], first, "{flag}");
    }
}

#[test]
fn a_reload_takes_a_further_plugin() {
    let dir = project();
    let reload = json!({"subtype": "reload_plugins", "add_plugins": [{"type": "local", "path": dir.path("p")}]});
    let talk = Talk::hold(&dir, &[], json!([reload, reload, "go"]));
    let plugins = &talk.all("init")[0]["plugins"];
    assert_eq!(
        [&plugins[0]["name"], &plugins[1]["path"]],
        ["plug", "builtin"]
    );
    assert_eq!(&talk.answers()[1]["plugins"], plugins);
}
