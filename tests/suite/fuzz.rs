use predicates::str::contains;

use crate::support::{STREAM_JSON, TestDir};

#[test]
fn the_reference_transport_survives() {
    TestDir::new()
        .cli("fuzz --seed 1 --cases 40")
        .success()
        .stdout(contains("no failure in 40 streams"));
}

#[test]
fn a_planted_bug_is_found_shrunk_and_saved() {
    let dir = TestDir::new();
    let host = [
        &format!("claude -p hi {STREAM_JSON} </dev/null >$$.out 2>/dev/null"),
        "grep -q ud83d $$.out && exit 1",
        r#"claude-cassette decode --json $$.out | grep '^{"outcome":"completed"'"#,
    ];
    dir.script("host", &host.join("\n"));
    dir.cli("fuzz --seed 1 --cases 300 -o found.jsonl --black-box -- ./host")
        .code(1)
        .stdout(contains("hello with 1 fault"));
    assert!(
        dir.read("found.jsonl").contains("seed")
            && dir
                .read("found.jsonl")
                .ends_with("{\"fault\":\"lone-surrogate\"}\n")
    );
    dir.cli("replay found.jsonl -- ./host").code(1);
}
