//! The recorder around shell scripts that stand for the real CLI.

use std::process::{Child, Stdio};

use claude_cassette::__internal::cassette::{Cassette, Frame, Stream};
use claude_cassette::__internal::sys::Exit;

use crate::support::{PROGRAM, Place, eventually, is_running};

const OLD: &str = "{\"claude_cassette\":1,\"source\":\"live\"}\n";

fn with_cli(body: &str) -> Place {
    let place = Place::new();
    place.script(
        "real",
        &format!("[ \"$1\" = --version ] && echo '2.1.1 (Claude Code)' && exit\n{body}"),
    );
    place
}

fn load(place: &Place, name: &str) -> Cassette {
    claude_cassette::__internal::inspect::load(place.path(name).to_str().unwrap()).unwrap()
}

fn start(place: &Place, host: &str) -> Child {
    let mut command = place.command(PROGRAM);
    // A killed recorder leaves its folder behind.
    command.env("TMPDIR", place.path("home"));
    command
        .args([
            "record", "-o", "c", "--claude", "real", "--", "sh", "-c", host,
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

#[test]
fn everything_passes_through_and_plays_back() {
    let place = with_cli(r"cat; printf 'bad \377 no newline'; echo warning >&2; exit 3");
    let host = "sh -c 'printf \"a\\r\\nb\" | claude -p x > out 2> err'";
    place
        .cli(&format!("record -o c --claude real -- {host}"))
        .exits(3)
        .says("your own login");
    let recorded = std::fs::read(place.path("out")).unwrap();
    assert_eq!(recorded, b"a\r\nbbad \xff no newline");
    assert_eq!(load(&place, "c").header.cli.as_deref(), Some("2.1.1"));
    place.cli(&format!("replay c -- {host}")).exits(3);
    assert_eq!(
        (std::fs::read(place.path("out")).unwrap(), place.read("err")),
        (recorded, "warning\n".into())
    );
}

#[test]
fn the_temporary_folder_may_have_a_long_path() {
    let record = "TMPDIR=$PWD/$long claude-cassette record -o c --claude real -- claude -p x";
    with_cli("echo hi")
        .sh(&format!("long={}; mkdir $long; {record}", "x".repeat(120)))
        .exits(0)
        .says("recorded 1 run");
}

#[test]
fn nothing_is_buffered() {
    let place = with_cli("printf ask; read reply; echo \" got $reply\"");
    place.sh("mkfifo pipe").ok();
    place.cli("record -o c --claude real -- sh -c 'claude -p x < pipe | { exec 3> pipe; head -c 3; echo yes >&3; cat; }'").exits(0).says("ask got yes");
}

#[test]
fn concurrent_spawns_each_get_a_run() {
    let place = with_cli("echo \"$2\"; sleep 0.1; echo \"$2\"");
    place
        .cli(
            "record -o c --claude real -- sh -c 'for i in $(seq 24); do claude -p $i & done; wait'",
        )
        .ok();
    let cassette = load(&place, "c");
    assert_eq!(cassette.runs.len(), 24);
    for run in cassette.runs {
        assert_eq!(
            run.bytes(Stream::Stdout),
            format!("{0}\n{0}\n", run.start.argv[1]).as_bytes()
        );
    }
}

#[test]
fn signals_pass_through_and_are_recorded() {
    let place =
        with_cli("trap 'echo caught; exit 7' TERM; echo $$ > pid; while :; do sleep 0.02; done");
    let host = |signal| {
        format!(
            "rm -f pid c; claude-cassette record -o c --claude real -- sh -c 'claude -p x & until [ -s pid ]; do sleep 0.01; done; kill -{signal} $!; wait $!'"
        )
    };
    place.sh(&host("TERM")).exits(7).says("caught");
    assert!(
        load(&place, "c").runs[0]
            .frames
            .iter()
            .any(|(_, frame)| *frame == Frame::Signal("SIGTERM".into()))
    );
    if cfg!(target_os = "linux") {
        place.sh(&host("KILL")).exits(137);
        assert_eq!(
            load(&place, "c").runs[0].exit(),
            Some(&Exit::Signal("SIGKILL".into()))
        );
        eventually(|| !is_running(&place.read("pid")));
    }
}

#[test]
fn a_death_by_signal_stays_one() {
    let place = with_cli("kill -SEGV $$");
    place
        .cli("record -o c --claude real -- claude -p x")
        .exits(139);
    place.cli("replay c -- claude -p x").exits(139);
}

#[test]
fn a_failed_recording_leaves_the_old_cassette() {
    let place = with_cli("echo \"$2\"");
    place.cli("record -o c --claude real -- claude -p old").ok();
    let old = place.read("c");
    place
        .cli("record -o c --claude real -- sh -c 'claude -p new; exit 1'")
        .exits(1)
        .says("c.1.partial");
    place
        .cli("record -o c --claude real -- true")
        .exits(125)
        .says("nothing was recorded");
    place
        .cli("record -o c --claude real -- no-such-program")
        .exits(2)
        .says("no-such-program");
    assert_eq!(place.read("c"), old);
    assert_eq!(
        load(&place, "c.1.partial").runs[0].bytes(Stream::Stdout),
        b"new\n"
    );
    place
        .cli("record -o c --claude real -- claude -p newer")
        .ok();
    assert!(place.read("c").contains("newer"));
}

#[test]
fn a_killed_recorder_leaves_a_valid_part_and_the_run_goes_on() {
    let place = with_cli("echo first; until [ -e go ]; do sleep 0.01; done; echo second");
    let mut recorder = start(place.write("c", OLD), "claude -p x > out; touch done");
    eventually(|| {
        std::fs::read_to_string(place.path("c.1.partial")).is_ok_and(|text| text.contains("first"))
    });
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    place.write("go", "");
    eventually(|| place.path("done").exists());
    assert_eq!(
        (place.read("c"), place.read("out")),
        (OLD.into(), "first\nsecond\n".into())
    );
    place
        .cli("check c.1.partial")
        .exits(1)
        .says("the recording was cut");
    place
        .cli("replay c.1.partial -- claude -p x")
        .exits(125)
        .says("first")
        .says("was cut here");
}

#[test]
fn a_recorder_killed_at_any_moment_loses_nothing_that_was_saved() {
    let (place, mut random) = (with_cli("seq 3000"), fastrand::Rng::with_seed(7));
    place.cli("record -o c --claude real -- claude -p x").ok();
    for _ in 0..12 {
        let mut recorder = start(&place, "claude -p x; claude -p y");
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..150_000)));
        recorder.kill().and_then(|()| recorder.wait()).unwrap();
        place.cli("check c").ok();
    }
    // A part is readable, unless the kill came before its first line.
    let unreadable = place.sh(
        "for part in c.*.partial; do [ -s $part ] && claude-cassette check $part >/dev/null; done",
    );
    assert_eq!(unreadable.stderr, "");
}

