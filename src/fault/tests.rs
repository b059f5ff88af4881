//! What the injector makes of a short run, fault by fault.

use std::time::Duration;

use super::{Action, Fault, FaultError, FaultInjector, FaultKind};
use crate::protocol::args::Format;

const A: &str = "{\"type\":\"assistant\",\"n\":1}\n";
const B: &str = "{\"type\":\"assistant\",\"n\":2}\n";
const RESULT: &str = "{\"type\":\"result\",\"usage\":{\"input_tokens\":2}}\n";

fn injector(faults: &[&str]) -> FaultInjector {
    FaultInjector::new(faults.iter().map(|fault| fault.parse().unwrap()))
}

fn once(line: &str) -> Action {
    Action::Event(line.into(), 1)
}

#[test]
fn each_fault_changes_the_events_that_it_selects() {
    let edited = |old: &str, new: &str| once(&B.replace(old, new));
    let pause = Action::Pause(Duration::from_secs(2));
    let table = [
        (
            "drop=assistant#2",
            vec![Action::Event(B.into(), 0), once(RESULT)],
        ),
        (
            "repeat=result:3",
            vec![once(B), Action::Event(RESULT.into(), 3)],
        ),
        ("reorder=assistant#2", vec![once(RESULT), once(B)]),
        ("insert=result:x", vec![once(B), once("x\n"), once(RESULT)]),
        ("append=result:x", vec![once(B), once(RESULT), once("x\n")]),
        (
            "set=assistant#2:n=NaN",
            vec![edited("2", "NaN"), once(RESULT)],
        ),
        (
            "remove=assistant#2:n",
            vec![edited(",\"n\":2", ""), once(RESULT)],
        ),
        (
            "retype=assistant#2:n=object",
            vec![edited("2", "{\"value\":2}"), once(RESULT)],
        ),
        ("scale=3", vec![once(B), once(&RESULT.replace('2', "6"))]),
        ("cut", vec![once(B), Action::Cut(RESULT.into())]),
        ("stall=result:2", vec![once(B), pause, once(RESULT)]),
        ("exit-early", vec![once(B), Action::Stop, once(RESULT)]),
    ];
    for (fault, expected) in table {
        let mut injector = injector(&[fault]);
        assert_eq!(injector.event(A), [once(A)], "{fault}");
        let actions = [injector.event(B), injector.event(RESULT)].concat();
        assert_eq!(actions, expected, "{fault}");
        assert_eq!(injector.take_used(), [fault.parse().unwrap()]);
    }
}

#[test]
fn each_fault_changes_the_writes() {
    let table: [(&str, &[&[u8]]); 4] = [
        ("split=3", &[b"a\xc3\xa9", b"bcd", b"e\n"]),
        ("split", &[b"a\xc3", b"\xa9b", b"cde\n"]),
        ("crlf", &[b"a\xc3\xa9bcde\r\n"]),
        ("no-final-newline", &[b"a\xc3\xa9bcde"]),
    ];
    for (fault, expected) in table {
        let writes = injector(&[fault]).writes("aébcde\n".as_bytes());
        assert_eq!(writes, expected, "{fault}");
    }
}

#[test]
fn a_fault_that_the_format_hides_is_unused() {
    for (format, unused) in [(Format::Stream, 0), (Format::Json, 1)] {
        let mut injector = injector(&["drop=assistant"]);
        injector.choose_format(format);
        injector.event(A);
        assert_eq!(injector.unused().count(), unused, "{format:?}");
    }
}

#[test]
fn a_mistake_is_named() {
    let error = |text: &str| text.parse::<Fault>().unwrap_err();
    assert_eq!(error("cut,crlf"), FaultError::Several("cut,crlf".into()));
    assert_eq!(error("cuts"), FaultError::Unknown("cuts".into()));
    assert_eq!(error("crlf=1"), FaultError::UnwantedValue(FaultKind::Crlf));
    for text in [
        "say",
        "split=0",
        "drop=result:1",
        "remove=result:a=1",
        "huge-line=2G",
    ] {
        assert!(matches!(error(text), FaultError::BadValue { .. }), "{text}");
    }
}
