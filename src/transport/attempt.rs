//! One try at a turn: sends the prompt, answers the CLI, and keeps the deadlines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::conversation::after;
use super::process::{Process, Slot};
use super::turn::{Duty, INITIALIZE_ID, Signs, Turn};
use super::{Conversation, EventLine, Session, permission};
use crate::decode;
use crate::decode::{Decoder, Ending, Item, Outcome, Verdict};

/// Why reading stopped before the turn was done.
enum Cut {
    Ended,
    Stopped(Box<Verdict>),
}

impl Conversation {
    fn expectations(&self) -> decode::Options {
        let after = match self.options.session {
            Session::Resume(_) => self.totals,
            _ => None,
        };
        decode::Options {
            require_tools: self.options.require_tools.clone(),
            expect_structured: self.options.json_schema.is_some(),
            after,
            ..decode::Options::default()
        }
    }

    fn start(&self, slot: &Slot) -> Result<(Process, Decoder), Box<Verdict>> {
        let config = &self.transport.0.config;
        let mut command = config.command();
        command.args(self.options.argv());
        if let Some(cwd) = &self.options.cwd {
            command.current_dir(cwd);
        }
        // Without the ToolSearch tool, some releases would defer the MCP tools and never load them.
        if self.options.tools.as_ref().is_some_and(|tools| {
            tools
                .iter()
                .all(|tool| tool != "ToolSearch" && tool != "default")
        }) {
            command.env("ENABLE_TOOL_SEARCH", "false");
        }
        let process = Process::spawn(command, config.grace, Arc::clone(slot))
            .map_err(|error| Verdict::failure(Outcome::Failed, error))?;
        let mut initialize = json!({"subtype": "initialize"});
        if let Some(prompt) = &self.options.system_prompt {
            initialize["systemPrompt"] = prompt.as_str().into();
        }
        process.send(
            &json!({"type": "control_request", "request_id": INITIALIZE_ID, "request": initialize}),
        );
        Ok((process, Decoder::new(self.expectations())))
    }

    /// Sends the prompt once. Also returns whether the CLI retried by itself.
    pub(super) async fn attempt(
        &mut self,
        content: &Value,
        slot: &Slot,
        deadline: Instant,
        mut interrupted: std::pin::Pin<&mut impl Future>,
    ) -> (Verdict, bool) {
        loop {
            let reused = self.running.is_some();
            let (verdict, signs) = self
                .send(content, slot, deadline, interrupted.as_mut())
                .await;
            // A reused process may have been exiting. It then never read the prompt, so a new one gets it.
            if !(reused && verdict.outcome == Outcome::Truncated && !signs.began) {
                return (verdict, signs.cli_retried);
            }
        }
    }

    async fn send(
        &mut self,
        content: &Value,
        slot: &Slot,
        deadline: Instant,
        interrupted: std::pin::Pin<&mut impl Future>,
    ) -> (Verdict, Signs) {
        // The process is moved out of `self` for the turn, so that dropping this future ends it.
        let is_new = self.running.is_none();
        let (mut process, mut decoder) =
            match self.running.take().map_or_else(|| self.start(slot), Ok) {
                Ok(running) => running,
                Err(verdict) => return (*verdict, Signs::default()),
            };
        let subscription = self.transport.0.config.subscription;
        let mut turn = Turn::new(subscription);
        let prompt = json!({
            "type": "user",
            "message": {"role": "user", "content": content},
            "parent_tool_use_id": null,
            "uuid": turn.prompt_uuid,
        });
        if is_new && subscription {
            turn.held_prompt = Some(prompt);
        } else {
            process.send(&prompt);
        }
        let cut = self
            .follow(&mut process, &mut decoder, &mut turn, deadline, interrupted)
            .await;

        let signs = turn.signs;
        // A process whose account has not been checked must not get a later prompt either.
        let cut = match cut {
            None if turn.held_prompt.is_some() => Some(Cut::Ended),
            cut => cut,
        };
        let stopped = match cut {
            None => {
                self.totals = Some(decoder.totals());
                self.running = Some((process, decoder));
                None
            }
            Some(cut) => Some(self.end_process(process, decoder, &mut turn, cut).await),
        };
        let verdict = turn.conclude(|| {
            stopped.unwrap_or(Verdict::failure(
                Outcome::Truncated,
                "the turn has no result",
            ))
        });
        if let Some(id) = &verdict.session_id
            && self.options.session != Session::Ephemeral
        {
            self.options.session = Session::Resume(id.clone());
        }
        (verdict, signs)
    }

