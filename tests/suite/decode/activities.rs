//! The typed events that say what the CLI is doing.

use claude_cassette::decode::Event;
use serde_json::json;

use super::stdout_of;
use super::streams::{init, system};

fn activity(line: &str) -> Option<String> {
    Some(format!("{:?}\n", Event::parse(line)?.activity()?))
}

#[test]
fn each_kind_is_read() {
    let hook = json!({
        "hook_id": "h", "hook_name": "PreToolUse:Bash", "hook_event": "PreToolUse",
        "output": "no", "outcome": "error", "exit_code": 2,
    });
    let task = json!({
        "task_id": "t", "tool_use_id": "call", "task_type": "local_agent",
        "description": "Find", "summary": "Found", "status": "completed",
    });
    let sizes = json!({"trigger": "auto", "pre_tokens": 9000, "post_tokens": 700});
    let events = [
        init(),
        system("status", json!({"status": "requesting"})),
        system("status", json!({"status": "compacting"})),
        system(
            "status",
            json!({"status": null, "compact_result": "success"}),
        ),
        system(
            "status",
            json!({"compact_result": "failed", "compact_error": "too short"}),
        ),
        system("compact_boundary", json!({"compact_metadata": sizes})),
        system("hook_started", json!({"hook_id": "h"})),
        system("hook_progress", json!({"hook_id": "h", "output": "n"})),
        system("hook_response", hook),
        system("task_started", json!({"task_id": "t"})),
        system("task_progress", json!({"task_id": "t"})),
        system("task_notification", task),
        json!({
            "type": "tool_progress", "tool_use_id": "call", "tool_name": "Bash",
            "elapsed_time_seconds": 1.5,
        }),
        system(
            "api_retry",
            json!({
                "attempt": 1, "max_retries": 3, "retry_delay_ms": 250,
                "error_status": 529, "error": "overloaded",
            }),
        ),
        system(
            "api_retry",
            json!({"retry_delay_ms": -1, "error_status": null}),
        ),
        json!({"type": "conversation_reset", "trigger": "clear"}),
    ];
    let read: String = events
        .iter()
        .filter_map(|event| activity(&event.to_string()))
        .collect();
    insta::assert_snapshot!(read);
}

#[test]
fn recorded_events_are_read() {
    for (builtin, start) in [
        ("api/retried", "ApiRetry { attempt: Some(1)"),
        ("tools/subagent", "TaskEnded("),
    ] {
        let stdout = String::from_utf8(stdout_of(builtin, 0)).unwrap();
        assert!(
            stdout
                .lines()
                .filter_map(activity)
                .any(|read| read.starts_with(start)),
            "{builtin}"
        );
    }
}
