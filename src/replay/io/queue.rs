//! Queues the prompts that a host sends during a turn of a script or a built-in.
//!
//! The real CLI's turn takes so long that all the prompts of a host which does not wait arrive
//! during the first. The fake's turn would race them, so it waits for them before it begins.

use std::time::{Duration, Instant};

use super::connection::Connection;
use super::stdin::State;
use crate::decode::Json;
use crate::protocol::messages::PromptState;
use crate::replay::flow::Flow;
use crate::replay::front::inbox::Queueing;

/// How long a turn waits for a second prompt. Every host with an open stdin pays for this.
const WAIT_FOR_SECOND: Duration = Duration::from_millis(15);

/// How long it waits for each after that.
const WAIT_FOR_NEXT: Duration = Duration::from_millis(100);

const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The input past this much stays unread until a later turn, which bounds the memory.
const MOST_READ_BYTES: usize = 2 << 20;

/// After this many prompts in a row that came alone, the host is known to await each result.
const MOST_IDLE_WAITS: u32 = 10;

impl Connection<'_> {
    /// Reads until the host has stopped sending prompts. Its requests stay unanswered for now, so
    /// that an interrupt comes when the turn can heed it.
    pub fn await_further_prompts(&mut self) -> Flow {
        let started = Instant::now();
        let mut deadline = started;
        if self.idle_waits < MOST_IDLE_WAITS {
            deadline += WAIT_FOR_SECOND;
        }
        self.idle_waits += 1;
        let mut lines_seen = 0;
        let mut bytes_seen = 0;
        while bytes_seen < MOST_READ_BYTES {
            bytes_seen += self
                .stdin
                .lines
                .range(lines_seen..)
                .map(String::len)
                .sum::<usize>();
            if self
                .stdin
                .lines
                .range(lines_seen..)
                .any(|line| is_prompt(line))
            {
                self.idle_waits = 0;
                deadline = (Instant::now() + WAIT_FOR_NEXT).min(started + LONGEST_WAIT);
            }
            lines_seen = self.stdin.lines.len();
            if self.stdin.state == State::Closed || !self.read_until(Some(deadline))? {
                break;
            }
        }
        self.queue_new_prompts()?;
        self.receive_while(|own| own.stdin.lines.front().is_some_and(|line| is_prompt(line)))
    }

    /// Queues the prompts that were read during the turn, and stand behind a request.
    pub fn queue_read_prompts(&mut self) -> Flow {
        let Some(last) = self.stdin.lines.iter().rposition(|line| is_prompt(line)) else {
            return Ok(());
        };
        let lines_after = self.stdin.lines.len() - last - 1;
        self.receive_while(|own| own.stdin.lines.len() > lines_after)
    }

    /// Serves the requests that have been read, as far as the next prompt.
    pub fn serve_read_requests(&mut self) -> Flow {
        self.receive_while(|own| own.stdin.lines.front().is_some_and(|line| !is_prompt(line)))
    }

    /// Marks the prompts that have come since the last time, if a turn is queueing them.
    pub fn queue_new_prompts(&mut self) -> Flow {
        if self.inbox.queueing == Queueing::Off {
            return Ok(());
        }
        let waiting = self.inbox.prompts.iter_mut().rev();
        let mut uuids = Vec::new();
        for prompt in waiting.take_while(|prompt| !prompt.is_queued) {
            prompt.is_queued = true;
            uuids.extend(prompt.uuid.clone());
        }
        if self.inbox.queueing == Queueing::Reported {
            for uuid in uuids.iter().rev() {
                let line = self.conversation.lifecycle(uuid, PromptState::Queued);
                self.emit(&line)?;
            }
        }
        Ok(())
    }

    /// Deals with lines that have been read, for as long as `goes_on` says.
    fn receive_while(&mut self, goes_on: impl Fn(&Self) -> bool) -> Flow {
        self.wait(Some(Duration::ZERO), |own| (!goes_on(own)).then_some(()))
            .map(drop)
    }
}

fn is_prompt(line: &str) -> bool {
    let kind = Json::parse(line).and_then(|message| message.get("type"));
    kind.is_some_and(|kind| kind.is("user"))
}
