//! The tools with which the model talks to the user: questions and plans.

use serde_json::{Value, json};

use crate::protocol::tool::ToolOutput;
use crate::replay::agent::call::ToolCall;
use crate::replay::agent::scope::Scope;
use crate::replay::flow::Flow;

const PLAN_MODE: &str = "plan";

/// The host has put the answers into the input.
pub fn ask_user_question(call: &ToolCall) -> ToolOutput {
    let mut details = call.input.clone();
    if !details["answers"].is_object() {
        details["answers"] = json!({});
    }
    let mut pairs = Vec::new();
    for question in details["questions"].as_array().into_iter().flatten() {
        let question = question["question"].as_str().unwrap_or_default();
        if let Some(answer) = details["answers"][question].as_str() {
            pairs.push(format!("\"{question}\"=\"{answer}\""));
        }
    }
    if pairs.is_empty() {
        return ToolOutput::success("The user did not answer the questions.", details);
    }
    let text = format!(
        "Your questions have been answered: {}. You can now continue with these answers in mind.",
        pairs.join(", ")
    );
    ToolOutput::success(text, details)
}

pub fn enter_plan_mode(scope: &mut Scope<'_>) -> Flow<ToolOutput> {
    scope.set_mode(PLAN_MODE)?;
    let message = "Entered plan mode. You should now focus on exploring the codebase and \
                   designing an implementation approach.";
    Ok(ToolOutput::success(message, json!({ "message": message })))
}

/// Puts a scripted plan where the CLI reads it from, or returns the error outside plan mode.
pub fn prepare_plan(scope: &mut Scope<'_>, call: &mut ToolCall) -> Flow<Option<ToolOutput>> {
    if scope.mode() != PLAN_MODE {
        return Ok(Some(ToolOutput::refusal(
            "You are not in plan mode. To enter plan mode, call the EnterPlanMode tool first. If \
             your plan was already approved, continue with implementation.",
        )));
    }
    if let Some(plan) = call.input.get("plan").and_then(Value::as_str) {
        let path = scope.world.save_plan(Some(plan))?;
        call.input["planFilePath"] = json!(path);
    }
    Ok(None)
}

pub fn exit_plan_mode(scope: &mut Scope<'_>, call: &ToolCall) -> Flow<ToolOutput> {
    // The host may have chosen the next mode in its answer.
    if scope.mode() == PLAN_MODE {
        let settings = &scope.world.conversation().settings;
        let before = settings.mode_before_plan().to_owned();
        scope.set_mode(&before)?;
    }
    let plan = call.input.get("plan").and_then(Value::as_str);
    let path = scope.world.save_plan(plan)?;
    let details = json!({"plan": plan, "isAgent": false, "filePath": path});
    let text = match plan {
        None => "User has approved exiting plan mode. You can now proceed.".into(),
        Some(plan) => format!(
            "User has approved your plan. You can now start coding.\n\nYour plan has been saved \
             to: {}\n\n## Approved Plan:\n{plan}",
            path.display()
        ),
    };
    Ok(ToolOutput::success(text, details))
}
