//! A host that handles the process itself, with one mistake in that or in reading its output.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use claude_cassette::decode;
use claude_cassette::decode::{Ending, Options, Outcome, Verdict};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

pub const BUGS: super::Bugs = &[
    (
        "never-reads-stderr",
        "false_failure",
        "process/stderr-flood",
    ),
    (
        "has-no-deadline",
        "hang",
        "process/stall process/silent-from-the-start",
    ),
    (
        "never-sends-sigkill",
        "cli_left_running",
        "process/ignores-sigterm",
    ),
    (
        "never-sends-sigterm",
        "no_sigterm",
        "process/asks-before-killing",
    ),
    (
        "signals-only-the-child",
        "children_left_running",
        "process/children-*",
    ),
    (
        "waits-for-the-end-of-stdout",
        "false_failure",
        "process/hang-after-result process/descendant-holds-stdout",
    ),
    (
        "kills-at-the-result",
        "early_signal",
        "session/left-to-save",
    ),
    (
        "writes-before-it-reads",
        "hang",
        "process/writes-before-reading",
    ),
    (
        "leaves-stdin-open",
        "stdin_left_open",
        "process/stdin-closed",
    ),
    (
        "fails-on-stderr",
        "false_failure",
        "process/stderr-is-no-failure",
    ),
    (
        "trusts-the-exit-code",
        "false_failure",
        "result/exit-1-after-success",
    ),
    (
        "caps-lines-at-64k",
        "false_failure",
        "framing/line-over-* answer/long",
    ),
    (
        "parses-every-line-strictly",
        "false_failure",
        "framing/noise framing/noise-like-json framing/json-that-is-no-event framing/blank-line \
         framing/clear-screen framing/lone-surrogate framing/invalid-utf8",
    ),
    (
        "splits-on-any-line-end",
        "false_failure",
        "framing/line-separators framing/crlf",
    ),
    (
        "drops-an-unfinished-line",
        "false_failure",
        "framing/no-final-newline",
    ),
    (
        "takes-a-read-for-whole-lines",
        "false_failure",
        "framing/split-* framing/many-lines-at-once",
    ),
    ("reads-latin-1", "wrong_answer", "answer/unicode"),
    (
        "keeps-the-first-line",
        "wrong_answer",
        "answer/several-lines",
    ),
    (
        "takes-the-last-line",
        "false_failure",
        "vocabulary/event-after-the-result",
    ),
    ("expects-one-object", "false_failure", "result/array"),
    (
        "puts-the-prompt-in-argv",
        "prompt",
        "call/prompt-like-a-flag call/long-prompt",
    ),
    (
        "passes-the-prompt-through-a-shell",
        "prompt",
        "call/prompt-whole",
    ),
    (
        "passes-its-environment-on",
        "environment",
        "call/nested-session",
    ),
    ("empties-the-environment", "environment", "call/login-kept"),
    ("runs-bare", "arguments", "call/not-bare"),
    ("loads-the-users-settings", "arguments", "call/isolated"),
    (
        "never-closes-stream-input",
        "late",
        "process/stream-input-closed",
    ),
    (
        "waits-out-initialize",
        "late",
        "process/exit-before-initialize",
    ),
    (
        "ignores-unknown-requests",
        "stdin",
        "control/unknown-request",
    ),
    (
        "answers-withdrawn-requests",
        "stdin",
        "control/withdrawn-request",
    ),
    (
        "only-drops-the-stream",
        "cli_left_running",
        "process/stop-reading",
    ),
];

/// The cases that need a way of calling the CLI other than this host's usual one.
pub fn way_for(cases: &str) -> &'static str {
    match cases {
        "result/array" => "json",
        "process/stream-input-closed"
        | "process/exit-before-initialize"
        | "control/unknown-request"
        | "control/withdrawn-request" => "two-way",
        _ => "stream",
    }
}

