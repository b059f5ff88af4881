use claude_cassette::__internal::cassette::{builtin_names, json_schema};

use crate::support::Place;

const HELLO: &str = include_str!("../../cassettes/hello.jsonl");
const HEADER: &str = r#"{"claude_cassette":1,"source":"live"}"#;

#[test]
fn the_schema_is_current() {
    assert!(
        json_schema() == include_str!("../../docs/cassette.schema.json"),
        "run `cargo xtask schema`"
    );
}

#[test]
fn every_builtin_is_valid_and_clean() {
    Place::new()
        .cli(&format!("check {}", builtin_names().join(" ")))
        .ok();
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let place = Place::new();
    let saved = place
        .write(
            "é 日本.jsonl",
            format!("\u{feff}\r\n{}", HELLO.replace('\n', " \r\n\r\n")),
        )
        .path("é 日本.jsonl");
    assert_eq!(
        claude_cassette::__internal::inspect::load(saved.to_str().unwrap()).unwrap(),
        claude_cassette::__internal::inspect::load("hello").unwrap()
    );
}

#[test]
fn a_broken_file_names_its_line_and_cause() {
    let start = r#"{"run":1,"start":{"argv":[]}}"#;
    let derived =
        |base: &str| format!(r#"{{"claude_cassette":1,"source":"derived","base":"{base}"}}"#);
    for (content, message) in [
        (String::new(), "bad.jsonl: the file is empty"),
        (
            "{\n  \"claude_cassette\": 1\n}\n".into(),
            "bad.jsonl:1: the JSON is spread over several lines",
        ),
        (
            "{\"type\":\"system\"}\n".into(),
            "bad.jsonl:1: this is the CLI's own output",
        ),
        (
            "{\"claude_cassette\":2}\n".into(),
            "bad.jsonl:1: the format version is 2",
        ),
        (
            format!("{HEADER}\n\n{{\"run\":1,\"stdot\":{{}}}}\n"),
            "bad.jsonl:3: unknown field `stdot`",
        ),
        (
            format!("{HEADER}\n{{\"run\":1,\"eof\":true}}\n"),
            "bad.jsonl:2: run 1 has no `start`",
        ),
        (
            format!("{HEADER}\n{start}\n{start}\n"),
            "bad.jsonl:3: run 1 starts twice",
        ),
        (
            format!("{HEADER}\n{start}\n{{\"run\":1,\"exit\":{{\"signal\":\"TERM\"}}}}\n"),
            "bad.jsonl:3: `TERM` is not a signal",
        ),
        (
            format!("{HEADER}\r{start}\r"),
            "bad.jsonl:1: the lines end in CR alone",
        ),
        (
            format!("{HEADER}\n<<<<<<< HEAD\n"),
            "bad.jsonl:2: a merge conflict",
        ),
        (
            derived("helo"),
            "bad.jsonl:1: base helo: no such file or built-in cassette; did you mean `hello`?",
        ),
        (derived("bad.jsonl"), "the bases form a loop"),
        (
            format!("{}\n{{\"fault\":\"stal\"}}", derived("hello")),
            "bad.jsonl:2: there is no fault `stal`; did you mean `stall`?",
        ),
    ] {
        Place::new()
            .write("bad.jsonl", content)
            .cli("check bad.jsonl")
            .exits(2)
            .says(message);
    }
}

#[test]
fn check_finds_a_secret_a_cut_and_an_idle_fault() {
    let place = Place::new();
    let found = place
        .write(
            "a",
            HELLO.replace("today?", "sk-ant-api03-0123456789abcdef"),
        )
        .cli("check a")
        .exits(1)
        .says("a secret is left");
    place
        .cli("check a --json")
        .exits(1)
        .says(r#"{"cause":"a secret is left in this line","line":"#);
    assert!(!found.stdout.contains("0123456789"));
    place
        .write("b", &HELLO[..HELLO.len() - 60])
        .cli("check b")
        .exits(1)
        .says("the recording was cut");
    place.write("c", "{\"claude_cassette\":1,\"source\":\"derived\",\"base\":\"hello\"}\n{\"fault\":\"remove=result:nothing\"}\n");
    place.cli("check c").exits(1).says("changes nothing");
}

#[test]
fn diff_sees_structure_and_not_words() {
    let place = Place::new();
    assert_eq!(
        place.cli("diff hello text/unicode --json").ok(),
        "{\"differences\":[]}\n"
    );
    place
        .cli("diff hello cost/string")
        .exits(1)
        .says("+ field result/success .total_cost_usd: string");
    place
        .cli("diff api/overloaded-no-status api/overloaded")
        .exits(1)
        .says("+ field result/success .api_error_status: number");
    place
        .cli("diff hello api/overloaded")
        .exits(1)
        .says("- exit 0")
        .says("+ verdict overloaded");
}

#[test]
fn show_and_list() {
    let place = Place::new();
    place
        .cli("show sdk/permission-deny")
        .exits(0)
        .says("<< assistant: calls Write")
        .says("not today")
        .says("verdict: completed");
    assert!(
        place
            .cli("list")
            .ok()
            .lines()
            .any(|line| line.starts_with("cost/nan") && line.contains("derived"))
    );
    let hostile = HELLO
        .replace("A plain answer.", r"\u001b]0;title\u0007")
        .replace("today?", r"\u001b[2J");
    assert!(
        !place
            .write("a", hostile)
            .cli("show a")
            .ok()
            .contains(['\x1b', '\x07'])
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_completions_exist() {
    let place = Place::new();
    assert_eq!(place.cli("matrix --list --html | head -c 1").stderr, "");
    place.cli("completions bash").exits(0).says("conform");
}
