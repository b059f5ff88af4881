//! The requests that read and restore files.

use serde_json::{Value, json};

use super::Talk;
use crate::support::{SESSION_ID, TestDir};

fn rewind(id: &Value, dry_run: bool) -> Value {
    json!({"subtype": "rewind_files", "user_message_id": id, "dry_run": dry_run})
}

#[test]
fn a_later_call_rewinds_what_the_tools_changed() {
    let dir = TestDir::new();
    let script = r#"reply = [
      { tools = [{ name = "Write", input = { file_path = "new.txt", content = "a\nb\n" } }] }, { text = "One." },
      { tools = [{ name = "Edit", input = { file_path = "old.txt", old_string = "1", new_string = "one\nuno" } }] },
      { tools = [{ name = "Write", input = { file_path = "new.txt", content = "a\nc\nd\n" } }] }, { text = "Two." },
    ]"#;
    dir.write("s.toml", script)
        .write("old.txt", "1\n2\n")
        .cli("shim inner s.toml")
        .success();
    dir.script(
        "fake/claude",
        r#"CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING=true exec inner/claude "$@""#,
    );
    let flags = [
        "--permission-mode=acceptEdits",
        "--replay-user-messages",
        "--session-id",
        SESSION_ID,
    ];
    let talk = Talk::hold(&dir, &flags, json!(["one", "two"]));
    let echoes = talk.events.iter().filter(|event| event["isReplay"] == true);
    let [first, second] = Vec::from_iter(echoes.map(|echo| &echo["uuid"]))[..] else {
        panic!("{:?}", talk.events)
    };

    let resumed = |steps| Talk::hold(&dir, &["--resume", SESSION_ID], steps).answers();
    let files = json!([dir.path("new.txt"), dir.path("old.txt")]);
    assert_eq!(
        resumed(json!([
            rewind(first, true),
            rewind(&json!("other"), false),
            rewind(second, false)
        ])),
        [
            json!({"canRewind": true, "filesChanged": files, "insertions": 1, "deletions": 5}),
            json!("No file checkpoint found for this message."),
            json!({"canRewind": true, "skippedLinks": 0}),
        ]
    );
    assert_eq!(
        [dir.read("new.txt"), dir.read("old.txt")],
        ["a\nb\n", "1\n2\n"]
    );
    resumed(json!([rewind(first, false)]));
    assert!(!dir.path("new.txt").exists());
}

#[test]
fn rewinding_is_off_unless_the_host_turns_it_on() {
    let id = json!(SESSION_ID);
    let error = "File rewinding is not enabled.";
    assert_eq!(
        Talk::hold(
            &TestDir::with_shim(""),
            &[],
            json!([rewind(&id, false), rewind(&id, true)])
        )
        .answers(),
        [json!(error), json!({"canRewind": false, "error": error})]
    );
}
