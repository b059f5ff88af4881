//! The Rust test API.

use claude_cassette::testing::Fake;

#[test]
fn it_plays_and_lists_the_calls() {
    let claude = Fake::playing(["hello"])
        .with_fault("exit=3")
        .as_version("2.1.100")
        .start();
    assert_eq!(
        claude.command("claude").arg("-v").output().unwrap().stdout,
        b"2.1.100 (Claude Code)\n"
    );
    assert_eq!(
        claude
            .command(claude.path())
            .args(["-p", "hi"])
            .output()
            .unwrap()
            .status
            .code(),
        Some(3)
    );
    assert_eq!(claude.calls()[1].turns[0].prompt, "hi");
}

#[test]
#[should_panic(expected = "never called the fake")]
fn it_verifies_on_drop() {
    drop(Fake::playing(["hello"]).start());
}

#[test]
#[should_panic(expected = "the first panic")]
fn it_never_panics_twice() {
    let _claude = Fake::playing(["hello"]).start();
    panic!("the first panic");
}
