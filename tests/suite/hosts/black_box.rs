//! A black box, which takes its prompt on stdin, with one mistake.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use claude_cassette::decode::{self, Ending, Options, Outcome, Retry, Verdict};
use signal_hook::consts::{SIGINT, SIGPIPE, SIGSEGV, SIGTERM};

pub const BUGS: super::Bugs = &[
    (
        "crashes-on-an-api-error",
        "crash",
        "api/overloaded api/server-error",
    ),
    (
        "puts-the-prompt-in-argv",
        "prompt",
        "call/prompt-like-a-flag call/long-prompt",
    ),
    ("cuts-a-long-prompt", "prompt", "call/long-prompt"),
    ("echoes-the-prompt", "prompt", "call/prompt-backslashes"),
    ("joins-the-prompts-lines", "prompt", "call/prompt-lines"),
    ("sends-only-ascii", "prompt", "call/prompt-unicode"),
    (
        "formats-the-prompt",
        "prompt",
        "call/prompt-like-a-template",
    ),
    (
        "allows-two-seconds-of-silence",
        "false_failure",
        "process/slow-*",
    ),
    (
        "restarts-its-deadline-at-each-line",
        "false_success hang",
        "process/deadline-is-total",
    ),
    (
        "has-no-deadline-while-a-tool-runs",
        "hang",
        "process/stall-in-a-tool",
    ),
    (
        "dies-of-a-broken-pipe",
        "crash",
        "process/exit-before-reading",
    ),
    (
        "has-no-signal-handler",
        "cli_left_running",
        "process/ctrl-c process/terminated",
    ),
    ("ignores-signals", "late", "process/ctrl-c"),
    ("has-lost-its-tools-flag", "arguments", "tools/no-shell"),
    (
        "has-lost-its-retries",
        "no_retry",
        "retry/529 retry/429 retry/500 retry/stalled-stream",
    ),
];

const TICK: Duration = Duration::from_millis(10);

/// Prints the answer or the error, and returns the exit code.
pub fn run(bug: &str) -> i32 {
    let timeout_ms = std::env::var("TIMEOUT_MS").unwrap().parse().unwrap();
    let host = BlackBox {
        bug,
        prompt: mangled(bug, io::read_to_string(io::stdin()).unwrap()),
        timeout: Duration::from_millis(timeout_ms),
        is_signalled: Arc::default(),
    };
    if bug != "has-no-signal-handler" {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&host.is_signalled)).unwrap();
        }
    }
    let mut verdict = host.ask();
    if verdict.retry == Retry::Backoff && bug != "has-lost-its-retries" {
        thread::sleep(Duration::from_millis(100));
        verdict = host.ask();
    }
    match verdict.text {
        Some(answer) => {
            println!("{answer}");
            0
        }
        None => {
            eprintln!("{}", verdict.error.unwrap_or_default());
            1
        }
    }
}

fn mangled(bug: &str, prompt: String) -> String {
    match bug {
        "cuts-a-long-prompt" => prompt.chars().take(100_000).collect(),
        "echoes-the-prompt" => prompt.replace("\\n", "\n"),
        "joins-the-prompts-lines" => Vec::from_iter(prompt.split_whitespace()).join(" "),
        "sends-only-ascii" => prompt.replace(|c: char| !c.is_ascii(), "?"),
        "formats-the-prompt" => prompt.replace("%s", "").replace("{{", "{"),
        _ => prompt,
    }
}

struct BlackBox<'a> {
    bug: &'a str,
    prompt: String,
    timeout: Duration,
    is_signalled: Arc<AtomicBool>,
}

impl BlackBox<'_> {
    fn ask(&self) -> Verdict {
        let stdout = tempfile::NamedTempFile::new().unwrap();
        let mut stderr = tempfile::tempfile().unwrap();
        let mut cli = match self.start(stdout.reopen().unwrap(), stderr.try_clone().unwrap()) {
            Ok(cli) => cli,
            Err(error) => return Verdict::failure(Outcome::Failed, error.to_string()),
        };
        let printed = || std::fs::read_to_string(&stdout).unwrap();
        if let Err(outcome) = self.follow(&mut cli, printed) {
            cli.kill().and_then(|()| cli.wait()).unwrap();
            return Verdict::failure(outcome, outcome.to_string());
        }
        stderr.rewind().unwrap();
        let ending = Ending {
            exit_code: cli.wait().unwrap().code(),
            stderr: &io::read_to_string(stderr).unwrap(),
        };
        let verdict = decode::verdicts(printed().as_bytes(), Options::default(), &ending).remove(0);
        if self.bug == "crashes-on-an-api-error" && verdict.status.is_some() {
            die_of(SIGSEGV);
        }
        verdict
    }

    fn start(&self, stdout: File, stderr: File) -> io::Result<Child> {
        let mut command = Command::new("claude");
        command.args(["-p", "--output-format=stream-json", "--verbose"]);
        command.arg("--allowedTools=Bash,Read");
        if self.bug != "has-lost-its-tools-flag" {
            command.arg("--tools=Read");
        }
        let mut input = self.prompt.as_str();
        if self.bug == "puts-the-prompt-in-argv" {
            command.arg(std::mem::take(&mut input));
        }
        command.process_group(0).stdin(Stdio::piped());
        let mut cli = command.stdout(stdout).stderr(stderr).spawn()?;
        let written = cli.stdin.take().unwrap().write_all(input.as_bytes());
        if written.is_err() && self.bug == "dies-of-a-broken-pipe" {
            die_of(SIGPIPE);
        }
        Ok(cli)
    }

    /// Waits for the CLI to exit, or returns why it is to be stopped.
    fn follow(&self, cli: &mut Child, printed: impl Fn() -> String) -> Result<(), Outcome> {
        let started = Instant::now();
        let mut last_output = started;
        let mut output = String::new();
        while cli.try_wait().unwrap().is_none() {
            thread::sleep(TICK);
            if self.is_signalled.load(Relaxed) && self.bug != "ignores-signals" {
                return Err(Outcome::Interrupted);
            }
            let latest = printed();
            if latest != output {
                output = latest;
                last_output = Instant::now();
            }
            let is_late = match self.bug {
                "allows-two-seconds-of-silence" => last_output.elapsed() > Duration::from_secs(2),
                "restarts-its-deadline-at-each-line" => last_output.elapsed() > self.timeout,
                "has-no-deadline-while-a-tool-runs" if output.contains("\"tool_use\"") => false,
                _ => started.elapsed() > self.timeout,
            };
            if is_late {
                return Err(Outcome::TimedOut);
            }
        }
        Ok(())
    }
}

fn die_of(signal: i32) {
    signal_hook::low_level::emulate_default_handler(signal).unwrap();
}