    /// Ends the process. Returns the verdict for a turn that its last output does not finish.
    async fn end_process(
        &mut self,
        process: Process,
        mut decoder: Decoder,
        turn: &mut Turn,
        cut: Cut,
    ) -> Verdict {
        let (exit, stderr) = match cut {
            Cut::Ended => process.close().await,
            Cut::Stopped(_) => process.stop().await,
        };
        let ending = Ending {
            exit_code: exit.map(|exit| exit.shell_code().into()),
            stderr: &stderr,
        };
        let expectations = self.expectations();
        let mut saw_result = false;
        let mut unfinished = None;
        decoder.finish(&ending, |item| match item {
            // The last line may have had no LF.
            Item::Event(event) => {
                saw_result = matches!(event.kind, decode::Kind::Result(_));
                turn.event(event, &expectations);
            }
            Item::Verdict(verdict) if std::mem::take(&mut saw_result) => turn.verdict(*verdict),
            Item::Verdict(verdict) => unfinished = Some(*verdict),
            Item::Problem(_) => {}
        });
        self.totals = Some(decoder.totals());
        let unfinished = unfinished.unwrap_or_else(|| {
            let error = format!("the CLI ended before the turn did. {}", stderr.trim());
            Verdict::failure(Outcome::Truncated, error)
        });
        match cut {
            Cut::Ended => unfinished,
            Cut::Stopped(reason) => unfinished.because(*reason),
        }
    }

    /// Reads and answers until the turn is done, or returns why it cannot be.
    async fn follow(
        &self,
        process: &mut Process,
        decoder: &mut Decoder,
        turn: &mut Turn,
        mut deadline: Instant,
        mut interrupted: std::pin::Pin<&mut impl Future>,
    ) -> Option<Cut> {
        let config = &self.transport.0.config;
        let expectations = self.expectations();
        let mut buffer = vec![0; 64 << 10];
        let mut replies = JoinSet::new();
        // The CLI's requests that wait for a reply, by id.
        let mut pending = HashMap::<String, AbortHandle>::new();
        let mut idle_at = after(config.idle_timeout);
        let mut interrupting = false;
        let stop =
            |outcome, error: String| Some(Cut::Stopped(Verdict::failure(outcome, error).into()));
        while !turn.done {
            let watching = !turn.is_busy() && pending.is_empty();
            tokio::select! {
                length = process.read(&mut buffer) => match length {
                    0 => return Some(Cut::Ended),
                    length => decoder.push(&buffer[..length], |item| match item {
                        Item::Event(event) => {
                            turn.event(event, &expectations);
                            if let Some(listener) = &self.listener {
                                let _ = listener.send(EventLine(event.raw.into()));
                            }
                        }
                        Item::Verdict(verdict) => turn.verdict(*verdict),
                        Item::Problem(_) => {}
                    }),
                },
                Some(Ok::<(String, Value), _>((id, reply))) = replies.join_next() => {
                    if pending.remove(&id).is_some() {
                        process.send(&reply);
                        turn.progress = Some(Duration::ZERO);
                    }
                }
                _ = &mut interrupted, if !interrupting => {
                    if turn.held_prompt.is_some() {
                        return stop(Outcome::Interrupted, "the turn was interrupted".into());
                    }
                    process.send(&json!({"type": "control_request", "request_id": crate::util::uuid::new_uuid(), "request": {"subtype": "interrupt"}}));
                    interrupting = true;
                    deadline = deadline.min(after(config.grace));
                }
                () = sleep_until(idle_at), if watching => return stop(Outcome::TimedOut, format!("the CLI made no progress for {:?}", config.idle_timeout)),
                () = sleep_until(deadline) => return match interrupting {
                    true => stop(Outcome::Interrupted, "the CLI did not heed the interrupt, and was stopped".into()),
                    false => stop(Outcome::TimedOut, format!("the turn took over {:?}", config.total_timeout)),
                },
            }
            if !turn.done
                && let Some(reason) = turn.abort.take()
            {
                return Some(Cut::Stopped(reason.into()));
            }
            if let Some(silence) = turn.progress.take() {
                idle_at = after(config.idle_timeout.saturating_add(silence));
            }
            for duty in turn.duties.drain(..) {
                match duty {
                    Duty::SendPrompt(prompt) => process.send(&prompt),
                    Duty::Answer { id, request } => {
                        let handler = self.options.permissions.clone();
                        let key = id.clone();
                        let task = replies.spawn(async move {
                            let reply = permission::reply(handler, &id, request).await;
                            (id, reply)
                        });
                        pending.insert(key, task);
                    }
                    Duty::Withdraw(id) => pending.remove(&id).iter().for_each(AbortHandle::abort),
                }
            }
        }
        None
    }
}
