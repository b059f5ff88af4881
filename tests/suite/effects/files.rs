//! Files, in and outside git, in each format.

use predicates::prelude::*;
use predicates::str::contains;
use serde_json::json;

use super::{REPOSITORY, Twins};
use crate::support::{OutputText, STREAM_JSON};

const FILES: &str = r#"mkdir -p old/deep keep folder; echo a > changed; echo b > deleted; echo c > old/deep/c
echo d > keep/d; seq 3000 > big; seq 9000 > moved; echo e > tool; echo f > folder/f; echo g > file
printf 'x\0\377' > binary; printf 'a\r\nb' > crlf; ln -s changed link; echo build > .gitignore
mkdir -p hollow/deep unfilled"#;

const WORK: &str = r#"mkdir -p new/deep; echo new > 'new/deep/é "x"'; : > empty; echo more >> changed; rm deleted keep/d
rm -r old folder file; echo now > folder; mkdir file; echo in > file/in; mv moved new/moved
sed 's/^1500$/middle/' big > big.new; mv big.new big; chmod +x tool; printf '\1' >> binary
printf 'c\r\n' >> crlf; rm link; ln -s ../big new/link; echo s > private; chmod 600 private
mkdir -p made/deep new/bare; rm -r hollow; echo u > unfilled/u"#;

