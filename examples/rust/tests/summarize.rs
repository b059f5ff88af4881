use claude_cassette::testing::Fake;
use example::summarize;

claude_cassette::enable_fake!();

#[test]
fn an_overloaded_api() {
    let claude = Fake::playing(["api/overloaded"]).start();
    assert!(
        summarize(claude.path(), "a text")
            .unwrap_err()
            .to_string()
            .contains("529")
    );
}

#[test]
fn a_recorded_answer() {
    let claude = Fake::playing(["tests/summary.jsonl"]).start();
    assert_eq!(
        summarize(claude.path(), "The quick brown fox jumps.").unwrap(),
        "A fox jumps."
    );
}