pub fn run(name: &str, request: &Value) -> Vec<Value> {
    let (way, bug) = name.split_once(':').unwrap();
    let is = |name: &str| bug == name;
    let prompt = request["prompts"][0].as_str().unwrap().to_owned();
    let mut command = Command::new(request["claude"].as_str().unwrap());
    command
        .args(["-p", "--output-format"])
        .args(if way == "json" {
            &["json"][..]
        } else {
            &["stream-json", "--verbose"]
        });
    let extra: &[&str] = if way == "two-way" {
        &[
            "--input-format=stream-json",
            "--permission-prompt-tool=stdio",
        ]
    } else {
        &[]
    };
    command
        .args(extra)
        .args(is("runs-bare").then_some("--bare"));
    if !is("loads-the-users-settings") {
        command.args(["--strict-mcp-config", "--setting-sources="]);
    }
    match bug {
        "passes-its-environment-on" => &mut command,
        "empties-the-environment" => command.env_clear(),
        "runs-bare" => command.env("ANTHROPIC_API_KEY", "a key of its own"),
        "puts-the-prompt-in-argv" | "leaves-stdin-open" => command.arg(&prompt),
        _ => command.env_remove("CLAUDECODE"),
    };
    let Ok(mut child) = command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
    else {
        return vec![json!({"ok": false, "error": "cannot start"})];
    };

    let input = match bug {
        _ if way == "two-way" => format!(
            "{}\n{}\n",
            json!({"type": "control_request", "request_id": "i", "request": {"subtype": "initialize"}}),
            json!({"type": "user", "message": {"role": "user", "content": prompt}})
        ),
        "puts-the-prompt-in-argv" | "leaves-stdin-open" => String::new(),
        "passes-the-prompt-through-a-shell" => prompt.replace(['"', '`'], ""),
        _ => prompt,
    };
    let (mut stdin, keeps_stdin) = (
        child.stdin.take().unwrap(),
        way == "two-way" || is("leaves-stdin-open"),
    );
    let writer = thread::spawn(move || {
        stdin
            .write_all(input.as_bytes())
            .ok()
            .and(Some(stdin))
            .filter(|_| keeps_stdin)
    });
    let mut stdin = if keeps_stdin || is("writes-before-it-reads") {
        writer.join().unwrap()
    } else {
        None
    };
    let stderr = child
        .stderr
        .take_if(|_| !is("never-reads-stderr"))
        .map(|mut pipe| {
            let (sender, said) = mpsc::channel();
            thread::spawn(move || {
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                    let _ = sender.send(String::from_utf8_lossy(&buffer[..length]).into_owned());
                }
            });
            said
        });
    let ((sender, lines), mut stdout) = (
        mpsc::channel(),
        BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()),
    );
    let by_reads = is("takes-a-read-for-whole-lines");
    thread::spawn(move || {
        let mut line = Vec::new();
        while !stdout.fill_buf().unwrap().is_empty() {
            if by_reads {
                line = [stdout.buffer(), b"\n"].concat();
                stdout.consume(line.len() - 1);
            } else {
                stdout.read_until(b'\n', &mut line).unwrap();
            }
            let _ = sender.send(std::mem::take(&mut line));
        }
    });

    let deadline = Instant::now()
        + Duration::from_millis(if is("has-no-deadline") {
            100_000
        } else {
            request["timeout_ms"].as_u64().unwrap()
        });
    let (mut output, mut timed_out) = (Vec::<Vec<u8>>::new(), false);
    loop {
        let line = match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => line,
            Err(error) => {
                timed_out = error == mpsc::RecvTimeoutError::Timeout;
                break;
            }
        };
        let event: Value = serde_json::from_slice(&line).unwrap_or_default();
        output.push(line);
        if event["type"] == "assistant" && request["stop_reading"] == true {
            if !is("only-drops-the-stream") {
                child.kill().and_then(|()| child.wait()).unwrap();
            }
            return vec![json!({"ok": false, "outcome": "interrupted"})];
        }
        let answers = if event["request"]["subtype"] == "can_use_tool" {
            is("answers-withdrawn-requests")
        } else {
            !is("ignores-unknown-requests")
        };
        if let Some(stdin) = stdin
            .as_mut()
            .filter(|_| event["type"] == "control_request" && answers)
        {
            let error =
                json!({"subtype": "error", "request_id": event["request_id"], "error": "no"});
            writeln!(
                stdin,
                "{}",
                json!({"type": "control_response", "response": error})
            )
            .unwrap();
        }
        if event["type"] == "result"
            && ![
                "waits-for-the-end-of-stdout",
                "never-closes-stream-input",
                "takes-the-last-line",
            ]
            .contains(&bug)
        {
            break;
        }
    }
    if is("waits-out-initialize") && output.is_empty() {
        thread::sleep(deadline.saturating_duration_since(Instant::now()));
    }
    drop(stdin);

    let mut exits_within = |ms: u64| {
        (0..ms / 5).any(|_| {
            child.try_wait().unwrap().is_some()
                || (thread::sleep(Duration::from_millis(5)), false).1
        })
    };
    let exited = !timed_out && !is("kills-at-the-result") && exits_within(700);
    for signal in [Signal::TERM, Signal::KILL].into_iter().filter(|signal| {
        !is(if *signal == Signal::TERM {
            "never-sends-sigterm"
        } else {
            "never-sends-sigkill"
        })
    }) {
        if !is("signals-only-the-child") {
            let _ = kill_process_group(Pid::from_child(&child), signal);
        } else if !exited {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(if exited { 0 } else { 150 }));
    }
    let code = child.try_wait().unwrap().and_then(|status| status.code());
    // The thread that reads stderr may be behind.
    let next_part = || {
        stderr
            .as_ref()?
            .recv_timeout(Duration::from_millis(300))
            .ok()
    };
    let stderr: String = std::iter::from_fn(next_part).collect();
    let verdict = match misreads(bug, &mut output) {
        _ if timed_out && !is("never-closes-stream-input") => {
            Verdict::failure(Outcome::TimedOut, "timed out")
        }
        true => Verdict::failure(Outcome::Failed, "cannot read the output"),
        false
            if is("fails-on-stderr") && !stderr.is_empty()
                || is("trusts-the-exit-code") && code != Some(0) =>
        {
            Verdict::failure(Outcome::Failed, stderr)
        }
        false => decode::verdicts(
            &output.concat(),
            Options::default(),
            &Ending {
                exit_code: code,
                stderr: &stderr,
            },
        )
        .remove(0),
    };
    let mut reply = json!(verdict);
    reply["ok"] = verdict.error.is_none().into();
    if is("keeps-the-first-line") {
        reply["text"] = verdict
            .text
            .as_deref()
            .and_then(|text| text.lines().next())
            .into();
    }
    vec![reply]
}

