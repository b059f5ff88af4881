//! Stdin, and waiting for the host.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::{Fake, Flow, SILENT_STDIN_WARNING, Stop, signals};
use crate::decode::{Json, Line, Lines};
use crate::protocol::args::prompt_of;
use crate::replay::journal::JournalEvent;
use crate::sys;
use crate::sys::{Blocking, Exit};

const USUAL_PATIENCE: f64 = 10.0;
const WAIT_FOR_PIPED_PROMPT: Duration = Duration::from_secs(3);

/// How often a wait looks for SIGINT.
const TICK: Duration = Duration::from_millis(25);

/// What the host has sent and the tape has not taken yet.
#[derive(Default)]
pub(super) struct Inbox {
    splitter: Lines,
    /// Lines that have been read and not yet understood.
    pub lines: VecDeque<String>,
    /// What has been read, for a call with text input.
    text: String,
    pub closed: bool,
    pub prompts: VecDeque<Prompt>,
    /// The `response` objects, by request id.
    pub replies: HashMap<String, String>,
    /// The ids of interrupts that the tape will answer.
    pub interrupts: VecDeque<String>,
    prompt_uuids: HashSet<String>,
    has_data: bool,
}

#[derive(Default)]
pub(super) struct Prompt {
    pub text: String,
    pub uuid: Option<String>,
    /// The `message` as the host wrote it, if the host wants it echoed.
    pub echo: Option<String>,
}

/// How a wait ended without its object.
#[derive(PartialEq, Eq)]
pub(super) enum Missing {
    Closed,
    TimedOut,
}

