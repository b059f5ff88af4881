//! Hosts with one bug each, to show that every case can fail. This test binary becomes one when
//! `BROKEN_HOST` names it.

mod by_hand;
mod on_the_transport;

use std::collections::BTreeSet;

use claude_cassette::__internal::conform::Case;
use claude_cassette::__internal::util::parallel;
use serde_json::Value;

use crate::conform::statuses;
use crate::support::{OutputText, TestDir};

/// The bug's name, and the cases that must catch it.
type Bugs = &'static [(&'static str, &'static str)];

const NO_BUG: &str = "none";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_a_host() {
        let Ok(name) = std::env::var("BROKEN_HOST") else { return };
        // Rust ignores SIGPIPE only from `main` on. A write to a CLI that has exited must not kill.
        let sigpipe = signal_hook::consts::SIGPIPE;
        signal_hook::flag::register(sigpipe, std::sync::Arc::default()).unwrap();
        let request: Value = serde_json::from_reader(std::io::stdin()).unwrap();
        let replies = match name.split_once(':').unwrap() {
            ("transport", bug) => on_the_transport::run(bug, request),
            (_, bug) => by_hand::run(bug, &request),
        };
        replies.iter().for_each(|reply| println!("{reply}"));
        std::process::exit(0);
    }
}

fn results(host: &str, filters: &str) -> Vec<(String, String)> {
    let filters: String = filters
        .split_whitespace()
        .map(|filter| format!("--filter '{filter}' "))
        .collect();
    let program = std::env::current_exe().unwrap();
    let output = TestDir::new().cli(&format!(
        "conform --json --features all --patience 2 -j 8 {filters} -- env BROKEN_HOST={host} '{}'",
        program.display()
    ));
    statuses(&output.code(predicates::ord::le(1)).stdout_text())
}

fn check(family: &str, bugs: &[(&'static str, &'static str)]) {
    let all: Vec<_> = bugs.iter().map(|(_, cases)| *cases).collect();
    let mut wrong: Vec<_> = results(&format!("{family}:{NO_BUG}"), &all.join(" "))
        .into_iter()
        .filter(|(_, status)| status != "pass")
        .map(|result| (NO_BUG, result))
        .collect();
    let missed = |&(bug, cases): &(&'static str, &'static str)| {
        let results = results(&format!("{family}:{bug}"), cases).into_iter();
        results
            .filter(|(_, status)| !matches!(&**status, "fail" | "warn"))
            .map(|result| (bug, result))
            .collect::<Vec<_>>()
    };
    // The load of other hosts would look like a pause, so a host whose pause is measured runs alone.
    let (timed, untimed): (Vec<_>, Vec<_>) = bugs
        .iter()
        .copied()
        .partition(|(_, cases)| cases.contains("retry/backs-off"));
    wrong.extend(parallel::map(&untimed, 3, missed).concat());
    wrong.extend(timed.iter().flat_map(missed));
    assert_eq!(wrong, []);
}

#[test]
fn bugs_on_top_of_the_transport_are_caught() {
    check("transport", on_the_transport::BUGS);
}

#[test]
fn bugs_in_handling_the_process_are_caught() {
    for way in ["stream", "json", "two-way"] {
        let bugs: Vec<_> = by_hand::BUGS
            .iter()
            .copied()
            .filter(|(_, cases)| by_hand::way_for(cases) == way)
            .collect();
        check(&format!("hand:{way}"), &bugs);
    }
}

#[test]
fn every_case_has_a_host_that_fails_it() {
    let filters = on_the_transport::BUGS
        .iter()
        .chain(by_hand::BUGS)
        .flat_map(|(_, cases)| cases.split_whitespace());
    let patterns: Vec<_> = filters
        .chain([crate::conform::DOUBLED])
        .map(|filter| glob::Pattern::new(filter).unwrap())
        .collect();
    let uncaught = Case::builtin()
        .unwrap()
        .into_iter()
        .filter(|case| !patterns.iter().any(|pattern| pattern.matches(&case.id)));
    assert_eq!(
        uncaught.map(|case| case.id).collect::<BTreeSet<_>>(),
        BTreeSet::new()
    );
}