#[test]
fn a_full_disk_changes_neither_the_run_nor_the_old_cassette() {
    let place = with_cli("seq 200000");
    let tried = place.write("c", OLD).sh("trap '' XFSZ; ln -f $(readlink bin/claude-cassette) cc; ulimit -f 64; TMPDIR=$PWD ./cc record -o c --claude real -- sh -c 'claude -p x | tail -1'");
    assert_eq!(tried.exits(2).says("is incomplete").stdout, "200000\n");
    assert_eq!(place.read("c"), OLD);
}

#[test]
fn the_account_the_paths_and_the_prose_are_redacted() {
    let place = with_cli(concat!(
        r#"echo '{"type":"control_response","response":{"response":{"account":{"email":"ada@example.org","organization":"Analytical Engines"},"#,
        r#""commands":[{"name":"deploy","description":"private words","menuDescription":"private words"}]}}}'"#,
        "\necho \"ada@example.org of Analytical Engines in $PWD and $HOME, $(echo $PWD | tr -c 'A-Za-z0-9\\n' -)\"",
    ));
    place.cli("record -o c --claude real -- claude -p x").ok();
    let file = place.read("c");
    assert!(file.contains("<cassette:email> of <cassette:organization> in <cassette:cwd> and <cassette:home>, <cassette:cwd-dashed>"), "{file}");
    assert!(
        ["ada@", "Analytical", "private words", ".tmp"]
            .iter()
            .all(|gone| !file.contains(gone))
            && file.contains("deploy"),
        "{file}"
    );
}

#[test]
fn account_lines_are_redacted_only_where_auth_prints_them() {
    let place = with_cli(r#"echo "Email: $1@example.org"; echo "  \"orgName\": \"$1 and Sons\",""#);
    place
        .cli("record -o c --claude real -- sh -c 'claude auth status; claude answer'")
        .ok();
    let file = place.read("c");
    assert!(
        !file.contains("auth@") && !file.contains("auth and Sons"),
        "{file}"
    );
    assert!(
        file.contains("answer@example.org") && file.contains("answer and Sons"),
        "{file}"
    );
}

#[test]
fn a_redacted_cassette_matches_a_call_with_other_tokens_and_paths() {
    let place = with_cli("echo \"read $PWD/a\"");
    let call = |token: &str| {
        format!(
            r#"claude -p "read $PWD/a with sk-ant-{token}" --mcp-config '{{"mcpServers":{{"s":{{"type":"http","url":"http://127.0.0.1:1/{token}","headers":{{"Authorization":"Bearer {token}"}}}}}}}}'"#
        )
    };
    place
        .cli(&format!(
            "record -o c --claude real -- {}",
            call("first-token-0001")
        ))
        .ok();
    assert!(!place.read("c").contains("first-token"));
    let played = place
        .sh(&format!(
            "mkdir other && cd other && claude-cassette replay ../c -- {}",
            call("second-token-0002")
        ))
        .ok();
    assert_eq!(
        played,
        format!(
            "read {}/a\n",
            place.path("other").canonicalize().unwrap().display()
        )
    );
}

#[test]
fn a_failed_download_says_why_and_leaves_the_cache_usable() {
    let place = Place::new();
    let fetch = |version: &str| place.sh(&format!("PATH=$PWD/bin claude-cassette fetch {version}"));
    fetch("2.1.200").exits(2).says("`npm` is not on PATH");
    fetch("2.0.0").exits(2).says("release 2.0.0 needs Node");
    place.script("bin/npm", "echo 'npm error code ETARGET' >&2; exit 1");
    fetch("9.9.9").exits(2).says("npm has no");
    place.sh("mkdir package && seq 100000 > package/claude && tar czf whole.tgz package && head -c 9000 whole.tgz > cut.tgz").ok();
    for (tarball, code, words) in [("cut", 2, "cut short"), ("whole", 0, "2.1.200/claude")] {
        place.script(
            "bin/npm",
            &format!(
                "/bin/cp {} p.tgz; echo p.tgz",
                place.path(&format!("{tarball}.tgz")).display()
            ),
        );
        fetch("2.1.200").exits(code).says(words);
    }
}
