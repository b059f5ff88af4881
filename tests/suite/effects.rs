//! `record --effects` around shell scripts that stand for the real CLI, and the replay of that.

mod commits;
mod files;
mod hooks;

use assert_cmd::assert::Assert;

use crate::support::{OutputText, TestDir};

/// Makes the current folder a repository with one commit. Its hash depends on the folder's name.
pub const REPOSITORY: &str = r#"git init -q -b main .
git config user.name "Owner of ${PWD##*/}"; git config user.email "${PWD##*/}@example.com"
git add -A; git commit -q --allow-empty -m start"#;

/// Prints all that a host can see of the folder, apart from hashes, dates and the configured user.
const STATE: &str = r#"find . -name .git -prune -o -print | sort | while IFS= read -r path; do
  printf '%s %s ' "$(ls -ld "$path" | cut -c1-10)" "$path"
  if [ -L "$path" ]; then readlink "$path"; elif [ -f "$path" ]; then cksum < "$path"; else echo; fi
done
[ -e .git ] || exit 0
git diff-files --name-only; git status --short; git ls-files --stage; git symbolic-ref -q HEAD
git for-each-ref --format='%(refname) %(objecttype) %(subject)'
for tip in HEAD $(git for-each-ref --format='%(refname)'); do
  git log --first-parent --format='%T %B' $tip; git log --format='%T' $tip | sort
done; git fsck --no-dangling 2>&1 | grep -v notice; true"#;

/// A recording in the folder `one`, and its replay in the folder `two`.
struct Twins {
    dir: TestDir,
    host: String,
}

impl Twins {
    /// `setup` fills each folder, and `agent` is what the CLI does before it answers.
    fn new(setup: &str, agent: &str) -> Self {
        Twins::with_cli(setup, &format!("{{ {agent}\n}} >&2; echo Done."))
    }

    fn with_cli(setup: &str, cli: &str) -> Self {
        let dir = TestDir::new();
        let version = "[ \"$1\" = --version ] && echo '2.1.1 (Claude Code)' && exit";
        dir.script("real", &format!("{version}\nset -e\n{cli}"));
        for folder in ["one", "two"] {
            dir.shell(&format!("set -e; mkdir {folder}; cd {folder}\n{setup}"))
                .success();
        }
        let host = "claude -p work".into();
        Twins { dir, host }
    }

    fn with_host(mut self, host: &str) -> Self {
        self.host = host.into();
        self
    }

    fn run_in(&self, folder: &str, args: &str) -> Assert {
        let mut command = self
            .dir
            .command(&format!("claude-cassette {args} -- sh -c"));
        command.arg(format!("set -e; cd {folder}\n{}", self.host));
        command.assert()
    }

    fn record(&self) -> Assert {
        self.run_in("one", "record --effects -o c --claude real")
    }

    fn replay(&self) -> Assert {
        self.run_in("two", "replay --effects c")
    }

    /// What a shell script prints in a folder.
    #[track_caller]
    fn sh(&self, folder: &str, script: &str) -> String {
        let ran = self.dir.shell(&format!("cd {folder}\n{script}"));
        ran.success().stdout_text()
    }

    /// Records and replays, and expects both to leave the same. Returns the cassette.
    #[track_caller]
    fn round_trip(&self) -> String {
        self.record().success();
        self.dir.cli("check c").success();
        self.replay().success();
        self.assert_same();
        self.dir.read("c")
    }

    #[track_caller]
    fn assert_same(&self) {
        let cassette = self.dir.read("c");
        snapbox::assert_data_eq!(
            self.sh("two", STATE),
            snapbox::Data::text(self.sh("one", STATE)).raw()
        );
        assert!(cassette.contains(r#""effect":"#), "{cassette}");
    }
}
