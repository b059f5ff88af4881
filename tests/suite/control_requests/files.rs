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

#[test]
fn the_host_reads_only_what_the_model_may() {
    let dir = TestDir::with_shim("");
    dir.write("a.txt", "hello\n")
        .write("secret", "s")
        .write("bytes", b"\xffa");
    let outside = TestDir::new();
    outside.write("b", "b");
    #[cfg(unix)]
    crate::support::symlink(outside.path("b"), dir.path("link")).unwrap();
    let read = |path| json!({"subtype": "read_file", "path": path});
    let short =
        json!({"subtype": "read_file", "path": "a.txt", "max_bytes": 3, "encoding": "base64"});
    let steps = json!([
        read("a.txt"),
        short,
        read("bytes"),
        read("secret"),
        read("link"),
        read("bin")
    ]);
    let answers = Talk::hold(&dir, &["--disallowed-tools=Read(./secret)"], steps).answers();
    assert_eq!(
        answers[0],
        json!({"contents": "hello\n", "absPath": dir.path("a.txt"), "lossy": false, "requested_path": "a.txt"})
    );
    assert_eq!(
        [&answers[1]["contents"], &answers[1]["truncated"]],
        [&json!("aGVs"), &json!(true)]
    );
    assert_eq!(answers[2]["lossy"], true);
    assert_eq!(
        answers[3..],
        [
            "read denied: secret",
            "read denied: link",
            "read denied: bin"
        ]
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs git")]
fn suggestions_have_the_letters_of_the_query_in_order() {
    let dir = TestDir::with_shim("");
    dir.write("sub/b.txt", "")
        .write("sub/deep/alpha.rs", "")
        .write("sub/b.log", "");
    dir.write(".gitignore", "*.log\n/bin\n/fake\n")
        .run("git init -q")
        .success();
    let suggest = |query| json!({"subtype": "file_suggestions", "query": query});
    let answers = Talk::hold(&dir, &[], json!([suggest("sub/"), suggest("BTX")])).answers();
    let paths = |answer: &Value| {
        Value::from_iter(
            answer["suggestions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| entry["path"].clone()),
        )
    };
    assert_eq!(
        paths(&answers[0]),
        json!(["sub/", "sub/deep/", "sub/b.txt", "sub/deep/alpha.rs"])
    );
    assert_eq!(paths(&answers[1]), json!(["sub/b.txt"]));
}
