//! `--live-mcp` treats a server as the real CLI does, and must have something to do.

use crate::support::{Place, STREAM, lines, of_type};

/// Asks for the roots before it lists its one tool, and logs its variables and all that it reads.
const SERVER: &str = r#"env > variables
while read -r line; do
  echo "$line" >> log
  id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*)
      echo '{"jsonrpc":"2.0","id":"r","method":"roots/list"}'
      read -r roots; echo "$roots" > roots
      result='{"tools":[{"name":"files.list","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"live"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done"#;

const RECORDING: &str = r#"{"claude_cassette":1,"source":"live","any_call":true}
{"run":1,"start":{"argv":["-p","hi","--output-format","stream-json","--verbose"]}}
{"run":1,"stdout":{"type":"system","subtype":"init","session_id":"11111111-1111-4111-8111-111111111111","tools":[],"mcp_servers":[]}}
{"run":1,"stdout":{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"mcp__s__files_list","input":{}}]}}}
{"run":1,"stdout":{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"recorded"}]}}}
{"run":1,"stdout":{"type":"result","subtype":"success","is_error":false,"result":"Done."}}
{"run":1,"exit":{"code":0}}
"#;

fn with_server() -> Place {
    let place = Place::new();
    place
        .script("server", SERVER)
        .write("c", RECORDING)
        .write("a b/file", "");
    place
}

fn config(name: &str) -> String {
    format!(r#"--mcp-config '{{"mcpServers":{{"{name}":{{"command":"./server"}}}}}}'"#)
}

/// The expected values were measured on 2.1.358.
#[test]
fn a_server_gets_its_own_tool_name_the_roots_and_the_variables() {
    let place = with_server();
    let call = format!("claude -p hi {STREAM} --add-dir 'a b' {}", config("s"));
    let events = lines(&place.cli(&format!("replay c --live-mcp -- {call}")).ok());
    assert_eq!(events[0]["tools"][0], "mcp__s__files_list");
    assert_eq!(
        of_type(&events, "user")[0]["message"]["content"][0]["content"][0]["text"],
        "live"
    );

    let log = lines(&place.read("log"));
    assert_eq!(
        log[0]["params"]["capabilities"]["roots"]["listChanged"],
        true
    );
    assert_eq!(log[0]["params"]["clientInfo"]["name"], "claude-code");
    assert_eq!(log.last().unwrap()["params"]["name"], "files.list");

    let cwd = place.path("").canonicalize().unwrap().display().to_string();
    let roots = &lines(&place.read("roots"))[0]["result"]["roots"];
    assert_eq!(roots[0]["uri"], format!("file://{cwd}"));
    assert_eq!(roots[1]["uri"], format!("file://{cwd}/a%20b"));

    let variables = place.read("variables");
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
    let place = with_server();
    let replay = |cassette: &str, flags: &str| {
        place.cli(&format!(
            "replay {cassette} --live-mcp -- claude -p hi {flags}"
        ))
    };
    replay("hello", STREAM)
        .exits(125)
        .says("--live-mcp did nothing");
    replay("hello", &config("s"))
        .exits(125)
        .says("--live-mcp did nothing");
    replay("c", &format!("{STREAM} {}", config("other")))
        .exits(125)
        .says("calls mcp__s__files_list");
    replay("hello", &format!("{STREAM} {}", config("s")))
        .exits(0)
        .says("mcp__s__files_list");
}
