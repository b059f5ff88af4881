//! What every platform must do. Where a test needs another process, it starts this binary again.

mod channel;
mod files;
mod processes;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::*;

const LONG: Duration = Duration::from_secs(60);

const ROLE_VARIABLE: &str = "SYS_TEST_ROLE";
const FILE_VARIABLE: &str = "SYS_TEST_FILE";

/// Each stubborn process is on it while it lives.
const STUBBORN: Roster = Roster(1);

const APPENDS: usize = 300;

/// What this binary does when a test starts it.
#[derive(Clone, Copy, strum::Display, strum::EnumString)]
enum Role {
    /// Copies stdin to stdout, prints to stderr, and exits with 3.
    Echo,
    /// Ignores every request to end.
    Stubborn,
    /// Starts a stubborn child and stays.
    Parent,
    /// Starts a stubborn child and exits.
    Deserter,
    /// Runs a parent as a job.
    JobOwner,
    /// Runs a parent as a group.
    GroupOwner,
    /// Appends lines to the file.
    Appender,
    /// Ends as the JSON of an exit in the file says.
    Imitator,
}

impl Role {
    /// `file` is the roster's, unless the role says otherwise.
    fn command(self, file: &Path) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["sys::tests::play_a_role", "--exact", "--ignored"]);
        command.env(ROLE_VARIABLE, self.to_string());
        command.env(FILE_VARIABLE, file);
        command
    }
}

#[test]
#[ignore = "the other tests start it"]
#[allow(clippy::zombie_processes)]
fn play_a_role() {
    let Ok(role) = env::var(ROLE_VARIABLE) else {
        return;
    };
    let path = std::path::PathBuf::from(env::var_os(FILE_VARIABLE).unwrap());
    let start_child = || {
        let mut child = Role::Stubborn.command(&path);
        child.stdin(Stdio::null()).spawn().unwrap()
    };
    match role.parse().unwrap() {
        Role::Echo => {
            io::copy(&mut Blocking(io::stdin()), &mut Blocking(io::stdout())).unwrap();
            io::stderr().write_all(b"oops").unwrap();
            Exit::Code(3).imitate();
        }
        Role::Stubborn => {
            set_on_termination(&Default::default()).unwrap();
            let file = open(&path);
            STUBBORN.join(&file);
            thread::sleep(LONG * 2);
        }
        Role::Parent => {
            Blocking(io::stdout()).write_all(b"started").unwrap();
            start_child().wait().unwrap();
        }
        Role::Deserter => drop(start_child()),
        Role::JobOwner => {
            // Under `nohup` this process would inherit an ignored SIGHUP.
            // SAFETY: the default action runs no code of ours.
            #[cfg(unix)]
            #[allow(unsafe_code)]
            unsafe {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
            }
            let _job = Job::start(Role::Parent.command(&path), Vec::new()).unwrap();
            thread::sleep(LONG * 2);
        }
        Role::GroupOwner => {
            let _group = Group::spawn(Role::Parent.command(&path), LONG, || (), drop).unwrap();
            thread::sleep(LONG * 2);
        }
        Role::Appender => {
            let file = open(&path);
            let line = format!("{:099}\n", std::process::id());
            for _ in 0..APPENDS {
                append(&file, line.as_bytes()).unwrap();
            }
        }
        Role::Imitator => {
            let exit: Exit = serde_json::from_reader(open(&path)).unwrap();
            exit.imitate();
        }
    }
}

fn open(path: &Path) -> File {
    let mut options = File::options();
    options.read(true).append(true).create(true);
    options.open(path).unwrap()
}

fn comes_true(condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + LONG;
    while !condition() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    condition()
}