/// Spoils the lines as this bug would, or says that it would give up on them.
fn misreads(bug: &str, lines: &mut Vec<Vec<u8>>) -> bool {
    let is_object =
        |line: &[u8]| serde_json::from_slice::<Value>(line).is_ok_and(|value| value.is_object());
    match bug {
        "caps-lines-at-64k" => return lines.iter().any(|line| line.len() > 1 << 16),
        "parses-every-line-strictly" | "expects-one-object" => {
            return !lines.iter().all(|line| is_object(line));
        }
        "takes-a-read-for-whole-lines" => {
            return !lines
                .iter()
                .flat_map(|read| read.split(|byte| *byte == b'\n'))
                .all(|line| line.is_empty() || is_object(line));
        }
        "splits-on-any-line-end" => {
            return !lines.iter().all(|line| {
                String::from_utf8_lossy(line)
                    .split_terminator(['\r', '\n', '\u{2028}'])
                    .all(|part| is_object(part.as_bytes()))
            });
        }
        "drops-an-unfinished-line" => lines.retain(|line| line.ends_with(b"\n")),
        "takes-the-last-line" => drop(lines.drain(..lines.len().saturating_sub(1))),
        "reads-latin-1" => lines.iter_mut().for_each(|line| {
            *line = line
                .iter()
                .copied()
                .map(char::from)
                .collect::<String>()
                .into()
        }),
        _ => {}
    }
    false
}
