//! The adapter for the `claude-codes` crate.

mod request;

use anyhow::{Result, bail};
use claude_codes::{AsyncClient, ClaudeCliBuilder, ClaudeOutput};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    request::serve(async |claude, prompt, limit| {
        let mut client = AsyncClient::from_builder(ClaudeCliBuilder::new().command(claude)).await?;
        let outputs = tokio::time::timeout(limit, client.query(prompt)).await;
        client.shutdown().await?;
        match outputs??.pop() {
            Some(ClaudeOutput::Result(result)) if !result.is_error && result.result.is_some() => {
                Ok(result.result.unwrap_or_default())
            }
            Some(ClaudeOutput::Result(result)) => bail!("{:?} {:?}", result.result, result.errors),
            _ => bail!("no result"),
        }
    })
    .await
}
