//! Events in, rows out.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::location::project_key;
use super::rows::{AgentMeta, Origin};
use super::{Sink, Transcript};
use crate::replay::front::inbox::Prompt;

#[derive(Default)]
struct Rows(Vec<Value>);

impl Sink for Rows {
    fn row(&mut self, _: Option<&str>, row: &impl Serialize) {
        let text = serde_json::to_string(row).unwrap();
        self.0.push(serde_json::from_str(&text).unwrap());
    }

    fn agent_meta(&mut self, _: &str, _: &AgentMeta) {}
}

/// The chained rows of one turn, whose prompt has the `uuid` `p`.
fn rows_of(prompt: &str, events: &[Value]) -> Vec<Value> {
    let mut rows = Rows::default();
    let mut transcript = Transcript::new(Origin::default());
    transcript.enter("session", Some("old".into()));
    let prompt = Prompt {
        uuid: Some("p".into()),
        ..Prompt::of_text(prompt)
    };
    transcript.prompt(&prompt, &mut rows);
    transcript.event(&system("init", json!({})).to_string(), &mut rows);
    for event in events {
        transcript.event(&event.to_string(), &mut rows);
        transcript.pause(&mut rows);
    }
    rows.0.retain(|row| row["uuid"].is_string());
    rows.0
}

fn with(mut event: Value, mut fields: Value) -> Value {
    let fields = fields.as_object_mut().unwrap();
    event.as_object_mut().unwrap().append(fields);
    event
}

fn assistant(uuid: &str, message_id: &str, block: Value) -> Value {
    let usage = json!({"input_tokens": 7, "output_tokens": 1});
    let message =
        json!({"id": message_id, "content": [block], "stop_reason": null, "usage": usage});
    json!({"type": "assistant", "uuid": uuid, "message": message})
}

fn text(uuid: &str, message_id: &str) -> Value {
    assistant(uuid, message_id, json!({"type": "text", "text": "Words"}))
}

fn call(uuid: &str, message_id: &str) -> Value {
    assistant(uuid, message_id, json!({"type": "tool_use", "id": uuid}))
}

fn user(uuid: &str, content: Value) -> Value {
    json!({"type": "user", "uuid": uuid, "message": {"role": "user", "content": content}})
}

fn tool_result(uuid: &str, call: &str) -> Value {
    user(uuid, json!([{"type": "tool_result", "tool_use_id": call}]))
}

fn system(subtype: &str, fields: Value) -> Value {
    with(json!({"type": "system", "subtype": subtype}), fields)
}

fn result() -> Value {
    json!({"type": "result", "stop_reason": "max_tokens", "usage": {"output_tokens": 30}})
}

#[test]
fn each_row_follows_the_right_one() {
    let boundary = system("compact_boundary", json!({"uuid": "b"}));
    let summary = user("s", json!("Summary"));
    let compacted = json!({"isReplay": true, "local_command_run": {"command": "compact"}});
    let of_agent = |event| with(event, json!({"parent_tool_use_id": "c"}));
    let cases = [
        ("Hi", vec![text("a", "1")], "old<p p<a"),
        (
            "Hi",
            vec![
                call("c", "1"),
                call("d", "1"),
                tool_result("rd", "d"),
                tool_result("rc", "c"),
                text("a", "2"),
            ],
            "old<p p<c c<d d<rd c<rc rc<a",
        ),
        (
            "Hi",
            vec![
                with(user("p", json!("Hi")), json!({"isReplay": true})),
                text("a", "1"),
            ],
            "old<p p<a",
        ),
        (
            "Hi",
            vec![boundary.clone(), summary.clone(), text("a", "1")],
            "old<p <b b<s s<a",
        ),
        (
            "/compact",
            vec![boundary, summary, with(user("o", json!("Done")), compacted)],
            "<b b<s s<caveat caveat<p p<o",
        ),
        (
            "/cost",
            vec![with(text("a", "1"), json!({"local_command_source": "$0"}))],
            "old<caveat caveat<p p<a",
        ),
        (
            "Hi",
            vec![system(
                "informational",
                json!({"uuid": "i", "prevent_continuation": true}),
            )],
            "old<i",
        ),
        ("/unknown", vec![text("a", "1")], "old<p p<a"),
        (
            "Hi",
            vec![
                call("c", "1"),
                of_agent(user("t", json!("Task"))),
                of_agent(text("x", "2")),
                tool_result("r", "c"),
            ],
            "old<p <t p<c c<r t<x",
        ),
        (
            "Hi",
            vec![
                json!({"type": "user", "message": null}),
                json!([1]),
                json!({"type": 3}),
            ],
            "old<p",
        ),
    ];
    for (prompt, mut events, expected) in cases {
        events.push(result());
        // Only the row that announces a command has an id that no event gave it.
        let name = |id: &Value| match id.as_str().unwrap_or_default() {
            id if crate::util::uuid::is_uuid(id) => "caveat".to_owned(),
            id => id.to_owned(),
        };
        let link = |row: &Value| format!("{}<{}", name(&row["parentUuid"]), name(&row["uuid"]));
        let links: Vec<_> = rows_of(prompt, &events).iter().map(link).collect();
        assert_eq!(links.join(" "), expected, "{events:?}");
    }
}

#[test]
fn a_row_shows_how_its_message_ended() {
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 12}});
    let delta = json!({"type": "stream_event", "event": delta});
    let huge = assistant(
        "h",
        "1",
        json!({"type": "text", "text": "x".repeat(2 << 20)}),
    );
    let cases = [
        (vec![text("a", "1")], json!([["max_tokens", 30]])),
        (
            vec![
                text("a", "1"),
                call("c", "1"),
                tool_result("r", "c"),
                text("b", "2"),
            ],
            json!([["tool_use", 1], ["tool_use", 1], ["max_tokens", 29]]),
        ),
        (
            vec![text("a", "1"), delta, text("b", "2")],
            json!([["refusal", 12], ["max_tokens", 18]]),
        ),
        (vec![huge], json!([["end_turn", 1]])),
    ];
    for (mut events, expected) in cases {
        events.push(result());
        let mut endings = Vec::new();
        for row in rows_of("Hi", &events) {
            let message = &row["message"];
            if row["type"] == "assistant" {
                assert_eq!(message["usage"]["input_tokens"], 7);
                endings.push(json!([
                    message["stop_reason"],
                    message["usage"]["output_tokens"]
                ]));
            }
        }
        assert_eq!(json!(endings), expected);
    }
}

#[test]
fn a_cassette_cannot_name_a_subagents_file() {
    let fields = json!({"parent_tool_use_id": "c", "agent_id": "../../x"});
    let rows = rows_of("Hi", &[with(user("t", json!("Task")), fields)]);
    let id = rows.iter().find_map(|row| row["agentId"].as_str()).unwrap();
    assert!(id.chars().all(|letter| letter.is_ascii_hexdigit()), "{id}");
}

#[test]
fn the_key_of_a_folder() {
    let long = format!("/{}", "a".repeat(250));
    let cases = [
        ("/tmp/my_app.v2", "-tmp-my-app-v2".to_owned()),
        ("/é/🦀", "-----".to_owned()),
        (&long[..200], format!("-{}", "a".repeat(199))),
        (&long, format!("-{}-feo44x", "a".repeat(199))),
    ];
    for (folder, key) in cases {
        assert_eq!(project_key(Path::new(folder)), key);
    }
}
