//! The adapter for the `claude-wrapper` crate.

mod request;

use anyhow::{Result, ensure};
use claude_wrapper::{Claude, QueryCommand};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    request::serve(async |claude, prompt, limit| {
        let claude = Claude::builder().binary(claude).timeout(limit).build()?;
        let result = QueryCommand::new(prompt)
            .prompt_via_stdin(true)
            .execute_json(&claude)
            .await?;
        ensure!(!result.is_error, "{}", result.result);
        Ok(result.result)
    })
    .await
}
