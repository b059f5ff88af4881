//! Hosts with one bug each, to show that every case can fail. This test binary becomes one when
//! `BROKEN_HOST` names it.

#[cfg(unix)]
mod black_box;
#[cfg(unix)]
mod by_hand;
mod interrupting;
mod on_the_transport;

use claude_cassette::__internal::conform::Check;
use claude_cassette::__internal::conform::report::{CaseResult, Report, Status};
use claude_cassette::__internal::util::parallel;
use serde_json::Value;

use crate::support::{OutputText, TestDir};

/// The bug's name, the checks of which one must fail, and the cases that must catch it so.
type Bug = (&'static str, &'static str, &'static str);
type Bugs = &'static [Bug];

const NO_BUG: &str = "none";

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn become_a_host() {
        let Ok(name) = std::env::var("BROKEN_HOST") else { return };
        // Rust ignores SIGPIPE only from `main` on. A write to a CLI that has exited must not kill.
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGPIPE, std::sync::Arc::default()).unwrap();
        #[cfg(unix)]
        if let Some(bug) = name.strip_prefix("box:") {
            std::process::exit(black_box::run(bug));
        }
        let request: Value = serde_json::from_reader(std::io::stdin()).unwrap();
        let replies = match name.split_once(':').unwrap() {
            ("transport", bug) => on_the_transport::run(bug, request),
            ("interrupting", bug) => interrupting::run(bug, &request),
            #[cfg(unix)]
            ("hand", bug) => by_hand::run(bug, &request),
            (family, _) => panic!("there are no hosts called {family}"),
        };
        replies.iter().for_each(|reply| println!("{reply}"));
        std::process::exit(0);
    }
}

fn results(host: &str, filters: &str) -> Vec<CaseResult> {
    let filters: String = filters
        .split_whitespace()
        .map(|filter| format!("--filter '{filter}' "))
        .collect();
    let program = std::env::current_exe().unwrap();
    let start = if host.starts_with("box:") {
        "--black-box --features retries,no_shell -- env TIMEOUT_MS={timeout_ms}"
    } else {
        "--features all -- env"
    };
    let output = TestDir::new().cli(&format!(
        "conform --json --patience 2 -j 8 {filters} {start} BROKEN_HOST={host} '{}'",
        program.display()
    ));
    let report: Report = serde_json::from_str(&output.stdout_text()).unwrap();
    report.cases
}

/// The host passes the cases of `bugs` without them, and fails each for the planted reason with them.
fn check(family: &str, bugs: &[Bug]) {
    let describe = |bug: &str, result: &CaseResult| {
        let checks: Vec<_> = result.findings.iter().map(|found| found.check).collect();
        format!(
            "{bug}: {} {} {checks:?} {}",
            result.status, result.id, result.reason
        )
    };
    let all: Vec<_> = bugs.iter().map(|(_, _, cases)| *cases).collect();
    let mut wrong = Vec::new();
    for result in results(&format!("{family}:{NO_BUG}"), &all.join(" ")) {
        if result.status != Status::Pass {
            wrong.push(describe(NO_BUG, &result));
        }
    }
    let missed = |&(bug, checks, cases): &Bug| {
        let planted: Vec<Check> = checks
            .split(' ')
            .map(|name| name.parse().unwrap())
            .collect();
        let mut results = results(&format!("{family}:{bug}"), cases);
        results.retain(|result| {
            !result
                .findings
                .iter()
                .any(|found| planted.contains(&found.check))
        });
        Vec::from_iter(results.iter().map(|result| describe(bug, result)))
    };
    wrong.extend(parallel::map(bugs, 6, missed).concat());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn bugs_on_top_of_the_transport_are_caught() {
    check("transport", on_the_transport::BUGS);
}

#[test]
#[cfg(unix)]
fn bugs_in_handling_the_process_are_caught() {
    for way in ["stream", "json", "two-way"] {
        let bugs: Vec<_> = by_hand::BUGS
            .iter()
            .copied()
            .filter(|(_, _, cases)| by_hand::way_for(cases) == way)
            .collect();
        check(&format!("hand:{way}"), &bugs);
    }
}

#[test]
fn bugs_in_interrupting_are_caught() {
    check("interrupting", interrupting::BUGS);
}

#[test]
#[cfg(unix)]
fn bugs_of_a_black_box_are_caught() {
    check("box", black_box::BUGS);
}

#[test]
#[cfg(unix)]
fn every_case_has_a_host_that_fails_it() {
    use std::collections::BTreeSet;

    use claude_cassette::__internal::conform::Case;

    let filters = on_the_transport::BUGS
        .iter()
        .chain(by_hand::BUGS)
        .chain(black_box::BUGS)
        .chain(interrupting::BUGS)
        .flat_map(|(_, _, cases)| cases.split_whitespace());
    let patterns: Vec<_> = filters
        // The hosts for Windows are in `xtask/clients`, and `interop` runs them.
        .chain([crate::conform::DOUBLED, "windows/*"])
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
