//! The tools that need no file and no shell.

pub mod dialog;
pub mod mcp;

use super::call::ToolCall;
use super::schema;
use super::scope::Scope;
use crate::protocol::tool::ToolOutput;
use crate::replay::flow::Flow;

pub const STRUCTURED_OUTPUT: &str = "StructuredOutput";

/// Checks the model's answer against the call's schema.
pub fn structured_output(scope: &mut Scope<'_>, call: &ToolCall) -> Flow<ToolOutput> {
    let schema = scope.world.conversation().settings.schema(scope.context);
    let schema = schema.and_then(|schema| serde_json::from_str(schema.raw()).ok());
    let answer = call.input.clone();
    let mistakes = schema::mistakes(&schema.unwrap_or_default(), &answer)?;
    if mistakes.is_empty() {
        let text = "Structured output provided successfully";
        return Ok(ToolOutput::success(text, text.into()));
    }
    let mistakes = mistakes.join(", ");
    let message = format!("Output does not match required schema: {mistakes}");
    Ok(ToolOutput::failure(&message))
}
