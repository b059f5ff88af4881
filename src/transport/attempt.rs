//! One try at a turn: sends the prompt, answers the CLI, and keeps the deadlines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use super::conversation::after;
use super::process::{Process, Slot};
use super::turn::{Duty, Signs, Turn};
use super::{Conversation, Decision, EventLine, PermissionRequest, Session};
use crate::decode::{self, Decoder, Ending, Item, Outcome, Verdict};

/// Why reading stopped before the turn was done.
enum Cut {
    Ended,
    Stopped(Box<Verdict>),
}

impl Conversation {
    fn expectations(&self) -> decode::Options {
        let after = self.totals.filter(|_| matches!(self.options.session, Session::Resume(_)));
        decode::Options {
            require_tools: self.options.require_tools.clone(),
            expect_structured: self.options.json_schema.is_some(),
            after,
        }
    }

    fn start(&self, slot: &Slot) -> Result<(Process, Decoder), Box<Verdict>> {
        let config = &self.transport.0.config;
        let mut command = config.command();
        command.args(self.options.argv());
        self.options.cwd.as_ref().map(|cwd| command.current_dir(cwd));
        // Without the ToolSearch tool, some releases would defer the MCP tools and never load them.
        if self
            .options
            .tools
            .as_ref()
            .is_some_and(|tools| tools.iter().all(|tool| tool != "ToolSearch" && tool != "default"))
        {
            command.env("ENABLE_TOOL_SEARCH", "false");
        }
        let process = Process::spawn(command, config.grace, Arc::clone(slot))?;
        let mut initialize = json!({"subtype": "initialize"});
        if let Some(prompt) = &self.options.system_prompt {
            initialize["systemPrompt"] = prompt.as_str().into();
        }
        process.send(
            &json!({"type": "control_request", "request_id": "initialize", "request": initialize}),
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
            let (verdict, signs) = self.send(content, slot, deadline, interrupted.as_mut()).await;
            // A process that was already on its way out has not seen the prompt.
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
        // The process is out of `self` while it works, so that it goes if this future is dropped.
        let (mut process, mut decoder) =
            match self.running.take().map_or_else(|| self.start(slot), Ok) {
                Ok(running) => running,
                Err(verdict) => return (*verdict, Signs::default()),
            };
        let mut turn = Turn::default();
        turn.prompt_uuid = crate::uuid::new_uuid();
        process.send(&json!({"type": "user", "message": {"role": "user", "content": content}, "parent_tool_use_id": null, "uuid": turn.prompt_uuid}));
        let cut = self.follow(&mut process, &mut decoder, &mut turn, deadline, interrupted).await;

        let (mut last, signs) = (None, turn.signs);
        let stopped = match cut {
            None => {
                self.totals = Some(decoder.totals());
                self.running = Some((process, decoder));
                None
            }
            Some(cut) => {
                let (exit, stderr) = if matches!(cut, Cut::Ended) {
                    process.close().await
                } else {
                    process.stop().await
                };
                let ending = Ending {
                    exit_code: exit.map(|exit| exit.shell_code().into()),
                    stderr: &stderr,
                };
                let (expectations, mut saw_result) = (self.expectations(), false);
                decoder.finish(&ending, |item| match item {
                    // The last line may have had no LF.
                    Item::Event(event) => {
                        saw_result = matches!(event.kind, decode::Kind::Result(_));
                        turn.event(event, &expectations);
                    }
                    Item::Verdict(verdict) if std::mem::take(&mut saw_result) => {
                        turn.verdict(*verdict)
                    }
                    Item::Verdict(verdict) => last = Some(*verdict),
                    Item::Problem(_) => {}
                });
                self.totals = Some(decoder.totals());
                let ended = last.unwrap_or_else(|| {
                    Verdict::failure(
                        Outcome::Truncated,
                        format!("the CLI ended before the turn did. {}", stderr.trim()),
                    )
                });
                Some(match cut {
                    Cut::Ended => ended,
                    Cut::Stopped(reason) => ended.because(*reason),
                })
            }
        };
        let verdict = turn.conclude(|| {
            stopped.unwrap_or(Verdict::failure(Outcome::Truncated, "the turn has no result"))
        });
        if let Some(id) =
            verdict.session_id.clone().filter(|_| self.options.session != Session::Ephemeral)
        {
            self.options.session = Session::Resume(id);
        }
        (verdict, signs)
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
        let (config, expectations) = (&self.transport.0.config, self.expectations());
        let mut buffer = vec![0; 64 << 10];
        let (mut replies, mut pending) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
        let (mut idle_at, mut interrupting) = (after(config.idle_timeout), false);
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
                            let _ = self.listener.as_ref().map(|listener| listener.send(EventLine(event.raw.into())));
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
                    process.send(&json!({"type": "control_request", "request_id": crate::uuid::new_uuid(), "request": {"subtype": "interrupt"}}));
                    (interrupting, deadline) = (true, deadline.min(after(config.grace)));
                }
                () = sleep_until(idle_at), if watching => return stop(Outcome::TimedOut, format!("the CLI made no progress for {:?}", config.idle_timeout)),
                () = sleep_until(deadline) => return match interrupting {
                    true => stop(Outcome::Interrupted, "the CLI did not heed the interrupt, and was stopped".into()),
                    false => stop(Outcome::TimedOut, format!("the turn took over {:?}", config.total_timeout)),
                },
            }
            if let Some(reason) = turn.abort.take().filter(|_| !turn.done) {
                return Some(Cut::Stopped(reason.into()));
            }
            if let Some(silence) = turn.progress.take() {
                idle_at = after(config.idle_timeout.saturating_add(silence));
            }
            for duty in turn.duties.drain(..) {
                match duty {
                    Duty::Answer { id, request } => {
                        drop(pending.insert(id.clone(), replies.spawn(self.reply(id, request))))
                    }
                    Duty::Withdraw(id) => pending.remove(&id).iter().for_each(AbortHandle::abort),
                }
            }
        }
        None
    }

    /// Every request gets an answer: the CLI would wait for it for good.
    fn reply(&self, id: String, request: Value) -> impl Future<Output = (String, Value)> + use<> {
        let asked = PermissionRequest {
            tool: request["tool_name"].as_str().unwrap_or_default().into(),
            input: request["input"].clone(),
        };
        let is_permission = request["subtype"] == "can_use_tool";
        let deciding = self
            .options
            .permissions
            .as_ref()
            .filter(|_| is_permission)
            .map(|handler| handler(asked));
        async move {
            let decision = match deciding {
                Some(deciding) => deciding.await,
                None => Decision::Deny("nobody is there to allow it".into()),
            };
            let answer = match decision {
                Decision::Allow => json!({"behavior": "allow", "updatedInput": request["input"]}),
                Decision::AllowWith(input) => json!({"behavior": "allow", "updatedInput": input}),
                Decision::Deny(message) => json!({"behavior": "deny", "message": message}),
            };
            let response = match is_permission {
                true => json!({"subtype": "success", "request_id": id, "response": answer}),
                false => {
                    json!({"subtype": "error", "request_id": id, "error": format!("unsupported request {}", request["subtype"])})
                }
            };
            (id, json!({"type": "control_response", "response": response}))
        }
    }
}
