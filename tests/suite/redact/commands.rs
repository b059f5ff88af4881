//! Redaction as `record`, `check` and `conform` do it.

use std::collections::BTreeMap;
use std::path::Path;

use claude_cassette::__internal::cassette::{Frame, Stream};
use claude_cassette::__internal::redact::{Redactor, Removed, Scrubber};
use claude_cassette::__internal::sys::HOME_VARIABLE;
use predicates::str::contains;
use serde_json::json;

use crate::support::{OutputText, TestDir};

const RECORD: &str = "claude-cassette record -o c --claude ./real -- claude -p x";

#[test]
fn the_account_is_known_before_the_run_names_it() {
    let account = json!({"oauthAccount": {
        "emailAddress": "ann@example.org", "organizationName": "Example Works", "displayName": "Will",
    }});
    for (folder, variable) in [("home", HOME_VARIABLE), ("config", "CLAUDE_CONFIG_DIR")] {
        let dir = TestDir::new();
        dir.write(&format!("{folder}/.claude.json"), account.to_string());
        dir.script(
            "real",
            "echo 'Will ann@example.org of Example Works agree?'",
        );
        dir.command(RECORD)
            .env(variable, dir.path(folder))
            .assert()
            .success();
        let cassette = dir.read("c");
        assert!(
            cassette.contains("Will <cassette:email> of <cassette:organization> agree?"),
            "{cassette}"
        );

        dir.write("c", cassette.replace("<cassette:email>", "ann@example.org"));
        dir.command("claude-cassette check c")
            .env(variable, dir.path(folder))
            .assert()
            .code(1)
            .stdout(contains("e-mail"));
    }
}

#[test]
fn check_finds_a_secret_under_a_telling_name_or_from_a_variable() {
    let dir = TestDir::new();
    dir.script("real", "echo ANSWER").run(RECORD).success();
    let cassette = dir.read("c");
    for planted in ["DB_PASSWORD=Tr0ub4dor", "it is k3Jx9QmZ71pA"] {
        dir.write("c", cassette.replace("ANSWER", planted));
        dir.command("claude-cassette check c")
            .env("MY_TOKEN", "k3Jx9QmZ71pA")
            .assert()
            .code(1)
            .stdout(contains("a secret is left"));
    }
}

#[test]
fn no_report_holds_the_hosts_secrets_or_half_of_one() {
    let dir = TestDir::new();
    // The padding puts the first value across the start of the part of stderr that is shown.
    let host = format!(
        r#"claude -p "$1" </dev/null || echo "$MY_TOKEN {:>262} using $MY_TOKEN" >&2"#,
        "."
    );
    let conform = "claude-cassette conform --black-box --filter api/overloaded --report r.html \
        --report r.json --report r.xml --report r.md -- ./host {prompt} --api-key Zq81mXv04TbN";
    let shown = dir
        .script("host", &host)
        .command(conform)
        .env("MY_TOKEN", "k3Jx9QmZ71pAw5Lc08Rt")
        .assert();
    let mut texts = ["r.html", "r.json", "r.xml", "r.md"]
        .map(|name| dir.read(name))
        .to_vec();
    texts.push(shown.code(1).stdout_text());
    for text in texts {
        assert!(text.contains("api-key"), "{text}");
        for piece in ["k3Jx", "08Rt", "Zq81"] {
            assert!(!text.contains(piece), "{text}");
        }
    }
    assert!(dir.read("r.json").contains("using <cassette:env:MY_TOKEN>"));
}

#[test]
fn what_was_taken_out_is_counted_by_kind_and_once() {
    let removed_from = |line: &str| {
        let env = BTreeMap::new();
        let (mut redactor, _) = Redactor::new(Scrubber::default(), &[], &env, Path::new("/srv/a"));
        redactor.push(0, Frame::Data(Stream::Stdout, line.into()));
        redactor.removed()
    };
    assert_eq!(removed_from("plain"), Removed::default());
    let mut removed = removed_from("A_TOKEN=a1b2c3d4e5 B_TOKEN=f6g7h8i9j0 a1b2c3d4e5 in /srv/a");
    removed.merge(removed_from("C_TOKEN=a1b2c3d4e5 db://ann:Tr0ub4dor@db"));
    assert_eq!(
        removed.to_string(),
        "1 password in a URL, 2 values named like secrets, 1 folder's path"
    );
}
