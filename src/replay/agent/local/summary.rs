//! The summary of a compaction: how it is taken from a script, and how the model then reads it.

use std::path::Path;

use crate::replay::agent::hooks::Hooks;
use crate::replay::agent::model::{self, Usage};
use crate::replay::agent::scope::{Scope, Subagent};
use crate::replay::agent::stop::Stops;
use crate::replay::agent::subagent::new_agent_id;
use crate::replay::flow::Flow;

pub(super) const STOCK_SUMMARY: &str = "<summary>The conversation so far.</summary>";

/// Stands for the CLI's long request, of which a reply's `when` is most likely to name one word.
const REQUEST: &str = "Write a summary of the conversation, in <summary> tags.";

/// Returns the model's summary, or the CLI's words for why there is none.
///
/// The CLI asks once more after an answer without `<summary>` tags. If the second has none either,
/// the first counts.
pub(super) fn request(
    scope: &mut Scope<'_>,
    hooks: &Hooks,
    mut instructions: Vec<String>,
    usage: &mut Usage,
) -> Flow<Result<String, String>> {
    instructions.insert(0, REQUEST.into());
    let first = ask(scope, hooks, &instructions, usage)?;
    if first
        .as_ref()
        .is_ok_and(|text| tagged(text, "summary").is_none())
        && let Ok(second) = ask(scope, hooks, &instructions, usage)?
        && tagged(&second, "summary").is_some()
    {
        return Ok(Ok(second));
    }
    Ok(first)
}

fn ask(
    scope: &mut Scope<'_>,
    hooks: &Hooks,
    texts: &[String],
    usage: &mut Usage,
) -> Flow<Result<String, String>> {
    let text = match model::ask_aside(scope, texts, usage)? {
        Ok(text) => text,
        Err(error) => return Ok(Err(error.text)),
    };
    // To the hooks, each request is a subagent without a type.
    let writer = Subagent {
        id: new_agent_id(),
        model: scope.model(),
        ..Subagent::default()
    };
    Stops::default().ask(&mut scope.within(&writer), hooks, &text)?;
    if text.trim().is_empty() {
        return Ok(Err("summarization produced empty response".into()));
    }
    Ok(Ok(text))
}

/// The text before, inside and after the first pair of these tags.
fn tagged<'t>(text: &'t str, tag: &str) -> Option<[&'t str; 3]> {
    let (before, rest) = text.split_once(&format!("<{tag}>"))?;
    let (inside, after) = rest.split_once(&format!("</{tag}>"))?;
    Some([before, inside, after])
}

/// The model's answer without its analysis, its tags and its runs of blank lines.
fn tidied(answer: &str) -> String {
    let mut text = answer.to_owned();
    if let Some([before, _, after]) = tagged(&text, "analysis") {
        text = format!("{before}{after}");
    }
    if let Some([before, summary, after]) = tagged(&text, "summary") {
        text = format!("{before}Summary:\n{}{after}", summary.trim());
    }
    while text.contains("\n\n\n") {
        text = text.replace("\n\n\n", "\n\n");
    }
    text.trim().into()
}

/// The message that takes the conversation's place. Hosts know it by its first sentence, and the
/// CLI's advice after the summary is shortened.
pub(super) fn framed(
    answer: &str,
    tools: &[String],
    transcript: &Path,
    keeps_latest: bool,
) -> String {
    let mut text = format!(
        "This session is being continued from a previous conversation that ran out of context.\n\n\
         <system-reminder>\n\
         <tools-used-before-summary>{}</tools-used-before-summary>\n\
         </system-reminder>\n\
         {}\n\n\
         The full transcript is at: {}",
        tools.join(", "),
        tidied(answer),
        transcript.display(),
    );
    if keeps_latest {
        text += "\n\nThe latest messages follow as they were.";
    }
    text
}
