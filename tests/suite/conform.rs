use claude_cassette::__internal::cassette::builtin_names;
use claude_cassette::__internal::conform::Case;
use serde_json::Value;

use crate::support::{Place, eventually, is_running};

/// A black box that trusts the exit code.
const PIPELINE: &str =
    r#"--black-box -- sh -c 'claude -p --output-format json -- "$0" </dev/null' {prompt}"#;

pub fn statuses(report: &str) -> Vec<(String, String)> {
    let report: Value = serde_json::from_str(report).unwrap();
    report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| {
            (
                case["id"].as_str().unwrap().into(),
                case["status"].as_str().unwrap().into(),
            )
        })
        .collect()
}

#[test]
fn the_reference_transport_passes_every_case() {
    let output = Place::new().cli("conform --json");
    let mut results = statuses(&output.stdout);
    assert!(results.len() >= 120);
    results.retain(|(_, status)| status != "pass");
    assert_eq!(results, []);
    output.exits(0);
}

#[test]
fn every_builtin_turn_is_in_a_case() {
    let cases = Case::builtin().unwrap();
    let unused: Vec<_> = builtin_names()
        .into_iter()
        .filter(|name| {
            !cases
                .iter()
                .any(|case| case.play.iter().any(|own| own == name))
        })
        .collect();
    assert_eq!(unused, ["auth/status"]);
}

#[test]
fn a_black_box_is_judged_and_what_it_cannot_claim_is_skipped() {
    let output = Place::new().cli(&format!("conform --filter 'api/overloaded*' --filter usage/cache-writes --filter process/stall {PIPELINE}")).exits(1);
    let output = output
        .says("pass  api/overloaded\n")
        .says("fail  api/overloaded-exit-0")
        .says("skip  usage/cache-writes")
        .says("skip  process/stall");
    let rerun = output
        .says("expected: a failure (overloaded)")
        .says("<< result/success, is_error true")
        .stdout;
    let rerun = rerun
        .lines()
        .find_map(|line| line.strip_prefix("  rerun:"))
        .unwrap();
    Place::new().sh(rerun).exits(1).says("0 passed, 1 failed");
}

#[test]
fn answers_change_with_the_seed() {
    let place = Place::new();
    for seed in [1, 1, 2] {
        place.cli(&format!("conform --seed {seed} --filter answer/not-doubled --black-box -- sh -c 'claude -p x --output-format stream-json --verbose | claude-cassette decode | tee last'")).ok();
        place.sh("cat last >> all").ok();
    }
    let all = place.read("all");
    let runs: Vec<_> = all.split("turn 1").skip(1).collect();
    assert!(runs[0] == runs[1] && runs[1] != runs[2], "{all}");
}

#[test]
fn known_failures_and_shards() {
    let place = Place::new();
    let run = |options: &str| {
        place.cli(&format!(
            "conform --filter 'api/overloaded*' {options} {PIPELINE}"
        ))
    };
    place.write("known", "\u{feff}# ours\r\n\r\n");
    run("--known-failing known --write-known-failing")
        .exits(0)
        .says("1 known to fail");
    assert!(
        place.read("known").contains("# ours")
            && place.read("known").ends_with("api/overloaded-exit-0\n")
    );
    place.write(
        "known",
        "# a lone CR ends a line too\rapi/overloaded # fixed since\r\napi/overloaded-exit-0\r\n",
    );
    run("--known-failing known")
        .exits(1)
        .says("take it off the list");
    place.write("known", "\napi/overloded\n");
    run("--known-failing known")
        .exits(2)
        .says("known:2: there is no case `api/overloded`; did you mean `api/overloaded`?");
    run("--shard 1/2 --report 1.json").exits(0);
    run("--shard 2/2 --report 2.json").exits(1);
    place
        .cli("report 1.json 2.json -o all.json")
        .exits(0)
        .says("1 passed, 1 failed");
    place
        .cli("conform --filter nothing")
        .exits(2)
        .says("no case matches");
}

