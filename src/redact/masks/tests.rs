use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::redact::Homes;

fn call() -> Live {
    let homes = Homes {
        call: "/home/me".into(),
        user: None,
        is_scratch: false,
    };
    Live::new(Path::new("/tmp/job/1"), &BTreeMap::new(), homes)
}

fn masks(patterns: &[&str]) -> Vec<Mask> {
    patterns.iter().map(|text| text.parse().unwrap()).collect()
}

/// A call that has accepted `live` for `recorded`.
#[track_caller]
fn after(patterns: &[&str], recorded: &str, live: &str) -> Live {
    let call = call();
    assert!(call.accepts(&masks(patterns), recorded, live), "{live}");
    call
}

#[test]
fn the_live_value_takes_the_place_of_the_recorded_one() {
    for (patterns, recorded, live, answer, expected) in [
        (
            &["[ab]-[0-9]"][..],
            "a-1 b-2",
            "b-2 a-1",
            "a-1, b-2, a-1",
            "b-2, a-1, b-2",
        ),
        (
            &["[0-9]+"],
            "42 and 42",
            "7 and 7",
            "42 420 3.42 a42 42.",
            "7 420 3.42 a42 7.",
        ),
        (&["[0-9]+"], "job42", "job7", "job42 is 42", "job7 is 7"),
        (
            &["ticket ([0-9]+)"],
            "ticket 12",
            "ticket 345",
            "Closed #12",
            "Closed #345",
        ),
        (
            &["[0-9a-f]{8}"],
            "x_0123abcd",
            "x_ffffeeee",
            "y0123abcdz",
            "yffffeeeez",
        ),
        (
            &["[0-9]+"],
            "step 1",
            "step 2",
            "1 in /tmp/job/1",
            "2 in /tmp/job/1",
        ),
        (
            &["/tmp/[^ ]+"],
            "<cassette:cwd>/aaaaa.txt",
            "/tmp/job/1/b.txt",
            "aaaaa.txt",
            "b.txt",
        ),
        (
            &["/var/[^ ]+", "[0-9]{8}"],
            "/var/x11112222",
            "/var/y33334444",
            "11112222",
            "33334444",
        ),
        (
            &["[a-c]{3}"],
            "<cassette:cwd> abc",
            "/tmp/job/1 cab",
            "abc",
            "cab",
        ),
        (
            &["<[^>]+>"],
            "<a>",
            "<\"\\>",
            r#"{"k":"é\n<a>"}"#,
            r#"{"k":"é\n<\"\\>"}"#,
        ),
        (
            &["<[^>]+>"],
            "<\"é>",
            "<b>",
            r#"["\ud83d\ude00<\"\u00e9>!"]"#,
            r#"["\ud83d\ude00<b>!"]"#,
        ),
        (
            &["[0-9]+"],
            r#"{"n":12}"#,
            r#"{"n":345}"#,
            r#"{"12":[12,120]}"#,
            r#"{"345":[345,120]}"#,
        ),
        (
            &[r#""n":([0-9]+)"#],
            r#"{"n":12}"#,
            r#"{"n":3}"#,
            "It is 12.",
            "It is 3.",
        ),
    ] {
        let call = after(patterns, recorded, live);
        assert_eq!(call.with_masked_values(answer).unwrap(), expected);
    }
}

#[test]
fn a_difference_outside_the_masks_is_a_mismatch() {
    for (pattern, recorded, live) in [
        ("[0-9]+", "read 1", "write 2"),
        ("[0-9]+", "read 1", "read "),
        ("[0-9]+", "read 1", "read 1 2"),
        ("[0-9]+", r#"{"n":1}"#, r#"{"n":"1"}"#),
        (
            r"/tmp/\S+",
            r#"{"a":"/tmp/x","b":"allow"}"#,
            r#"{"a":"/tmp/y","b":"deny"}"#,
        ),
        ("cwd|home", "<cassette:cwd>", "/home/me"),
    ] {
        assert!(
            !call().accepts(&masks(&[pattern]), recorded, live),
            "{live}"
        );
    }
}

#[test]
fn the_fields_of_the_protocol_stay() {
    let call = after(&["[0-9]+|assistant"], "assistant 1", "9 2");
    let event = |text: &str, number: u32| {
        let block =
            json!({"type": "tool_use", "id": "toolu_1", "input": {"id": number, "s": text}});
        let message = json!({"model": "m-1", "content": [block], "usage": {"output_tokens": 1}});
        json!({"type": "assistant", "message": message, "version": "1"}).to_string()
    };
    let recorded = event("assistant 1", 1);
    let played = call.event_with_masked_values(&recorded).unwrap();
    assert_eq!(played, event("9 2", 2));
}

#[test]
fn a_value_with_two_live_ones_fails_only_where_it_is_played() {
    let call = after(&["[0-9]+"], "from 5 to 5", "from 6 to 7");
    assert_eq!(call.with_masked_values("Done.").unwrap(), "Done.");
    assert_eq!(
        call.with_masked_values("from 5 to 5").unwrap(),
        "from 6 to 7"
    );
    let message = call.with_masked_values("At 5.").unwrap_err().to_string();
    assert!(message.contains(r#"both "6" and "7""#), "{message}");

    assert!(call.accepts(&masks(&["[0-9]+"]), "now 5", "now 8"));
    assert_eq!(call.with_masked_values("At 5.").unwrap(), "At 8.");
    assert_eq!(call.with_recorded_values("At 8."), "At 5.");
}

#[test]
fn a_masked_value_that_was_taken_for_a_secret_is_played_and_not_saved() {
    let answer = "Got <cassette:secret>.";
    let call = after(&["r-[0-9]+"], "token <cassette:secret>", "token r-12");
    assert_eq!(call.with_masked_values(answer).unwrap(), "Got r-12.");
    assert!(call.take_unsaved_masked().is_empty());

    for live in ["r-1 r-2", "r-1 other"] {
        let call = after(&["r-[0-9]+"], "<cassette:secret> <cassette:secret>", live);
        assert_eq!(call.with_masked_values(answer).unwrap(), answer);
    }
}

#[test]
fn a_reply_adds_to_the_values_of_the_prompt() {
    let call = after(&["[0-9]+"], "job 1", "job 2");
    let masks = masks(&["[0-9]+"]);
    assert!(call.accepts(&masks, r#"{"id":1}"#, r#"{"id":1}"#));
    assert!(call.accepts(&masks, "1 has <cassette:secret>", "2 has 345"));
    let answer = call.with_masked_values("1: <cassette:secret>");
    assert_eq!(answer.unwrap(), "2: 345");
}

#[test]
fn the_suggested_masks_are_the_few_that_accept_the_call() {
    for (recorded, live, count) in [
        (
            "0b9f6c1e-2d3a-4f5b-8c7d-1e2f3a4b5c6d",
            "ffffffff-0000-4aaa-9bbb-123456789012",
            1,
        ),
        ("on 2027-01-02.", "on 2028-11-30.", 1),
        ("2027-01-02T10:09:05.123Z", "2027-01-02T11:00:59.4Z", 1),
        (
            "Sat Jan  2 10:09:05 UTC 2027",
            "Mon Feb 15 09:00:00 UTC 2027",
            2,
        ),
        ("January 2, 2027", "March 14, 2028", 1),
        ("at 9:05 AM", "at 11:30 PM", 1),
        ("commit 3f2a9c1", "commit 1234567", 1),
        ("out_3f2a9c1e3f2a9c1e.json", "out_aaaaaaaaaaaaaaaa.json", 1),
        ("/tmp/tmp.Ab3dEf9hIj/a.txt", "/tmp/tmp.ZZZZZZZZZZ/a.txt", 1),
        ("/tmp/work_x1y2z3_q/a", "/tmp/work_kkkkkkkk/a", 1),
        (
            "/tmp/pytest-of-me/pytest-3/t0",
            "/tmp/pytest-of-me/pytest-41/t0",
            1,
        ),
        (
            "/scratch/t/w-xyz/a 2027-01-02",
            "/scratch/t/w-pqr/a 2027-01-03",
            2,
        ),
        ("Summarise a.txt", "Summarise b.txt", 0),
        ("<cassette:cwd>/a.txt", "/tmp/job/1/b.txt", 0),
        ("Read 2027-01-02", "Write 2027-01-03", 0),
    ] {
        let accepts = |masks: &[Mask]| call().accepts(masks, recorded, live);
        let suggested = suggest_masks(&[], Some("/scratch/t/"), accepts);
        assert_eq!(suggested.len(), count, "{live}: {suggested:?}");
        assert_eq!(accepts(&suggested), count > 0, "{live}");
    }
}
