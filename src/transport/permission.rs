//! Answers the CLI's control requests. Each must get an answer: the CLI would wait for it for good.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{Decision, PermissionHandler, PermissionRequest};
use crate::protocol::messages::{self, to_raw};

/// The line that answers the request with this id.
pub(super) async fn reply(handler: Option<PermissionHandler>, id: &str, request: Value) -> String {
    let id = to_raw(&id);
    if request["subtype"] != "can_use_tool" {
        let error = format!("unsupported request {}", request["subtype"]);
        return messages::error(&id, &error, None);
    }
    let answer = match decide(handler, &request).await {
        Decision::Allow => json!({"behavior": "allow", "updatedInput": request["input"]}),
        Decision::AllowWith(input) => json!({"behavior": "allow", "updatedInput": input}),
        Decision::Deny(message) => json!({"behavior": "deny", "message": message}),
    };
    messages::success(&id, Some(&to_raw(&answer)))
}

async fn decide(handler: Option<PermissionHandler>, request: &Value) -> Decision {
    let Some(handler) = handler else {
        return Decision::Deny("nobody is there to allow it".into());
    };
    let asked = PermissionRequest {
        tool: request["tool_name"].as_str().unwrap_or_default().into(),
        input: request["input"].clone(),
    };
    // The handler is called inside the future, so that a panic before its first await is caught too.
    let deciding = AssertUnwindSafe(async move { handler(asked).await });
    match deciding.catch_unwind().await {
        Ok(decision) => decision,
        Err(_) => Decision::Deny("the host's permission handler panicked".into()),
    }
}
