//! Queues the prompts that a host sends during a turn of a script or a built-in.
//!
//! The real CLI's turn takes so long that all the prompts of a host which does not wait arrive
//! during the first. The fake's turn would race them, so it waits for them.

use std::time::{Duration, Instant};

use super::connection::Connection;
use super::output::BETWEEN_LOOKS_AT_HOST;
use super::stdin::State;
use crate::decode::Json;
use crate::protocol::messages::PromptState;
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::inbox::Queueing;
use crate::sys;

/// The longest that a turn waits for a second prompt, while the host is busy.
const WAIT_FOR_SECOND: Duration = Duration::from_millis(15);

/// One look can miss a thread that another has just woken.
const LOOKS_AT_IDLE_HOST: u32 = 2;

/// How long it waits for each after that.
const WAIT_FOR_NEXT: Duration = Duration::from_millis(100);

const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The input past this much stays unread until a later turn, which bounds the memory.
const MOST_READ_BYTES: usize = 2 << 20;

/// After this many prompts in a row that came alone, the host is known to await each result.
const MOST_LONE_PROMPTS: u32 = 10;

/// How long a turn waits for prompts that may be on their way.
#[derive(Default)]
pub(super) struct PromptWait {
    awaited: Option<Awaited>,
    /// How many turns in a row have had no prompt queued.
    lone_prompts: u32,
}

/// Each holds the time at which the wait ends.
#[derive(Clone, Copy)]
enum Awaited {
    Second(Instant),
    Next(Instant),
}

impl PromptWait {
    pub fn begin_turn(&mut self) {
        self.awaited = None;
        if self.lone_prompts < MOST_LONE_PROMPTS {
            self.lone_prompts += 1;
            self.awaited = Some(Awaited::Second(Instant::now() + WAIT_FOR_SECOND));
        }
    }

    /// A host's reply stands behind all the prompts that it has sent at once, so there was no second.
    pub fn note_reply(&mut self) {
        self.awaited
            .take_if(|awaited| matches!(awaited, Awaited::Second(_)));
    }

    fn note_prompt(&mut self) {
        self.lone_prompts = 0;
        self.awaited = Some(Awaited::Next(Instant::now() + WAIT_FOR_NEXT));
    }
}

impl Connection<'_> {
    /// Reads until the host has stopped sending prompts, and queues them. Call it where the turn
    /// depends on which have come: after a round of tool calls, and before the result.
    pub fn await_further_prompts(&mut self) -> Flow {
        if self.inbox.queueing == Queueing::Off {
            return Ok(());
        }
        self.await_second_prompt()?;
        let latest = Instant::now() + LONGEST_WAIT;
        let mut lines_seen = 0;
        let mut bytes_seen = 0;
        while bytes_seen < MOST_READ_BYTES {
            for line in self.stdin.lines.range(lines_seen..) {
                bytes_seen += line.len();
                if is_prompt(line) {
                    self.prompt_wait.note_prompt();
                }
            }
            lines_seen = self.stdin.lines.len();
            let Some(Awaited::Next(end)) = self.prompt_wait.awaited else {
                break;
            };
            if self.stdin.state == State::Closed || !self.read_until(Some(end.min(latest)))? {
                break;
            }
        }
        // Requests stay unanswered for now: an interrupt must not cut short a turn that has ended.
        self.receive_while(|own| own.stdin.lines.front().is_some_and(|line| is_prompt(line)))?;
        self.prompt_wait.awaited = None;
        Ok(())
    }

    /// Reads until a prompt comes, or the host is seen to wait for the turn.
    fn await_second_prompt(&mut self) -> Flow {
        let Some(Awaited::Second(end)) = self.prompt_wait.awaited else {
            return Ok(());
        };
        self.output.flush_whole_lines();
        let mut idle_looks = 0;
        while idle_looks < LOOKS_AT_IDLE_HOST
            && Instant::now() < end
            && self.stdin.state != State::Closed
            && !self.stdin.lines.iter().any(|line| is_prompt(line))
        {
            if self.output.is_all_read() && sys::parent_is_asleep() {
                idle_looks += 1;
            } else {
                idle_looks = 0;
            }
            let read = self.stdin.read(BETWEEN_LOOKS_AT_HOST, self.journal);
            read.map_err(Failure::machine("read its stdin"))?;
        }
        Ok(())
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
            self.prompt_wait.note_prompt();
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
