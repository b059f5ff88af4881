//! What `init` and the answer to `initialize` say about the call.

use serde_json::json;

use super::Talk;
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
    for (flags, added, removed) in [
        ("--allowed-tools Grep(x)", "Glob Grep", ""),
        (
            "--disallowed-tools Bash,Agent",
            "Glob Grep",
            "Task Bash Monitor",
        ),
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