impl Fake<'_> {
    /// How long to wait for what came `recorded_ms` after its cause in the recording.
    pub(super) fn patience(&self, recorded_ms: u64) -> Duration {
        let usual = Duration::from_secs_f64(USUAL_PATIENCE).max(Duration::from_millis(
            recorded_ms.saturating_mul(2).min(3_600_000),
        ));
        self.plan
            .play
            .patience
            .map_or(usual, Duration::from_secs_f64)
    }

    /// Reads what is there within `limit`.
    pub(super) fn read_stdin(&mut self, limit: Duration) -> Flow {
        if self.inbox.closed {
            std::thread::sleep(limit);
            return Ok(());
        }
        let stdin = io::stdin();
        if sys::readable([stdin.as_fd()], Some(limit))? == [false] {
            return Ok(());
        }
        let mut buffer = vec![
            0;
            if self.inbox.has_data {
                64 << 10
            } else {
                2 << 10
            }
        ];
        let length = Blocking(&stdin).read(&mut buffer).unwrap_or(0);
        let Inbox {
            splitter,
            closed,
            has_data,
            ..
        } = &mut self.inbox;
        let mut lines = Vec::new();
        let mut keep = |line: Line<'_>| {
            lines.push(match line {
                Line::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                Line::TooLong => "(a line over the limit)".into(),
            })
        };
        (*closed, *has_data) = (length == 0, *has_data || length > 0);
        splitter.push(&buffer[..length], &mut keep);
        if *closed {
            splitter.finish(&mut keep);
        }
        let clean = lines.iter().map(|line| self.journal.without_secrets(line));
        let seen = clean.reduce(|seen, line| seen + line);
        for note in seen
            .map(JournalEvent::Stdin)
            .into_iter()
            .chain(closed.then_some(JournalEvent::Eof))
        {
            self.journal.note(note);
        }
        if self.call.streams_input() {
            self.inbox.lines.extend(lines);
        } else {
            self.inbox.text.extend(lines);
        }
        Ok(())
    }

    /// Reads until a whole message is there, and leaves it unanswered. Returns whether one is.
    pub(super) fn await_first_line(&mut self, limit: Option<Duration>) -> Flow<bool> {
        let deadline = limit.map(|limit| Instant::now() + limit);
        while self.inbox.lines.iter().all(|line| line.trim().is_empty()) {
            if self.inbox.closed || !self.idle(deadline)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The prompt of a call with text input.
    pub(super) fn read_text_prompt(&mut self) -> Flow<String> {
        if !io::stdin().is_terminal() {
            let started = |fake: &mut Self| fake.inbox.has_data.then_some(());
            if !self.plan.era.lacks("stdin_wait_ends")
                && self.wait(Some(WAIT_FOR_PIPED_PROMPT), started)? == Err(Missing::TimedOut)
            {
                self.print_stderr(SILENT_STDIN_WARNING.as_bytes());
            } else {
                let limit = (!self.plan.play.await_prompts).then(|| self.patience(0));
                if self.wait(limit, |_| None::<()>)? == Err(Missing::TimedOut) {
                    return Err(self.gave_up(
                        "the end of stdin, as the real CLI would for good",
                        Missing::TimedOut,
                    ));
                }
            }
        }
        Ok(self.call.text_prompt(std::mem::take(&mut self.inbox.text)))
    }

    /// Serves the host until `ready` gives something, stdin ends, or `limit` passes.
    pub(super) fn wait<T>(
        &mut self,
        limit: Option<Duration>,
        mut ready: impl FnMut(&mut Self) -> Option<T>,
    ) -> Flow<Result<T, Missing>> {
        let deadline = limit.map(|limit| Instant::now() + limit);
        loop {
            if let Some(found) = ready(self) {
                return Ok(Ok(found));
            }
            if let Some(line) = self.inbox.lines.pop_front() {
                self.understand(&line)?;
            } else if self.inbox.closed {
                return Ok(Err(Missing::Closed));
            } else if !self.idle(deadline)? {
                return Ok(Err(Missing::TimedOut));
            }
        }
    }

    /// Lets `time` pass, whether or not stdin ends, unless `ready` gives something first.
    pub(super) fn pause<T>(
        &mut self,
        time: Duration,
        mut ready: impl FnMut(&mut Self) -> Option<T>,
    ) -> Flow<Option<T>> {
        let deadline = Instant::now() + time;
        loop {
            match self.wait(
                Some(deadline.saturating_duration_since(Instant::now())),
                &mut ready,
            )? {
                Err(Missing::Closed) if self.idle(Some(deadline))? => {}
                waited => return Ok(waited.ok()),
            }
        }
    }

    /// Waits a moment for input. Returns `false` if the deadline has passed.
    fn idle(&mut self, deadline: Option<Instant>) -> Flow<bool> {
        self.printer.flush_for_host();
        if signals::take_interrupt() {
            self.progress.exit_after_turn = true;
            return Err(if self.progress.in_turn {
                Stop::Interrupted
            } else {
                Stop::Exit(Exit::Code(0))
            });
        }
        let left = deadline.map_or(TICK, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        if !left.is_zero() {
            self.read_stdin(left.min(TICK))?;
        }
        Ok(!left.is_zero())
    }

    pub(super) fn gave_up(&self, awaited: &str, how: Missing) -> Stop {
        let playing = self
            .progress
            .run_name
            .as_ref()
            .map(|name| format!(" while playing {name}"))
            .unwrap_or_default();
        Stop::Fail(match how {
            Missing::Closed => {
                anyhow!("the host closed stdin{playing}, and the fake was waiting for {awaited}")
            }
            Missing::TimedOut => anyhow!(
                "the fake gave up waiting for {awaited}{playing}. If the host is only slow, raise --patience"
            ),
        })
    }

    fn understand(&mut self, line: &str) -> Flow {
        let line = line.trim_end_matches(['\r', '\n']);
        if line.trim().is_empty() {
            return Ok(());
        }
        let Some(message) = Json::parse(line) else {
            let length = line.encode_utf16().count();
            return self.refuse(&format!(
                "Error parsing streaming input line (type=unknown, {length} chars): SyntaxError"
            ));
        };
        match message.text_at("type").as_deref() {
            Some("user") => return self.take_prompt(message),
            Some("control_request") => return self.serve_request(message),
            Some("control_response") => {
                let reply = message.get("response").and_then(|reply| {
                    Some((reply.text_at("request_id")?.into(), reply.raw().into()))
                });
                if let Some((id, reply)) = reply {
                    self.inbox.replies.entry(id).or_insert(reply);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_prompt(&mut self, line: Json<'_>) -> Flow {
        let role = line.text_at("message.role").unwrap_or("undefined".into());
        if role != "user" {
            return self.refuse(&format!(
                "Error: Expected message role 'user', got '{role}'"
            ));
        }
        let uuid = line.text_at("uuid").map(String::from);
        if uuid
            .clone()
            .is_none_or(|uuid| self.inbox.prompt_uuids.insert(uuid))
        {
            let echo = self
                .call
                .echoes()
                .then(|| line.get("message").map_or("null", Json::raw).into());
            self.inbox.prompts.push_back(Prompt {
                text: prompt_of(line),
                uuid,
                echo,
            });
        }
        Ok(())
    }
}
