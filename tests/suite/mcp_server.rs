//! A stdio MCP server. This test binary becomes it when `STAND_IN_SERVER` is set.
//!
//! It has the one tool `files.list`, and asks for the roots before it lists that. In its working
//! folder it leaves its `variables`, the `roots`, a `log` of the other lines that it reads, and a
//! line in `starts`.

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};

use crate::support::TestDir;

/// Puts the server at `./server`.
pub fn install(dir: &TestDir) {
    let program = std::env::current_exe().unwrap();
    let start = format!("STAND_IN_SERVER=1 exec '{}'", program.display());
    dir.script("server", &start);
}

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_a_server() {
        if std::env::var_os("STAND_IN_SERVER").is_some() {
            serve();
            std::process::exit(0);
        }
    }
}

fn serve() {
    append("starts", "");
    let variables = std::env::vars().map(|(name, value)| format!("{name}={value}\n"));
    fs::write("variables", String::from_iter(variables)).unwrap();

    let mut lines = std::io::stdin().lines().map(Result::unwrap);
    while let Some(line) = lines.next() {
        append("log", &line);
        let request: Value = line.parse().unwrap();
        if request["method"] == "tools/list" {
            let question = json!({"jsonrpc": "2.0", "id": "r", "method": "roots/list"});
            println!("{question}");
            fs::write("roots", lines.next().unwrap()).unwrap();
        }
        if let Some(result) = result_of(&request) {
            let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
            println!("{response}");
        }
    }
}

fn result_of(request: &Value) -> Option<Value> {
    let content = |text| json!([{"type": "text", "text": text}]);
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "p", "version": "1"},
        }),
        "tools/list" => json!({"tools": [{
            "name": "files.list",
            "annotations": {"readOnlyHint": true},
            "inputSchema": {"type": "object"},
        }]}),
        "tools/call" => match request["params"]["name"].as_str()? {
            // A built-in calls the last two, whatever the server lists.
            "files.list" | "search" | "publish" => json!({"content": content("listed")}),
            _ => json!({"content": content("no such tool"), "isError": true}),
        },
        "resources/read" => json!({"contents": [{"uri": "ui://a", "text": "hi"}]}),
        _ => return None,
    })
}

fn append(file: &str, line: &str) {
    let mut file = File::options().create(true).append(true).open(file);
    let line = format!("{line}\n");
    file.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
}
