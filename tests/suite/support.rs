use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use claude_cassette::__internal::cassette::{Run, Stream};
use claude_cassette::__internal::real::scripted_host::{HostStep, drive};
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_claude-cassette");
pub const STREAM: &str = "--output-format stream-json --verbose";
pub const ID: &str = "11111111-1111-4111-8111-111111111111";

/// A scratch folder in which commands run with a bare environment.
pub struct Place(TempDir);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Place {
    pub fn new() -> Self {
        let place = Place(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        // First on PATH, so that no test can fall through to a `claude` of the machine.
        place.script("bin/claude", "echo 'fell through to PATH' >&2; exit 97");
        std::os::unix::fs::symlink(PROGRAM, place.path("bin/claude-cassette")).unwrap();
        fs::create_dir(place.path("home")).unwrap();
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Written by a child, so that no other test's fork can hold it open when it is run.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write(&format!("{name}.text"), format!("#!/bin/sh\n{body}\n"));
        assert!(
            Command::new("cp")
                .arg(self.path(&format!("{name}.text")))
                .arg(self.path(name))
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.path("home"));
        command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", self.path("bin").display()),
        );
        command
            .env("CLAUDE_CASSETTE_CACHE", self.path("cache"))
            .stdin(std::process::Stdio::null());
        command
    }

    pub fn sh(&self, line: &str) -> Output {
        self.command("/bin/sh")
            .args(["-c", line])
            .output()
            .unwrap()
            .into()
    }

    /// Runs `claude-cassette` with these shell words.
    pub fn cli(&self, words: &str) -> Output {
        self.sh(&format!("claude-cassette {words}"))
    }

    /// Plays `moves` to the shim in `fake/`, with stream input.
    pub fn converse(&self, args: &[&str], moves: &[&str]) -> Run {
        let mut command = self.command(self.path("fake/claude"));
        command
            .args(STREAM.split(' '))
            .args(["--input-format", "stream-json"])
            .args(args);
        let moves: Vec<HostStep> = moves.iter().map(|step| step.parse().unwrap()).collect();
        drive(&mut command, &moves, Duration::from_secs(30)).unwrap()
    }

    pub fn with_shim(words: &str) -> Self {
        let place = Place::new();
        place.cli(&format!("shim fake {words}")).ok();
        place
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Output {
            code: claude_cassette::__internal::sys::Exit::from(output.status)
                .shell_code()
                .into(),
            stdout,
            stderr,
        }
    }
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "stdout: {}\nstderr: {}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stderr.contains(words) || self.stdout.contains(words),
            "no `{words}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn events(run: &Run) -> Vec<Value> {
    lines(&String::from_utf8(run.bytes(Stream::Stdout)).unwrap())
}

pub fn stderr(run: &Run) -> String {
    String::from_utf8(run.bytes(Stream::Stderr)).unwrap()
}

#[track_caller]
pub fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events
        .iter()
        .filter(|event| event["type"] == kind || event["subtype"] == kind)
        .collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie has ended too: in a container, nobody may reap it.
pub fn is_running(pid: &str) -> bool {
    let state = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    let asked = || {
        Command::new("kill")
            .args(["-0", pid.trim()])
            .output()
            .is_ok_and(|output| output.status.success())
    };
    if cfg!(target_os = "linux") {
        state.is_ok_and(|state| !state.contains(") Z "))
    } else {
        asked()
    }
}
