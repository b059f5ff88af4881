//! Several turns on one CLI process, and their retries.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until};

use super::process::{Process, Slot};
use super::{Options, Prompt, Session, Transport};
use crate::decode::{Decoder, Event, Outcome, Problem, Retry, Totals, Verdict};

/// Stands in for a limit that is too long to add to the clock.
const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// A session's turns. Call [`close`](Self::close) at the end: dropping it stops the CLI at once.
pub struct Conversation {
    pub(super) transport: Transport,
    pub(super) options: Options,
    pub(super) running: Option<(Process, Decoder)>,
    /// Those of the last process, for one that resumes its session.
    pub(super) totals: Option<Totals>,
    interrupts: Arc<Notify>,
    pub(super) listener: Option<mpsc::UnboundedSender<EventLine>>,
}

/// Stops the turn that is running, from any task.
#[derive(Clone)]
pub struct Interrupter(Arc<Notify>);

impl Interrupter {
    /// The turn ends as `interrupted`, and the conversation can go on. Between turns this does nothing.
    pub fn interrupt(&self) {
        self.0.notify_waiters();
    }
}

/// One event of [`Conversation::events`].
#[derive(Debug, Clone)]
pub struct EventLine(pub String);

impl EventLine {
    /// The typed event.
    pub fn event(&self) -> Option<Event<'_>> {
        Event::parse(&self.0)
    }
}

pub(super) fn after(wait: Duration) -> Instant {
    Instant::now() + wait.min(NEVER)
}

impl Conversation {
    pub(super) fn new(transport: Transport, options: Options) -> Self {
        Conversation {
            transport,
            options,
            running: None,
            totals: None,
            interrupts: Arc::default(),
            listener: None,
        }
    }

    /// A stream of every event from now on.
    pub fn events(&mut self) -> mpsc::UnboundedReceiver<EventLine> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.listener = Some(sender);
        receiver
    }

    /// A handle that interrupts this conversation's turns.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(Arc::clone(&self.interrupts))
    }

    /// Lets the CLI save its session and exit, and waits until it is gone.
    pub async fn close(mut self) {
        self.stop_running().await;
    }

    /// Runs one turn. The verdict's tokens and cost include those of its retries.
    pub async fn turn(&mut self, prompt: impl Into<Prompt>) -> Verdict {
        let (content, interrupts) = (prompt.into().content(), Arc::clone(&self.interrupts));
        let mut interrupted = std::pin::pin!(interrupts.notified());
        let stopped = || Verdict::failure(Outcome::Interrupted, "the turn was interrupted");
        let slot = tokio::select! {
            slot = self.ready() => slot,
            () = &mut interrupted => return stopped(),
        };
        let slot = match slot {
            Ok(slot) => slot,
            Err(verdict) => return *verdict,
        };
        let config = self.transport.0.config.clone();
        let deadline = after(config.total_timeout);
        let (mut retries, mut swapped, mut spent, mut notes) = (0, false, Vec::new(), Vec::new());
        loop {
            let (mut verdict, cli_retried) =
                self.attempt(&content, &slot, deadline, interrupted.as_mut()).await;
            let untouched = verdict.tool_calls.is_empty();
            let pause = config
                .backoff
                .saturating_mul(1 << retries.min(16))
                .min(NEVER)
                .mul_f64(1.0 + fastrand::f64() / 4.0);
            let again = match (verdict.retry, self.options.session.clone()) {
                (Retry::OtherSessionMode, Session::New(id) | Session::Resume(id))
                    if untouched && !std::mem::replace(&mut swapped, true) =>
                {
                    if verdict.outcome == Outcome::SessionNotFound {
                        notes.push(Problem {
                            line: 0,
                            path: "session_id".into(),
                            found: format!("no session {id}: its history is lost"),
                        });
                    }
                    self.options.session = if verdict.outcome == Outcome::SessionInUse {
                        Session::Resume(id)
                    } else {
                        Session::New(id)
                    };
                    self.stop_running().await;
                    self.totals = None;
                    true
                }
                (Retry::Backoff, _)
                    if untouched
                        && !cli_retried
                        && retries < config.retries
                        && after(pause) < deadline =>
                {
                    retries += 1;
                    tokio::select! {
                        () = sleep_until(after(pause)) => true,
                        () = &mut interrupted => return stopped(),
                    }
                }
                _ => false,
            };
            if !again {
                spent.into_iter().for_each(|(tokens, cost)| verdict.add_spending(tokens, cost));
                verdict.problems.extend(notes);
                return verdict;
            }
            spent.push((verdict.tokens, verdict.cost_usd.or(Some(0.0))));
        }
    }

    /// The slot to run in, once the preflight has passed.
    async fn ready(&self) -> Result<Slot, Box<Verdict>> {
        if self.transport.0.config.subscription
            && self.options.extra_args.iter().any(|arg| arg == "--bare")
        {
            return Err(Verdict::failure(
                Outcome::InvalidRequest,
                "--bare ignores the subscription's login",
            )
            .into());
        }
        let slot = match &self.running {
            Some((process, _)) => Arc::clone(&process.slot),
            None => self.transport.slot().await?,
        };
        self.transport.preflight_in(&slot).await?;
        Ok(slot)
    }

    pub(super) async fn stop_running(&mut self) {
        if let Some((process, _)) = self.running.take() {
            process.close().await;
        }
    }
}