#[test]
fn a_host_that_cannot_do_a_plain_turn_is_told_once() {
    for (host, words) in [
        ("--black-box -- echo hi", "never called the fake"),
        ("-- sh -c 'claude -p hi </dev/null'", "add --black-box"),
        (
            "--black-box -- sh -c 'claude -p hi --nope'",
            "unknown option '--nope'",
        ),
        (
            "--black-box -- sh -c 'claude -v; kill -SEGV $$'",
            "cannot do a plain turn",
        ),
        (
            "--black-box -- sh -c 'claude -v; yes'",
            "over 64 MiB of output",
        ),
    ] {
        assert_eq!(
            Place::new()
                .cli(&format!("conform {host}"))
                .exits(1)
                .says(words)
                .stdout,
            ""
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_an_interrupted_run() {
    let place = Place::new();
    place.script(
        "host",
        "setsid sleep 100 & echo $! >> pids; echo $$ >> pids; trap '' TERM; sleep 100",
    );
    let mut run = place
        .command(crate::support::PROGRAM)
        .args(["conform", "--", "./host"])
        .spawn()
        .unwrap();
    eventually(|| {
        std::fs::read_to_string(place.path("pids")).is_ok_and(|pids| pids.lines().count() == 2)
    });
    place.sh(&format!("kill -INT {}", run.id())).ok();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(!place.read("pids").lines().any(is_running));
}

#[test]
#[cfg(target_os = "linux")]
fn no_host_or_fake_outlives_a_harness_killed_at_any_moment() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..4 {
        let place = Place::new();
        let mut command = place.command(crate::support::PROGRAM);
        command
            .args([
                "conform",
                "--filter",
                "process/stall",
                "--filter",
                "process/ignores-sigterm",
            ])
            .env("TMPDIR", place.path(""));
        let mut run = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..1200)));
        run.kill().and_then(|()| run.wait()).unwrap();
        let folder = place.path("").canonicalize().unwrap();
        let works_here = |entry: std::fs::DirEntry| {
            entry
                .path()
                .join("cwd")
                .read_link()
                .is_ok_and(|cwd| cwd == folder)
        };
        eventually(|| {
            !std::fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .any(works_here)
        });
    }
}

#[test]
fn host_output_stays_text_in_every_report() {
    let place = Place::new();
    place.script("host", r#"claude -p hi </dev/null || printf '<script>x</script> | [a](b) ]]> \033[2J \357\277\277'"#);
    let output = place.cli("conform --filter api/no-credit --report r.xml --report r.md --report r.html --black-box -- ./host").exits(1);
    for text in [
        place.read("r.xml"),
        place.read("r.md"),
        place.read("r.html"),
    ] {
        assert!(
            text.contains("script") && !text.contains("<script>") && !text.contains('\x1b'),
            "{text}"
        );
    }
    assert!(
        !output.stdout.contains('\x1b')
            && !place.read("r.xml").contains('\u{ffff}')
            && place.read("r.md").contains(r"\| \[a\]")
    );
}

#[test]
fn a_users_own_case_and_its_mistakes() {
    let place = Place::new();
    let case = "[slow]\nwhy = 'a'\nright = 'b'\nseen = 'c'\n";
    place
        .write("ours.toml", format!("{case}faults = ['exit=3']\n"))
        .cli(&format!(
            "conform --cases ours.toml --filter ours {PIPELINE}"
        ))
        .exits(1)
        .says("fail  ours/slow");
    place
        .write("ours.toml", format!("\n{case}needs = ['token']\n"))
        .cli("conform --cases ours.toml")
        .exits(2)
        .says("ours.toml:2: there is no feature `token`");
}

#[test]
fn a_host_across_releases() {
    let run = "conform --as-version 2.0.0,2.1.239 --filter api/no-credit --black-box -- sh -c 'claude -p hi --effort low </dev/null'";
    Place::new()
        .cli(run)
        .exits(1)
        .says("error plain-turn@2.0.0")
        .says("pass  api/no-credit@2.1.239");
}

/// The one case that a black box, and no host in `hosts`, is there to fail.
pub const DOUBLED: &str = "answer/not-doubled";

#[test]
fn a_black_box_that_prints_the_answer_twice_is_caught() {
    let host = "sh -c 'claude -p hi --output-format stream-json --verbose </dev/null'";
    Place::new()
        .cli(&format!("conform --filter {DOUBLED} --black-box -- {host}"))
        .exits(1)
        .says("\" once");
}
