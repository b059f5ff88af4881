//! What is recorded replays with the same output for the same call, in any folder.

use std::collections::BTreeMap;
use std::path::Path;

use claude_cassette::__internal::redact::{Redactor, Scrubber};
use fastrand::Rng;
use serde_json::json;

use crate::support::{ID, Output, PROGRAM, Place, STREAM, lines};

/// A place whose real CLI answers with its prompt.
fn with_echo() -> Place {
    let place = Place::new();
    place.script("real", r#"[ "$1" = --version ] || printf '%s\n' "$2""#);
    place
}

/// A cassette with one call in the text format, written out as an earlier recorder left it.
fn write_cassette(place: &Place, prompt: &str, answer: &str) {
    place
        .sh("claude-cassette record -o c --claude ./real -- claude -p PROMPT")
        .ok();
    let recorded = place.read("c");
    place.write(
        "c",
        recorded
            .replacen("PROMPT", prompt, 1)
            .replacen("PROMPT", answer, 1),
    );
}

#[test]
fn a_folder_is_taken_out_only_where_the_text_names_it() {
    let env = BTreeMap::from([("HOME".into(), "/root".into())]);
    let redacted = |text: &str| {
        let (_, start) =
            Redactor::new(Scrubber::default(), &[text.into()], &env, Path::new("/app"));
        start.argv[0].clone()
    };
    for kept in [
        "flask --app main; cargo install --root x; my-app -app",
        "src/app ./app ~/app /app.js /app-old /apple /a/root </app> ${X}/app $(pwd)/app",
        "GET /app, or https://example.org/app",
    ] {
        assert_eq!(redacted(kept), kept);
    }
    assert_eq!(
        redacted("in /app. cc -I/app/x file:///app /root/.claude/projects/-app/a"),
        "in <cassette:cwd>. cc -I<cassette:cwd>/x file://<cassette:cwd> \
         <cassette:home>/.claude/projects/<cassette:cwd-dashed>/a"
    );
}

#[test]
fn a_prompt_with_the_home_folder_inside_a_word_replays() {
    let place = with_echo();
    let call = "claude -p 'Fix src/route.tsx'";
    place
        .sh(&format!(
            "HOME=/route claude-cassette record -o c --claude ./real -- {call}"
        ))
        .ok();
    let played = place
        .sh(&format!("HOME=/route claude-cassette replay c -- {call}"))
        .ok();
    assert_eq!(played, "Fix src/route.tsx\n");
}

#[test]
fn a_folders_placeholder_matches_that_folder_only() {
    let place = with_echo();
    place
        .sh(r#"claude-cassette record -o c --claude ./real -- claude -p "delete $PWD/a""#)
        .ok();
    for wrong in ["/etc/a", "$HOME/a", "$PWD/b/a"] {
        let replay = format!(r#"claude-cassette replay c -- claude -p "delete {wrong}""#);
        assert!(
            place.sh(&replay).stderr.contains("no recording matches"),
            "{wrong}"
        );
    }
    place
        .sh(r#"mkdir b; cd b; claude-cassette replay ../c -- claude -p "delete $PWD/a""#)
        .ok();
}

#[test]
fn a_path_that_was_no_folder_of_the_recording_matches_where_it_is_one() {
    let place = with_echo();
    let call = format!("claude -p 'list {}'", place.path("other").display());
    place
        .sh(&format!(
            "mkdir a other; cd a; claude-cassette record -o ../c --claude ../real -- {call}"
        ))
        .ok();
    place
        .sh(&format!("cd other; claude-cassette replay ../c -- {call}"))
        .ok();
}

#[test]
fn a_recording_made_in_the_home_folder_matches_either_folder() {
    let place = with_echo();
    let call = r#"claude -p "$PWD/a $HOME/.claude/b""#;
    place
        .sh(&format!(
            "cd; claude-cassette record -o ../c --claude ../real -- {call}"
        ))
        .ok();
    let played = place
        .sh(&format!("claude-cassette replay c -- {call}"))
        .ok();
    assert!(
        played.starts_with(&format!("{} ", place.path("a").display())),
        "{played}"
    );
}

#[test]
fn a_folder_that_an_older_recorder_took_out_of_a_word_still_matches() {
    let place = with_echo();
    write_cassette(&place, "flask -<cassette:cwd-dashed> main", "ok");
    assert_eq!(
        place.cli("replay c -- claude -p 'flask --app main'").ok(),
        "ok\n"
    );
}

#[test]
fn under_a_scratch_home_the_users_own_is_played_but_for_the_clis_files() {
    let place = with_echo();
    let answer = "<cassette:home>/a <cassette:home>/.claude/b <cassette:home>/.claude.json";
    write_cassette(&place, "read <cassette:home>/a", answer);
    place.cli("shim fake c --repeat").ok();
    let [user, scratch] = ["home", "fake/home"].map(|name| place.path(name).display().to_string());
    for named in [&user, &scratch] {
        let played = place
            .sh(&format!("HOME={scratch} fake/claude -p 'read {named}/a'"))
            .ok();
        assert_eq!(
            played,
            format!("{user}/a {scratch}/.claude/b {scratch}/.claude.json\n")
        );
    }
}

#[test]
fn an_answer_that_quotes_the_session_or_the_model_stays_as_recorded() {
    let place = Place::new();
    let init = json!({"type": "system", "subtype": "init", "session_id": ID, "model": "opus"});
    let result = json!({
        "type": "result", "subtype": "success", "session_id": ID,
        "result": "opus", "structured_output": {"model": "opus", "id": ID},
    });
    place
        .write("out", format!("{init}\n{result}\n"))
        .script("real", "cat out");
    let call = "claude -p x --output-format stream-json --verbose";
    place
        .cli(&format!("record -o c --claude ./real -- {call}"))
        .ok();
    let other = ID.replace('1', "2");
    let replay = format!("replay c --ignore model -- {call} --model haiku --session-id {other}");
    let played = lines(&place.cli(&replay).ok());
    assert_eq!(played[1]["session_id"], other);
    assert_eq!(played[1]["result"], "opus");
    assert_eq!(played[1]["structured_output"], result["structured_output"]);
}

#[test]
fn a_variables_value_is_put_back_from_the_live_variable_or_prompt() {
    let place = with_echo();
    let record = r#"claude-cassette record -o c --claude ./real -- claude -p "use $MY_TOKEN""#;
    place
        .sh(&format!("export MY_TOKEN=k3Jx9QmZ71pA; {record}"))
        .ok();
    assert!(!place.read("c").contains("k3Jx9"));
    let replay =
        r#"claude-cassette replay c -- sh -c 'env -i $(command -v claude) -p "use $MY_TOKEN"'"#;
    assert_eq!(
        place.sh(&format!("MY_TOKEN=dummy {replay}")).ok(),
        "use dummy\n"
    );

    write_cassette(&place, "x", "it is <cassette:env:MY_TOKEN>");
    let replay = "claude-cassette replay c -- claude -p x";
    assert_eq!(
        place.sh(&format!("MY_TOKEN='a b' {replay}")).ok(),
        "it is a b\n"
    );
    assert_eq!(place.sh(replay).ok(), "it is <cassette:env:MY_TOKEN>\n");
}

#[test]
fn words_that_variables_hold_replay_without_the_variables() {
    let place = Place::new();
    let result = json!({
        "type": "result", "subtype": "success", "session_id": ID, "total_cost_usd": 0,
        "result": "Use postgres in us-east-1, elephant, and order by created_at.",
    });
    place
        .write("out", format!("{result}\n"))
        .script("real", "cat out");
    let variables = "POSTGRES_PASSWORD=postgres DB_PASSWORD=elephant PARTITION_KEY=created_at \
        SORT_KEY=session_id A_TOKEN=total_cost_usd B_TOKEN=us-east-1 A_SECRET=success";
    let call = "claude -p x --output-format json";
    place
        .sh(&format!(
            "{variables} claude-cassette record -o c --claude ./real -- {call}"
        ))
        .ok();
    assert_eq!(
        lines(&place.cli(&format!("replay c -- {call}")).ok()),
        [result]
    );
}

/// Words that have been taken for folders, secrets, placeholders or parts of the protocol.
const WORDS: &[&str] = &[
    "postgres",
    "session_id",
    "result",
    "success",
    "assistant",
    "total_cost_usd",
    "text_delta",
    "us-east-1",
    "sunshine",
    "--app",
    "--root",
    "/route",
    "src/route.tsx",
    "token",
    "password",
    "<cassette:cwd>",
    "<cassette:secret>",
    "<cassette:env:HOME>",
    "<cassette:literal>",
    "<cassette:",
    "k3Jx9QmZ71pA",
    "a\"b\\c9-Zq81é",
    "correct-horse-battery",
    "{\"a\":1}",
    "opus",
    ID,
];

const NAMES: &[&str] = &[
    "DB_PASSWORD",
    "SORT_KEY",
    "MY_TOKEN",
    "APP_SECRET",
    "STRIPE_KEY",
    "MODE",
];

/// A working folder and a HOME, which may be the same or lie in one another.
fn folders(place: &Place, side: &str, random: &mut Rng) -> [String; 2] {
    let names = ["app", "app/root", "app-old", "with space", "é\"q", ID];
    [(); 2].map(|()| {
        let path = place.path(side).join(random.choice(names).unwrap());
        std::fs::create_dir_all(&path).unwrap();
        path.canonicalize().unwrap().display().to_string()
    })
}

/// What the stub CLI prints for this answer, and the flags that ask for that format.
fn output(format: usize, answer: &str, cwd: &str) -> (String, &'static str) {
    let result = json!({
        "type": "result", "subtype": "success", "session_id": ID, "result": answer,
        "structured_output": {"password": "required", "cwd": cwd},
    });
    let content = json!([{"type": "text", "text": answer}]);
    let message =
        json!({"type": "assistant", "message": {"role": "assistant", "content": content}});
    match format {
        0 => (format!("{answer}\n"), ""),
        1 => (format!("{result}\n"), "--output-format json"),
        _ => (format!("{message}\n{result}\n"), STREAM),
    }
}

#[test]
fn whatever_is_recorded_replays_with_the_same_output_anywhere() {
    let first = std::env::var("ROUND_TRIP_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + 60 {
        let mut random = Rng::with_seed(seed);
        let place = Place::new();
        place.script("real", r#"cat "${0%/*}/out""#);
        let env: Vec<_> = NAMES
            .iter()
            .map(|name| (name, random.choice(WORDS).unwrap()))
            .collect();
        let mut sentence = || {
            let mut words: Vec<&str> = (0..8).map(|_| *random.choice(WORDS).unwrap()).collect();
            words.extend(["CWD/a.txt", "HOME_FOLDER/.claude/b"]);
            random.shuffle(&mut words);
            format!("So {}", words.join(" , "))
        };
        let [prompt, answer] = [sentence(), sentence()];
        let format = random.usize(..3);
        let cassette = place.path("c").display().to_string();
        let real = place.path("real").display().to_string();
        for (side, words) in [
            ("one", vec!["record", "-o", &cassette, "--claude", &real]),
            ("two", vec!["replay", &cassette]),
        ] {
            let [cwd, home] = folders(&place, side, &mut random);
            let fill = |text: &str| text.replace("CWD", &cwd).replace("HOME_FOLDER", &home);
            let (expected, flags) = output(format, &fill(&answer), &cwd);
            place.write("out", &expected);
            let mut command = place.command(PROGRAM);
            command
                .current_dir(&cwd)
                .env("HOME", &home)
                .envs(env.clone());
            command.args(words).args([
                "--",
                "sh",
                "-c",
                r#"HOME=$0 exec "$@""#,
                &home,
                "claude",
                "-p",
                &fill(&prompt),
            ]);
            let printed = Output::from(command.args(flags.split_whitespace()).output().unwrap());
            assert_eq!(printed.ok(), expected, "seed {seed}, {side}");
        }
        place.cli("check c").ok();
    }
}
