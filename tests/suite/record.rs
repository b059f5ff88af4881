//! The recorder around shell scripts that stand for the real CLI.

use std::path::Path;
use std::process::{Child, Stdio};

use claude_cassette::__internal::cassette::{Cassette, Frame, Stream};
use claude_cassette::__internal::sys::Exit;
use claude_cassette::__internal::sys::TEMP_VARIABLES;
use predicates::str::contains;

use crate::support::{OutputText, PROGRAM, TestDir, at_once, dashed, is_running, wait_until};

const OLD: &str = "{\"claude_cassette\":1,\"source\":\"live\"}\n";

fn with_cli(body: &str) -> TestDir {
    let dir = TestDir::new();
    dir.script(
        "real",
        &format!("[ \"$1\" = --version ] && echo '2.1.1 (Claude Code)' && exit\n{body}"),
    );
    dir
}

fn load(dir: &TestDir, name: &str) -> Cassette {
    claude_cassette::__internal::inspect::load(dir.path(name).to_str().unwrap()).unwrap()
}

fn start(dir: &TestDir, host: &str) -> Child {
    let mut command = dir.process(PROGRAM);
    // A killed recorder leaves its folder behind.
    command.envs(TEMP_VARIABLES.iter().map(|name| (name, dir.path("home"))));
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
    let dir = with_cli(r"cat; printf 'bad \377 no newline'; echo warning >&2; exit 3");
    let host = "sh -c 'printf \"a\\r\\nb\" | (claude -p x > out) 2> err'";
    dir.cli(&format!("record -o c --claude real -- {host}"))
        .code(3)
        .stderr(contains("your own login"));
    let recorded = std::fs::read(dir.path("out")).unwrap();
    assert_eq!(recorded, b"a\r\nbbad \xff no newline");
    assert_eq!(load(&dir, "c").header.cli.as_deref(), Some("2.1.1"));
    dir.cli(&format!("replay c -- {host}")).code(3);
    assert_eq!(
        (std::fs::read(dir.path("out")).unwrap(), dir.read("err")),
        (recorded, "warning\n".into())
    );
}

