use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::matching::cassette;
use crate::support::{PROGRAM, Place, eventually, is_running};

#[test]
fn it_works_with_no_environment_from_elsewhere_and_with_spaces() {
    let place = Place::new();
    let shim = place.cli("shim 'a folder/é' hello --repeat").ok();
    place
        .sh(&format!("cd / && env -i '{}' -p hi", shim.trim()))
        .exits(0)
        .says("Hello!");
    place
        .sh("ln -s \"$PWD/a folder/é/claude\" link && ./link -p hi")
        .exits(0)
        .says("Hello!");
    assert_eq!(
        place
            .path("a folder/é/.claude-cassette")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn it_replaces_only_a_shim_and_only_with_a_good_one() {
    let place = Place::with_shim("--say first");
    place.cli("shim bin hello").exits(2).says("is not a shim");
    place
        .write(
            "bad",
            "{\"claude_cassette\":1,\"source\":\"live\"}\nnonsense\n",
        )
        .cli("shim fake bad")
        .exits(2)
        .says("bad:2");
    assert_eq!(place.sh("fake/claude -p hi").ok(), "first\n");
}

#[test]
fn concurrent_and_killed_spawns_play_no_run_twice() {
    let answers: Vec<String> = (0..128).map(|number| number.to_string()).collect();
    let place = Place::new();
    place
        .write(
            "c",
            cassette(
                &answers
                    .iter()
                    .map(|answer| (&["-p", "go"][..], &**answer))
                    .collect::<Vec<_>>(),
            ),
        )
        .cli("shim fake c")
        .ok();
    let spawn = || {
        place
            .command(place.path("fake/claude"))
            .args(["-p", "go"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut children: Vec<_> = (0..64).map(|_| spawn()).collect();
    children
        .iter_mut()
        .rev()
        .step_by(3)
        .for_each(|child| child.kill().unwrap());
    let mut heard: Vec<_> = children
        .into_iter()
        .map(|child| child.wait_with_output().unwrap().stdout)
        .filter(|answer| !answer.is_empty())
        .collect();
    assert!(heard.len() >= 42);
    heard.extend(
        std::iter::repeat_with(|| spawn().wait_with_output().unwrap())
            .take_while(|output| output.status.success())
            .map(|output| output.stdout),
    );
    assert_eq!(heard.iter().collect::<BTreeSet<_>>().len(), heard.len());
    assert!(
        !place
            .cli("verify fake")
            .exits(125)
            .says("has been played")
            .stderr
            .contains("was not played")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_replay_leaves_no_host_no_stalled_fake_and_no_child_of_it() {
    let place = Place::new();
    let host =
        "claude -p hi & echo $$ > pid; dirname $CLAUDE_CASSETTE_BIN > dir; wait; exec sleep 600";
    let faults = [
        "--fault",
        "stall=result:600",
        "--fault",
        "child=600",
        "--fault",
        "ignore-sigterm",
    ];
    let mut replay = place.command(PROGRAM);
    replay
        .env("TMPDIR", place.path("home"))
        .args(["replay", "hello"])
        .args(faults);
    let mut replay = replay.args(["--", "sh", "-c", host]).spawn().unwrap();
    let call = || {
        let report = place.cli("verify --json \"$(cat dir)\"").stdout;
        serde_json::from_str::<serde_json::Value>(&report).unwrap_or_default()["calls"][0].clone()
    };
    eventually(|| call()["children"][0].is_number());
    let pids = [
        place.read("pid"),
        call()["pid"].to_string(),
        call()["children"][0].to_string(),
    ];
    assert!(pids.iter().all(|pid| is_running(pid)));
    replay.kill().and_then(|()| replay.wait()).unwrap();
    eventually(|| !pids.iter().any(|pid| is_running(pid)));
}

#[test]
fn a_strangers_session_id_names_no_file_outside() {
    let place = Place::new();
    let hello = include_str!("../../cassettes/hello.jsonl");
    let id = &hello.split("\"session_id\":\"").nth(1).unwrap()[..36];
    place
        .write("c", hello.replace(id, "/../../../escaped"))
        .cli("shim fake c")
        .ok();
    // A session's file is `session-ID`. With this folder there, that path would lead out.
    place.sh("mkdir fake/.claude-cassette/session-").ok();
    place.sh("fake/claude -p hi").ok();
    assert_eq!(place.sh("find . -name '*escaped*'").ok(), "");
}