#[test]
fn every_kind_of_change_is_made_again() {
    for setup in [FILES.into(), format!("{FILES}\n{REPOSITORY}")] {
        let twins = Twins::new(&setup, WORK);
        let cassette = twins.round_trip();
        assert!(cassette.contains(r#"{"edits":[{"line":1500,"old":"1500\n","new":"middle\n"}]}"#));
        assert!(cassette.len() < 5000, "{cassette}");
        // Each file is now as the turn leaves it.
        twins.replay().success();
        twins.assert_same();
    }
}

#[test]
fn the_folder_may_be_a_new_one_in_a_repository() {
    Twins::new(REPOSITORY, "echo a > a; mkdir -p b/c")
        .with_host("mkdir new; cd new; claude -p work")
        .round_trip();
}

#[test]
fn line_ends_that_git_converts_are_kept() {
    let setup =
        format!("printf 'a\\r\\n' > a; echo '* text eol=crlf' > .gitattributes\n{REPOSITORY}");
    Twins::new(&setup, r"printf 'b\r\n' >> a; git commit -qam more").round_trip();
}

#[test]
fn a_repository_inside_the_folder_has_its_files_recorded() {
    let setup = format!("mkdir inner; cd inner; echo a > a\n{REPOSITORY}");
    Twins::new(&setup, "echo b >> inner/a; echo c > inner/c").round_trip();
}

#[test]
fn the_files_of_a_submodule_are_recorded() {
    let setup = format!(
        "mkdir inner; cd inner; echo a > a; echo b > b; echo c > c\n{REPOSITORY}\ncd ..\n{REPOSITORY}"
    );
    let twins = Twins::new(&setup, "echo more >> inner/$2; echo new > inner/new-$2")
        .with_host("claude -p a; claude -p b; claude -p a");
    twins.record().success().stderr(contains("leave out").not());
    twins.replay().success();
    let files = "cd inner; git status --short; cat *";
    assert_eq!(twins.sh("two", files), twins.sh("one", files));
}

#[test]
fn a_work_tree_inside_the_folder_belongs_to_its_own_run() {
    let host = "git worktree add -q inner; (cd inner; claude -p in) & claude -p out; wait";
    let twins = Twins::new(REPOSITORY, "sleep 0.1; echo $2 > $2; sleep 0.2").with_host(host);
    assert_eq!(twins.round_trip().matches(r#""effect":"#).count(), 2);
}

#[test]
fn ignored_files_and_those_of_the_host_are_no_effects() {
    let work = "mkdir -p build/bare; echo x > build/x; echo a > a; echo noise; sleep 0.1";
    let host = "echo $$ > before; claude -p work 2>&1 | tee log; echo $$ > after";
    let twins = Twins::new("echo build > .gitignore", work).with_host(host);
    twins
        .record()
        .success()
        .stderr(contains("with 1 effect in"));
    twins.replay().success();
    assert_eq!(
        twins.sh("two", "ls; sort log"),
        "a\nafter\nbefore\nlog\nDone.\nnoise\n"
    );
}

#[test]
fn the_cassette_is_no_effect_and_a_file_with_a_like_name_is() {
    let twins = Twins::new("", "echo a > out.txt");
    let recorded = twins.run_in("one", "record --effects -o one/out --claude real");
    recorded.success().stderr(contains("with 1 effect in"));
    assert!(twins.dir.read("one/out").contains(r#""path":"out.txt""#));
}

#[test]
fn an_unexpected_file_is_left_alone_and_nothing_is_written() {
    for (difference, path) in [
        ("echo mine > changed", "changed"),
        ("echo mine > deleted", "deleted"),
        ("echo mine > empty", "empty"),
        ("echo mine >> big", "big"),
        ("echo mine > folder/mine", "folder"),
    ] {
        let twins = Twins::new(FILES, WORK);
        twins.record().success();
        let before = twins.sh("two", &format!("{difference}\n{}", super::STATE));
        let message = format!("{path} is neither as it was before");
        twins.replay().code(125).stderr(contains(message));
        assert_eq!(twins.sh("two", super::STATE), before);
    }
}

#[test]
fn a_missing_file_is_called_missing_and_nothing_is_written() {
    for path in ["changed", "moved"] {
        let twins = Twins::new(FILES, WORK);
        twins.record().success();
        let before = twins.sh("two", &format!("rm {path}\n{}", super::STATE));
        let message = format!("{path}, which the recorded turn changed, is missing");
        twins.replay().code(125).stderr(contains(message));
        assert_eq!(twins.sh("two", super::STATE), before);
    }
}

#[test]
fn effects_need_the_option_and_the_option_needs_effects() {
    let twins = Twins::new("", "echo a > a");
    twins.record().success();
    twins
        .run_in("two", "replay c")
        .code(2)
        .stderr(contains("Add --effects"));
    twins
        .run_in("two", "record -o c --claude real")
        .code(2)
        .stderr(contains("would lose them"));
    twins
        .dir
        .cli("drift c --claude real --update")
        .code(2)
        .stderr(contains("--update would lose"));
    twins.dir.write(
        "d",
        r#"{"claude_cassette":1,"source":"derived","base":"c"}"#,
    );
    twins.run_in("two", "replay d").code(2);
    twins
        .run_in("two", "replay c --ignore effects")
        .success()
        .stdout("Done.\n");
    assert_eq!(twins.sh("two", "ls"), "");
    twins
        .run_in("two", "replay hello --effects")
        .code(2)
        .stderr(contains("would do nothing"));
    twins.run_in("two", "replay d --effects").success();
    twins.assert_same();
}

#[test]
fn a_recording_without_the_option_says_if_files_changed() {
    let hint = || contains("record with --effects");
    let committed = format!("echo a > a\n{REPOSITORY}");
    for (setup, work, is_changed) in [
        ("", "echo b > b", true),
        ("echo a > a", "rm a", true),
        (&committed, "rm a", true),
        (&committed, "echo b > a; git commit -qam b", true),
        ("echo a > a", "cat a", false),
        (&committed, "cat a", false),
    ] {
        // A file's time may lag behind the clock, and no real CLI starts that quickly.
        let twins = Twins::new(setup, &format!("sleep 0.05; {work}"))
            .with_host("echo x > mine; claude -p work > log; echo y > mine");
        let said = twins
            .run_in("one", "record -o c --claude real")
            .success()
            .stderr_text();
        assert_eq!(hint().eval(&said), is_changed, "{work}: {said}");
        assert!(twins.dir.read("c").starts_with(r#"{"claude_cassette":1,"#));
    }
}

#[test]
fn secrets_and_folders_are_taken_out_and_live_ones_stay() {
    let token = |letter: &str| format!("ghp_{}", format!("{letter}1B2c3").repeat(6));
    let setup = format!("printf 'TOKEN={}\\nroot=%s\\n' \"$PWD\" > env", token("a"));
    let work = format!(
        "echo more >> env; echo \"{} $PWD/x\" > new; printf '\\0%s\\377' {0} > binary",
        token("b")
    );
    let twins = Twins::new(&setup, &work);
    let said = twins.record().success().stderr_text();
    assert!(said.contains("1 token"), "{said}");
    let cassette = twins.dir.read("c");
    assert!(
        !cassette.contains("ghp_") && !cassette.contains("/one"),
        "{cassette}"
    );

    twins.sh("two", &setup.replace(&token("a"), &token("c")));
    twins.replay().success();
    let two = twins.dir.path("two").display().to_string();
    assert_eq!(
        twins.dir.read("two/env"),
        format!("TOKEN={}\nroot={two}\nmore\n", token("c"))
    );
    assert_eq!(
        twins.dir.read("two/new"),
        format!("<cassette:secret> {two}/x\n")
    );
    assert_eq!(
        std::fs::read(twins.dir.path("two/binary")).unwrap(),
        b"\0<cassette:secret>\xff"
    );

    twins.dir.write("c", cassette.replace("more", &token("d")));
    twins
        .dir
        .cli("check c")
        .code(1)
        .stdout(contains("left in this effect"));
}

#[test]
fn text_that_looks_like_a_placeholder_is_kept() {
    Twins::new(
        "echo '<cassette:cwd>' > a",
        "echo '<cassette:home> x' | tee -a a > b",
    )
    .round_trip();
}

#[test]
fn a_masked_value_is_live_in_names_and_contents() {
    let host = r#"id=job-${PWD##*/}-1; echo "for $id" > task; claude -p "$id""#;
    let twins = Twins::new("", r#"echo "did $2" | tee -a task > "$2.md""#).with_host(host);
    twins.record().success();
    twins
        .run_in("two", r"replay c --effects --mask 'job-\w+-1'")
        .success();
    assert_eq!(
        twins.sh("two", "cat job-two-1.md task"),
        "did job-two-1\nfor job-two-1\ndid job-two-1\n"
    );
}

/// The lines of a tool call and its result, as commands that print them.
pub fn tool(id: &str, name: &str, input: serde_json::Value) -> String {
    let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    [("assistant", call), ("user", result)]
        .map(|(kind, block)| json!({"type": kind, "message": {"content": [block]}}))
        .map(|event| format!("printf '%s\\n' '{event}'\n"))
        .concat()
}

pub const RESULT: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"num_turns":2,"result":"Done."}'"#;

#[test]
fn a_write_and_an_edit_are_made_before_their_results() {
    // Both have happened by the time that the recorder reads the first result.
    let cli = [
        "printf 'one\\n2\\n' > a; echo b > b\n",
        &tool(
            "1",
            "Write",
            json!({"file_path": "a", "content": "one\ntwo\n"}),
        ),
        r#"echo '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool"}}'; read reply
"#,
        &tool(
            "2",
            "Edit",
            json!({"file_path": "a", "old_string": "two", "new_string": "2"}),
        ),
        RESULT,
    ];
    let host = format!(
        r#"mkfifo ../in$$; exec 3<> ../in$$; echo '{{"type":"user","message":{{"role":"user","content":"work"}}}}' >&3
claude {STREAM_JSON} --input-format stream-json <&3 | while read -r line; do case $line in
  *control_request*) cat a; echo '{{"type":"control_response","response":{{"request_id":"r"}}}}' >&3;;
  *num_turns*) cat a b;;
esac; done"#
    );
    let cli = format!("read prompt\n{}", cli.concat());
    let twins = Twins::with_cli("", &cli).with_host(&host);
    twins.record().success();
    twins.replay().success().stdout("one\ntwo\none\n2\nb\n");
}

#[test]
fn what_the_host_changes_between_turns_is_no_effect() {
    let cli = format!("while read prompt; do echo turn >> a; {RESULT}; done");
    let host = format!(
        r#"mkfifo ../in$$ ../out$$; claude {STREAM_JSON} --input-format stream-json < ../in$$ > ../out$$ &
exec 3> ../in$$ 4< ../out$$
for turn in 1 2; do
  echo $$ > mine; echo host >> a; echo '{{"type":"user","message":{{"role":"user","content":"work"}}}}' >&3; read result <&4; cat a
done; rm mine; exec 3>&-; wait"#
    );
    let twins = Twins::with_cli("", &cli).with_host(&host);
    assert!(!twins.round_trip().contains("mine"));
}

#[test]
fn concurrent_runs_keep_to_their_own_folders() {
    let host = "for name in a b c; do (cd $name; claude -p $name) & done; wait";
    Twins::new(
        "mkdir a b c",
        "echo $2 > first; sleep 0.1; echo $2 > second",
    )
    .with_host(host)
    .round_trip();
}

#[test]
fn equal_calls_get_the_run_that_changed_their_own_files() {
    let host = |order| format!("for name in {order}; do (cd $name; claude -p work); done");
    let twins = Twins::new("mkdir a b; echo a > a/x; echo b > b/x", "echo more >> x")
        .with_host(&host("a b"));
    twins.record().success();
    let twins = twins.with_host(&host("b a"));
    twins.replay().success();
    twins.assert_same();
}

#[test]
fn a_retry_with_effects_stays_after_the_failure() {
    let agent = "[ -e $PWD.tried ] || { touch $PWD.tried; echo Busy. ; exit 1; }; echo more >> x";
    Twins::new("echo x > x", agent)
        .with_host("! claude -p work && claude -p work")
        .round_trip();
}

#[test]
fn a_killed_run_has_its_changes() {
    let host = "claude -p work & until [ -s a ]; do sleep 0.02; done; kill $!; wait";
    Twins::with_cli("", "echo a > a; exec sleep 30")
        .with_host(host)
        .round_trip();
}

#[test]
fn what_cannot_be_saved_is_reported() {
    let twins = Twins::new("", "ln -s /etc/hosts link; echo a > a");
    twins
        .record()
        .success()
        .stderr(contains("leave out a change: the link `link` points out"));

    if cfg!(target_os = "linux") {
        let twins = Twins::new(
            REPOSITORY,
            r"echo a > $(printf 'a\377'); git add -A; git commit -qm a",
        );
        twins
            .record()
            .success()
            .stderr(contains("whose name is not UTF-8"));
        twins.replay().success();
        assert_eq!(twins.sh("two", "git ls-tree HEAD; git status --short"), "");
    }

    let outside = tool("1", "Write", json!({"file_path": "../x", "content": ""}));
    let cli = format!("echo a > a; git stash -qu\n{outside}{RESULT}");
    Twins::with_cli(REPOSITORY, &cli)
        .with_host(&format!("claude -p work {STREAM_JSON}"))
        .record()
        .stderr(contains("../x, which is outside"))
        .stderr(contains("git's stash"));

    let twins = Twins::new("", "head -c 33554433 /dev/zero > huge");
    twins
        .record()
        .code(125)
        .stderr(contains("`huge` is over the limit of 32 MiB"));
    assert!(!twins.dir.path("c").exists());
}

#[test]
fn show_and_diff_name_the_effects() {
    let setup = format!("echo a > a; echo b > b\n{REPOSITORY}");
    let twins = Twins::new(
        &setup,
        "echo x > a; mv b c; git add -A; git commit -qm 'Fix it'",
    );
    twins.record().success();
    let shown = twins.dir.cli("show c").success().stdout_text();
    let effects: Vec<_> = shown
        .lines()
        .filter_map(|line| Some(line.split_once("** ")?.1))
        .collect();
    assert_eq!(
        effects,
        [
            "deletes b",
            "changes a",
            "moves b to c",
            "commits \"Fix it\" [a, b, c]",
            "sets HEAD to new commit 1"
        ]
    );
    twins
        .run_in("two", "record --effects -o same --claude real")
        .success();
    twins.dir.cli("diff c same").success();
    twins.dir.write(
        "other",
        twins
            .dir
            .read("c")
            .replacen(r#""path":"a""#, r#""path":"z""#, 1),
    );
    twins
        .dir
        .cli("diff c other")
        .code(1)
        .stdout(contains("- effect changes a\n+ effect changes z\n"));
}

#[test]
fn a_utf16_file_is_redacted_too() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let work =
        format!("{{ printf '\\377\\376'; echo \"{token} $PWD\" | iconv -t UTF-16LE; }} > out");
    let twins = Twins::new("true", &work);
    twins.record().success();
    twins.replay().success();
    let text = format!(
        "\u{feff}<cassette:secret> {}\n",
        twins.dir.path("two").display()
    );
    let expected = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(std::fs::read(twins.dir.path("two/out")).unwrap(), expected);
}