#[test]
fn the_temporary_folder_may_have_a_long_path() {
    let dir = with_cli("echo hi");
    dir.command("claude-cassette record -o c --claude real -- claude -p x")
        .env("TMPDIR", dir.mkdir(&"x".repeat(120)))
        .assert()
        .success()
        .stderr(contains("recorded 1 run"));
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn nothing_is_buffered() {
    let dir = with_cli("printf ask; read reply; echo \" got $reply\"");
    dir.run("mkfifo pipe").success();
    let host = "claude -p x < pipe | { exec 3> pipe; head -c 3; echo yes >&3; cat; }";
    dir.cli(&format!("record -o c --claude real -- sh -c '{host}'"))
        .success()
        .stdout(contains("ask got yes"));
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn input_that_comes_after_the_exit_costs_no_recording() {
    // The child keeps reading, so the input still flows when the CLI exits.
    let dir = with_cli("exec 3<&0; cat <&3 > /dev/null 2>&1 & echo Yes.");
    let host = "for n in $(seq 30); do while echo more; do :; done | claude -p x; done";
    dir.cli(&format!("record -o c --claude real -- sh -c '{host}'"))
        .success();
    assert_eq!(load(&dir, "c").runs.len(), 30);
}

#[test]
fn concurrent_spawns_each_get_a_run() {
    let dir = with_cli("echo \"$2\"; sleep 0.1; echo \"$2\"");
    dir.script("host", &at_once(1..=24, "claude -p {}"))
        .cli("record -o c --claude real -- ./host")
        .success();
    let cassette = load(&dir, "c");
    assert_eq!(cassette.runs.len(), 24);
    for run in cassette.runs {
        assert_eq!(
            run.bytes(Stream::Stdout),
            format!("{0}\n{0}\n", run.start.argv[1]).as_bytes()
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn signals_pass_through_and_are_recorded() {
    let dir =
        with_cli("trap 'echo caught; exit 7' TERM; echo $$ > pid; while :; do sleep 0.02; done");
    let record = |signal: &str| {
        dir.run("rm -f pid c").success();
        let host = format!(
            "claude -p x & until [ -s pid ]; do sleep 0.01; done; kill -{signal} $!; wait $!"
        );
        dir.cli(&format!("record -o c --claude real -- sh -c '{host}'"))
    };
    record("TERM").code(7).stdout(contains("caught"));
    assert!(
        load(&dir, "c").runs[0]
            .frames
            .iter()
            .any(|(_, frame)| *frame == Frame::Signal("SIGTERM".into()))
    );
    if cfg!(target_os = "linux") {
        record("KILL").code(137);
        assert_eq!(
            load(&dir, "c").runs[0].exit(),
            Some(&Exit::Signal("SIGKILL".into()))
        );
        wait_until(|| !is_running(&dir.read("pid")));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn a_death_by_signal_stays_one() {
    let dir = with_cli("kill -SEGV $$");
    dir.cli("record -o c --claude real -- claude -p x")
        .code(139);
    dir.cli("replay c -- claude -p x").code(139);
}

#[test]
fn a_failed_recording_leaves_the_old_cassette() {
    let dir = with_cli("echo \"$2\"");
    dir.cli("record -o c --claude real -- claude -p old")
        .success();
    let old = dir.read("c");
    dir.cli("record -o c --claude real -- sh -c 'claude -p new; exit 1'")
        .code(1)
        .stderr(contains("c.1.partial"));
    dir.cli("record -o c --claude real -- true")
        .code(125)
        .stderr(contains("nothing was recorded"));
    dir.cli("record -o c --claude real -- no-such-program")
        .code(2)
        .stderr(contains("no-such-program"));
    assert_eq!(dir.read("c"), old);
    assert_eq!(
        load(&dir, "c.1.partial").runs[0].bytes(Stream::Stdout),
        b"new\n"
    );
    dir.cli("record -o c --claude real -- claude -p newer")
        .success();
    assert!(dir.read("c").contains("newer"));
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_killed_recorder_leaves_a_valid_part_and_the_run_goes_on() {
    let dir = with_cli("echo first; until [ -e go ]; do sleep 0.01; done; echo second");
    let mut recorder = start(dir.write("c", OLD), "claude -p x > out; touch done");
    wait_until(|| {
        std::fs::read_to_string(dir.path("c.1.partial")).is_ok_and(|text| text.contains("first"))
    });
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    dir.write("go", "");
    wait_until(|| dir.path("done").exists());
    assert_eq!(
        (dir.read("c"), dir.read("out")),
        (OLD.into(), "first\nsecond\n".into())
    );
    dir.cli("check c.1.partial")
        .code(1)
        .stdout(contains("the recording was cut"));
    dir.cli("replay c.1.partial -- claude -p x")
        .code(125)
        .stdout(contains("first"))
        .stderr(contains("was cut here"));
}

#[test]
fn a_recorder_killed_at_any_moment_loses_nothing_that_was_saved() {
    let dir = with_cli("seq 3000");
    let mut random = fastrand::Rng::with_seed(7);
    dir.cli("record -o c --claude real -- claude -p x")
        .success();
    for _ in 0..12 {
        let mut recorder = start(&dir, "claude -p x; claude -p y");
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..150_000)));
        recorder.kill().and_then(|()| recorder.wait()).unwrap();
        dir.cli("check c").success();
    }
    // A part is readable, unless the kill came before its first line.
    for name in dir.list("") {
        if name.ends_with(".partial") && dir.path(&name).metadata().unwrap().len() > 0 {
            dir.cli(&format!("check {name}")).stderr("");
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn a_full_disk_changes_neither_the_run_nor_the_old_cassette() {
    let dir = with_cli("seq 200000");
    let tried = dir.write("c", OLD).shell(
        "trap '' XFSZ; ln -f $(readlink bin/claude-cassette) cc; ulimit -f 64
        TMPDIR=$PWD ./cc record -o c --claude real -- sh -c 'claude -p x | tail -1'",
    );
    tried
        .code(2)
        .stderr(contains("is incomplete"))
        .stdout("200000\n");
    assert_eq!(dir.read("c"), OLD);
}

#[test]
fn the_account_the_paths_and_the_prose_are_redacted() {
    let response = serde_json::json!({
        "account": {"email": "ada@example.org", "organization": "Analytical Engines"},
        "commands": [
            {"name": "deploy", "description": "private words", "menuDescription": "private words"},
        ],
    });
    let line = serde_json::json!({"type": "control_response", "response": {"response": response}});
    let dir = with_cli(&format!(
        r#"echo '{line}'
        echo "ada@example.org of Analytical Engines in $PWD and $HOME, $(cat dashed)""#
    ));
    dir.write("dashed", dashed(dir.root()));
    dir.cli("record -o c --claude real -- claude -p x")
        .success();
    let file = dir.read("c");
    let redacted = "<cassette:email> of <cassette:organization> in <cassette:cwd> and \
        <cassette:home>, <cassette:cwd-dashed>";
    assert!(file.contains(redacted), "{file}");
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
    let dir = with_cli(r#"echo "Email: $1@example.org"; echo "  \"orgName\": \"$1 and Sons\",""#);
    dir.cli("record -o c --claude real -- sh -c 'claude auth status; claude answer'")
        .success();
    let file = dir.read("c");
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
    let dir = with_cli("echo \"read $PWD/a\"");
    let run = |command: &str, folder: &Path, token: &str| {
        let server = serde_json::json!({
            "type": "http",
            "url": format!("http://127.0.0.1:1/{token}"),
            "headers": {"Authorization": format!("Bearer {token}")},
        });
        dir.command(&format!("claude-cassette {command} -- claude -p"))
            .arg(format!("read {}/a with sk-ant-{token}", folder.display()))
            .arg("--mcp-config")
            .arg(serde_json::json!({"mcpServers": {"s": server}}).to_string())
            .current_dir(folder)
            .assert()
            .success()
    };
    run("record -o c --claude real", dir.root(), "first-token-0001");
    assert!(!dir.read("c").contains("first-token"));
    let played = run("replay ../c", &dir.mkdir("other"), "second-token-0002").stdout_text();
    assert_eq!(played, format!("read {}/a\n", dir.path("other").display()));
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn a_failed_download_says_why_and_leaves_the_cache_usable() {
    let dir = TestDir::new();
    let fetch = |version: &str| {
        dir.command(&format!("claude-cassette fetch {version}"))
            .env("PATH", dir.path("bin"))
            .assert()
    };
    fetch("2.1.200")
        .code(2)
        .stderr(contains("`npm` is not on PATH"));
    fetch("2.0.0")
        .code(2)
        .stderr(contains("release 2.0.0 needs Node"));
    dir.script("bin/npm", "echo 'npm error code ETARGET' >&2; exit 1");
    fetch("9.9.9").code(2).stderr(contains("npm has no"));
    let numbers: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    dir.write("package/claude", numbers)
        .run("tar czf whole.tgz package")
        .success();
    dir.write(
        "cut.tgz",
        &std::fs::read(dir.path("whole.tgz")).unwrap()[..9000],
    );
    let serve = |tarball: &str| {
        let copy = format!("/bin/cp {} p.tgz; echo p.tgz", dir.path(tarball).display());
        dir.script("bin/npm", &copy);
    };
    serve("cut.tgz");
    fetch("2.1.200").code(2).stderr(contains("cut short"));
    serve("whole.tgz");
    fetch("2.1.200")
        .success()
        .stdout(contains("2.1.200/claude"));
}
