//! The adapter of the reference transport. It goes through `conform` as any other host does.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use crate::decode::{self, Ending, Kind, Outcome, Verdict};
use crate::protocol::args::Format;
use crate::sys;
use crate::transport::{
    Config, Conversation, Decision, EventLine, Options, PermissionHandler, Prompt, Session,
    Transport,
};

#[derive(Deserialize)]
struct Request {
    claude: PathBuf,
    prompts: Vec<Prompt>,
    timeout_ms: u64,
    idle_timeout_ms: Option<u64>,
    cancel_after_ms: Option<u64>,
    interrupt_after_ms: Option<u64>,
    #[serde(default)]
    stop_reading: bool,
    concurrency: Option<usize>,
    #[serde(default)]
    subscription: bool,
    #[serde(default)]
    session: Session,
    json_schema: Option<Value>,
    #[serde(default)]
    mcp_servers: Map<String, Value>,
    tools: Option<Vec<String>>,
    #[serde(default)]
    require_tools: Vec<String>,
    permission: Option<String>,
    #[serde(default)]
    permission_delay_ms: u64,
    #[serde(default)]
    extra_args: Vec<String>,
    #[serde(default)]
    allow_old_cli: bool,
    #[serde(default)]
    output_format: Format,
}

/// Reads one request, and writes one line per prompt.
pub fn serve_reference(input: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
    let request: Request = serde_json::from_reader(input)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let verdicts = match request.output_format {
        Format::Json => request.decode_one_call()?,
        _ => {
            let is_signalled = Arc::default();
            sys::set_on_termination(&is_signalled)?;
            runtime.block_on(request.run(&is_signalled))
        }
    };
    for verdict in verdicts {
        let mut reply = json!(verdict);
        reply["ok"] = (verdict.outcome == Outcome::Completed).into();
        writeln!(out, "{reply}")?;
    }
    Ok(())
}

impl Request {
    /// The transport always streams, so the json format goes to its decoder alone.
    fn decode_one_call(&self) -> Result<Vec<Verdict>> {
        let [Prompt::Text(prompt)] = &*self.prompts else {
            bail!("the json format takes one prompt of text");
        };
        let output = Command::new(&self.claude)
            .args(["-p", "--output-format=json", "--", prompt])
            .output()?;
        let ending = Ending {
            exit_code: output.status.code(),
            stderr: &String::from_utf8_lossy(&output.stderr),
        };
        Ok(decode::verdicts(
            &output.stdout,
            decode::Options::default(),
            &ending,
        ))
    }

    async fn run(&self, is_signalled: &AtomicBool) -> Vec<Verdict> {
        let mut config = Config {
            program: self.claude.clone(),
            subscription: self.subscription,
            concurrency: self.concurrency.unwrap_or(1),
            total_timeout: Duration::from_millis(self.timeout_ms),
            idle_timeout: Duration::from_millis(self.idle_timeout_ms.unwrap_or(self.timeout_ms)),
            // The suite's pauses are short, so these are too.
            grace: Duration::from_millis(self.timeout_ms / 8),
            backoff: Duration::from_millis(100),
            ..Config::default()
        };
        if self.allow_old_cli {
            config.requires = vec!["turn".into()];
        }
        let transport = Transport::new(config);
        let mut conversations = Vec::new();
        for (position, prompt) in self.prompts.iter().enumerate() {
            // With `concurrency`, each prompt has a conversation of its own.
            if position == 0 || self.concurrency.is_some() {
                conversations.push(Vec::new());
            }
            if let Some(turns) = conversations.last_mut() {
                turns.push(self.turn_at(position, prompt));
            }
        }
        let running = conversations
            .into_iter()
            .map(|turns| self.converse(&transport, turns));
        // Dropping a conversation ends its CLI.
        let verdicts = tokio::select! {
            verdicts = join_all(running) => verdicts.concat(),
            () = until_set(is_signalled) => vec![cancelled(); self.prompts.len()],
        };
        transport.drained().await;
        verdicts
    }

    /// Only the first prompt is cancelled, interrupted or left unread.
    fn turn_at(&self, position: usize, prompt: &Prompt) -> PlannedTurn {
        let mut turn = PlannedTurn {
            prompt: prompt.clone(),
            interrupt_after: None,
            cancel_after: None,
            stops_reading: position == 0 && self.stop_reading,
        };
        if position == 0 {
            turn.interrupt_after = self.interrupt_after_ms.map(Duration::from_millis);
            turn.cancel_after = self.cancel_after_ms.map(Duration::from_millis);
        }
        turn
    }

    async fn converse(&self, transport: &Transport, turns: Vec<PlannedTurn>) -> Vec<Verdict> {
        let mut conversation = transport.conversation(self.options());
        let mut verdicts = Vec::new();
        for turn in turns {
            verdicts.push(turn.run(&mut conversation).await);
        }
        conversation.close().await;
        verdicts
    }

    fn options(&self) -> Options {
        let handler = |answer: &String| -> PermissionHandler {
            let decision = if answer == "allow" {
                Decision::Allow
            } else {
                Decision::Deny("not today".into())
            };
            let delay = Duration::from_millis(self.permission_delay_ms);
            Arc::new(move |_| {
                let decision = decision.clone();
                Box::pin(async move {
                    sleep(delay).await;
                    decision
                })
            })
        };
        Options {
            session: self.session.clone(),
            json_schema: self.json_schema.clone(),
            mcp_servers: self.mcp_servers.clone(),
            tools: self.tools.clone(),
            require_tools: self.require_tools.clone(),
            permissions: self.permission.as_ref().map(handler),
            partial_messages: true,
            extra_args: self.extra_args.clone(),
            ..Options::default()
        }
    }
}

/// A prompt, and what the request asks to be done to its turn.
struct PlannedTurn {
    prompt: Prompt,
    interrupt_after: Option<Duration>,
    cancel_after: Option<Duration>,
    stops_reading: bool,
}

impl PlannedTurn {
    async fn run(self, conversation: &mut Conversation) -> Verdict {
        if let Some(delay) = self.interrupt_after {
            let interrupter = conversation.interrupter();
            tokio::spawn(async move {
                sleep(delay).await;
                interrupter.interrupt();
            });
        }
        let limit = self.cancel_after.unwrap_or(Duration::MAX);
        let events = self.stops_reading.then(|| conversation.events());
        tokio::select! {
            ended = timeout(limit, conversation.turn(self.prompt)) => ended.unwrap_or(cancelled()),
            Some(()) = first_assistant_message(events) => cancelled(),
        }
    }
}

async fn first_assistant_message(events: Option<UnboundedReceiver<EventLine>>) -> Option<()> {
    let mut events = events?;
    loop {
        let line = events.recv().await?;
        if let Some(Kind::Assistant(_)) = line.event().map(|event| event.kind) {
            return Some(());
        }
    }
}

fn cancelled() -> Verdict {
    Verdict::failure(Outcome::Interrupted, "cancelled")
}

async fn until_set(flag: &AtomicBool) {
    while !flag.load(Relaxed) {
        sleep(Duration::from_millis(50)).await;
    }
}
