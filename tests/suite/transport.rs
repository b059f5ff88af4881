//! What the suite cannot see through an adapter.

use std::time::Duration;

use claude_cassette::decode::{Kind, Outcome};
use claude_cassette::testing::{Fake, Running};
use claude_cassette::transport::{Config, Options, Transport};

use crate::support::{eventually, is_running};

fn transport(claude: &Running) -> Transport {
    Transport::new(Config {
        program: claude.path().into(),
        grace: Duration::from_millis(200),
        backoff: Duration::from_millis(1),
        ..Config::default()
    })
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn events_are_streamed_and_retries_are_paid_for() {
    let claude = Fake::playing(["api/connection-lost", "hello"]).start();
    let mut conversation = transport(&claude).conversation(Options::default());
    let mut events = conversation.events();
    let runtime = runtime();
    let verdict =
        runtime.block_on(runtime.spawn(async move { conversation.turn("hi").await })).unwrap();
    assert_eq!((verdict.outcome, verdict.tokens.total), (Outcome::Completed, 15 + 21));
    let lines = std::iter::from_fn(|| events.try_recv().ok());
    assert_eq!(
        lines.filter(|line| matches!(line.event().unwrap().kind, Kind::Result(_))).count(),
        2
    );
}

#[test]
fn the_group_is_ended_even_when_the_runtime_goes_too() {
    let claude = Fake::playing(["hello"])
        .with_fault("child")
        .with_fault("stall")
        .with_fault("ignore-sigterm")
        .start();
    let runtime = runtime();
    let asking = transport(&claude);
    runtime.spawn(async move { asking.ask(Options::default(), "hi").await });
    runtime.block_on(async {
        while claude.calls().iter().all(|call| call.children.is_empty()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    });
    drop(runtime);
    let call = claude.calls().pop().unwrap();
    eventually(|| [call.pid, call.children[0]].iter().all(|pid| !is_running(&pid.to_string())));
}

#[test]
fn a_missing_program_and_a_missing_folder_are_told_apart() {
    let claude = Fake::playing([""; 0]).start();
    let in_nowhere = runtime().block_on(
        transport(&claude)
            .ask(Options { cwd: Some("/nowhere".into()), ..Options::default() }, "hi"),
    );
    assert!(in_nowhere.error.unwrap().contains("in the folder /nowhere"));
    let no_program = runtime().block_on(
        Transport::new(Config { program: "/no/claude".into(), ..Config::default() })
            .ask(Options::default(), "hi"),
    );
    assert!(no_program.error.unwrap().contains("cannot start /no/claude"));
}
