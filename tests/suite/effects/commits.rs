//! Commits, branches and the index. The two repositories never have the same hashes.

use predicates::str::contains;

use super::{REPOSITORY, STATE, Twins};
use crate::support::OutputText;

fn in_repository(agent: &str) -> Twins {
    let setup = format!(
        "echo a > a; seq 2000 > big; mkdir sub; echo s > sub/s\n{REPOSITORY}
git branch other; echo b > b; git add b; git commit -qm second"
    );
    Twins::new(&setup, agent)
}

#[test]
fn the_repository_is_left_as_the_run_left_it() {
    for agent in [
        "echo x > x; git rm -q a; chmod +x b; git add -A; git commit -qm one -m body",
        "echo 1 >> big; git commit -qam one; echo 2 >> big; git commit -qam two; echo 3 >> big",
        "echo 1 > a; git add a; echo 2 > a; git mv b c; git rm -q --cached big",
        "git checkout -qb fix; ln -s a link; git add link; git commit -qm link",
        "git checkout -qb fix; echo x > x; git add x; git commit -qm x; git checkout -q main",
        "echo x > b; git commit -qa --amend -m amended",
        "git reset -q HEAD~1",
        "git checkout -q other",
        "git checkout -q --detach HEAD~1; git commit -q --allow-empty -m detached",
        "git checkout -q other; echo o > o; git add o; git commit -qm o; git checkout -q main; git merge -q --no-edit other; git branch -qd other",
        "git tag light; git tag -a v1 -m release HEAD~1; git branch -m renamed",
        "git rm -qr sub; echo file > sub; git add sub; git commit -qm swap",
    ] {
        println!("{agent}");
        in_repository(agent).round_trip();
    }
}

#[test]
fn a_turn_may_make_the_repository() {
    let agent =
        "git init -q -b trunk; git config user.name Agent; git config user.email agent@example.com
echo b > b; git add -A; git commit -qm first";
    let twins = Twins::new("echo a > a", agent);
    twins.round_trip();
    assert_eq!(twins.sh("two", "git log --format=%an"), "Agent\n");
}

#[test]
fn a_second_replay_makes_no_second_commit() {
    let twins = in_repository("echo x > x; git add x; git commit -qm x");
    twins.round_trip();
    twins.replay().success();
    twins.assert_same();
}

#[test]
fn the_configured_user_is_the_live_one_and_another_author_is_kept() {
    let twins = in_repository(
        "git commit -q --allow-empty -m own; git commit -q --allow-empty -m other --author 'Bot <bot@example.com>'",
    );
    assert!(!twins.round_trip().contains("Owner"));
    let people = "git log -2 --format='%an/%cn'";
    assert_eq!(
        twins.sh("two", people),
        "Bot/Owner of two\nOwner of two/Owner of two\n"
    );

    twins.sh(
        "two",
        "git reset -q HEAD~2; git config --remove-section user; git config user.useConfigOnly true",
    );
    twins.replay().success();
    assert_eq!(
        twins.sh("two", people),
        "Bot/claude-cassette\nclaude-cassette/claude-cassette\n"
    );
}

#[test]
fn a_sign_off_is_the_live_users() {
    let twins = in_repository("git commit -q --allow-empty --signoff -m own");
    twins.record().success();
    twins.dir.cli("check c").success();
    let cassette = twins.dir.read("c");
    assert!(
        !cassette.contains("Owner") && !cassette.contains("one@"),
        "{cassette}"
    );
    twins.replay().success();
    assert_eq!(
        twins.sh("two", "git log -1 --format=%b"),
        "Signed-off-by: Owner of two <two@example.com>\n\n"
    );
}

#[test]
fn hashes_in_the_output_and_in_files_are_the_live_ones() {
    let cli = r#"if [ $2 = first ]; then
  git commit -q --allow-empty -m one; git rev-parse HEAD > note; git add note; git commit -qm "After $(git log -1 --format=%h)"
fi; git log -3 --format='%h %H %s'"#;
    let twins = Twins::with_cli(REPOSITORY, cli).with_host("claude -p first; claude -p again");
    twins.record().success();
    let printed = twins.replay().success().stdout_text();
    assert_eq!(
        printed,
        twins.sh("two", "git log -3 --format='%h %H %s'").repeat(2)
    );
    assert_eq!(
        twins.dir.read("two/note"),
        twins.sh("two", "git rev-parse HEAD~1")
    );
    assert_eq!(twins.sh("two", "git status --short"), "");
}

#[test]
fn runs_in_linked_work_trees_commit_to_branches_with_random_names() {
    let host = r#"for task in a b; do git worktree add -q -b "$task-$$" "../$task-$$"; done
for task in a b; do (cd "../$task-$$"; claude -p $task) & done; wait
for task in a b; do git merge -q -m $task "$task-$$"; git worktree remove "../$task-$$"; git branch -qd "$task-$$"; done"#;
    let agent = "echo $2 > $2; git add $2; git commit -qm $2; sleep 0.1";
    let twins = Twins::new(REPOSITORY, agent).with_host(host);
    assert_eq!(twins.round_trip().matches(r#""parents""#).count(), 2);
}

#[test]
fn a_file_of_the_host_that_the_agent_commits_stays_the_hosts() {
    let twins = in_repository("git add -A; git commit -qm all")
        .with_host("echo \"made in ${PWD##*/}\" > mine; claude -p work");
    twins.record().success();
    assert!(!twins.dir.read("c").contains("made in"));
    twins.replay().success();
    assert_eq!(
        twins.sh("two", "git show HEAD:mine; git status --short"),
        "made in two\n"
    );
}

#[test]
fn a_run_may_work_in_a_folder_of_the_repository() {
    let twins = in_repository("echo x >> s; echo y > y; git add .; git commit -qm sub")
        .with_host("cd sub; claude -p work");
    twins.round_trip();
}

#[test]
fn another_repository_is_not_changed() {
    let commit = "echo x > x; git add x; git commit -qm x";
    for (agent, difference, host, message) in [
        (commit, "rm -rf .git", "", "the folder is in none"),
        (commit, "", "cd sub;", "1 level below the top"),
        (
            "git commit -q --amend -m new",
            "git commit -q --allow-empty -m mine",
            "",
            "would lose the commit \"mine\"",
        ),
        (
            "git checkout -qb fix",
            "git branch fix $(git commit-tree -m mine HEAD^{tree})",
            "",
            "would lose the commit \"mine\"",
        ),
        (
            "git checkout -q other",
            "git branch -qD other",
            "",
            "no commit at refs/heads/other",
        ),
    ] {
        let twins = in_repository(agent);
        twins.record().success();
        let before = twins.sh("two", &format!("{difference}\n{STATE}"));
        let twins = twins.with_host(&format!("{host} claude -p work"));
        twins.replay().code(125).stderr(contains(message));
        assert_eq!(twins.sh("two", STATE), before);
    }
}
