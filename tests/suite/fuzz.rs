use crate::support::{Place, STREAM};

#[test]
fn the_reference_transport_survives() {
    Place::new()
        .cli("fuzz --seed 1 --cases 40")
        .exits(0)
        .says("no failure in 40 streams");
}

#[test]
fn a_planted_bug_is_found_shrunk_and_saved() {
    let place = Place::new();
    place.script("host", &format!("claude -p hi {STREAM} </dev/null >$$.out 2>/dev/null; grep -q ud83d $$.out && exit 1\nclaude-cassette decode --json $$.out | grep '^{{\"outcome\":\"completed\"'"));
    place
        .cli("fuzz --seed 1 --cases 300 -o found.jsonl --black-box -- ./host")
        .exits(1)
        .says("hello with 1 fault");
    assert!(
        place.read("found.jsonl").contains("seed")
            && place
                .read("found.jsonl")
                .ends_with("{\"fault\":\"lone-surrogate\"}\n")
    );
    place.cli("replay found.jsonl -- ./host").exits(1);
}
