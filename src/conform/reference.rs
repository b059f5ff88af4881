//! The adapter of the reference transport. It goes through `conform` as any other host does.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

use crate::decode::{Outcome, Verdict};
use crate::transport::{
    Config, Conversation, Decision, Options, PermissionHandler, Prompt, Session, Transport,
};

#[derive(Deserialize)]
struct Request {
    claude: PathBuf,
    prompts: Vec<Prompt>,
    timeout_ms: u64,
    idle_timeout_ms: Option<u64>,
    cancel_after_ms: Option<u64>,
    interrupt_after_ms: Option<u64>,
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
}

/// Reads one request, and writes one line per prompt.
pub fn serve_reference(input: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
    let request: Request = serde_json::from_reader(input)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for verdict in runtime.block_on(request.run()) {
        let mut reply = json!(verdict);
        reply["ok"] = (verdict.outcome == Outcome::Completed).into();
        writeln!(out, "{reply}")?;
    }
    Ok(())
}

impl Request {
    async fn run(&self) -> Vec<Verdict> {
        let transport = Transport::new(Config {
            program: self.claude.clone(),
            subscription: self.subscription,
            concurrency: self.concurrency.unwrap_or(1),
            total_timeout: Duration::from_millis(self.timeout_ms),
            idle_timeout: Duration::from_millis(self.idle_timeout_ms.unwrap_or(self.timeout_ms)),
            // The suite's pauses are short, so these are too.
            grace: Duration::from_millis(self.timeout_ms / 8),
            backoff: Duration::from_millis(100),
            ..Config::default()
        });
        let groups: Vec<&[Prompt]> = self
            .prompts
            .chunks(if self.concurrency.is_some() {
                1
            } else {
                self.prompts.len().max(1)
            })
            .collect();
        let converse = async |(position, prompts): (usize, &&[Prompt])| {
            let (mut conversation, mut verdicts) =
                (transport.conversation(self.options()), Vec::new());
            for prompt in *prompts {
                verdicts.push(
                    self.turn(
                        &mut conversation,
                        prompt,
                        position == 0 && verdicts.is_empty(),
                    )
                    .await,
                );
            }
            conversation.close().await;
            verdicts
        };
        let verdicts = join_all(groups.iter().enumerate().map(converse))
            .await
            .concat();
        transport.drained().await;
        verdicts
    }

    /// Only the first prompt is cancelled or interrupted.
    async fn turn(
        &self,
        conversation: &mut Conversation,
        prompt: &Prompt,
        is_first: bool,
    ) -> Verdict {
        if let Some(ms) = self.interrupt_after_ms
            && is_first
        {
            let interrupter = conversation.interrupter();
            tokio::spawn(async move {
                sleep(Duration::from_millis(ms)).await;
                interrupter.interrupt();
            });
        }
        let limit = match self.cancel_after_ms {
            Some(ms) if is_first => Duration::from_millis(ms),
            _ => Duration::MAX,
        };
        timeout(limit, conversation.turn(prompt.clone()))
            .await
            .unwrap_or(Verdict::failure(Outcome::Interrupted, "cancelled"))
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
            ..Options::default()
        }
    }
}
