//! `/compact`: its hooks, and the events that put a summary in the conversation's place.

use serde_json::{Value, json};

use super::summary::{self, STOCK_SUMMARY};
use super::{LocalTurn, Summaries, names};
use crate::protocol::slash_command::{SlashCommand, stdout_markup};
use crate::replay::agent::hooks::{Block, HookEvent, HookRun, Hooks, Verdict};
use crate::replay::agent::model::{Tokens, Usage};
use crate::replay::agent::scope::{Scope, merge};
use crate::replay::flow::Flow;
use crate::util::uuid::new_uuid;

const TRIGGER: &str = "manual";

const TOO_FEW_MESSAGES: &str = "Not enough messages to compact.";

pub(super) fn run(
    scope: &mut Scope<'_>,
    hooks: &Hooks,
    command: &SlashCommand,
    summaries: Summaries,
) -> Flow<LocalTurn> {
    let is_first_prompt = scope.world.conversation().session.record.turns == 1;
    if is_first_prompt {
        return Ok(failure(
            scope,
            command,
            "Error: No messages to compact".into(),
        ));
    }
    let started_ms = scope.world.now_ms();
    report(scope, json!({"status": "compacting"}))?;
    let before = announce(scope, hooks, command)?;
    if let Some(block) = before.blocks.first() {
        let text = blocked_by(block);
        report_failure(scope, &format!("skipped: {text}"))?;
        return Ok(failure(scope, command, text));
    }
    if scope.world.conversation().session.record.history.replies == 0 {
        report_failure(scope, TOO_FEW_MESSAGES)?;
        return Ok(LocalTurn::printing(
            scope,
            TOO_FEW_MESSAGES.into(),
            names(command),
        ));
    }

    let mut usage = Usage::default();
    let summary = match summaries {
        Summaries::Stock => Ok(STOCK_SUMMARY.into()),
        Summaries::FromScript => {
            let mut instructions = vec![command.args.clone()];
            instructions.extend(before.runs.iter().map(|run| run.output.clone()));
            summary::request(scope, hooks, instructions, &mut usage)?
        }
    };
    let mut turn = match summary {
        Ok(summary) => {
            start_session(scope, hooks)?;
            let fields = || json!({"trigger": TRIGGER, "compact_summary": summary});
            let after = hooks.run_quietly(scope, HookEvent::PostCompact(TRIGGER), fields)?;
            report(scope, json!({"status": null, "compact_result": "success"}))?;
            let mut turn = replace_conversation(scope, &summary, started_ms);
            turn.lines.push(output(scope, before, after));
            turn
        }
        Err(cause) => {
            let text = format!("Error during compaction: {cause}");
            report_failure(scope, &text)?;
            failure(scope, command, text)
        }
    };
    turn.usage = usage;
    Ok(turn)
}

/// Runs the `PreCompact` hooks.
pub(super) fn announce(
    scope: &mut Scope<'_>,
    hooks: &Hooks,
    command: &SlashCommand,
) -> Flow<Verdict> {
    let instructions = Some(&command.args).filter(|args| !args.is_empty());
    let fields = || json!({"trigger": TRIGGER, "custom_instructions": instructions});
    hooks.run_quietly(scope, HookEvent::PreCompact(TRIGGER), fields)
}

/// Runs the `SessionStart` hooks, for which a compacted conversation is a new one.
pub(super) fn start_session(scope: &mut Scope<'_>, hooks: &Hooks) -> Flow {
    let model = scope.model();
    let fields = || json!({"source": "compact", "model": model});
    hooks.run_quietly(scope, HookEvent::SessionStart("compact"), fields)?;
    Ok(())
}

fn report(scope: &mut Scope<'_>, fields: Value) -> Flow {
    scope.system("status", fields)
}

fn report_failure(scope: &mut Scope<'_>, error: &str) -> Flow {
    let fields = json!({"status": null, "compact_result": "failed", "compact_error": error});
    report(scope, fields)
}

fn blocked_by(block: &Block) -> String {
    let reason = match block {
        Block::Decided(_) => format!("[callback]: {}", block.reason()),
        Block::Exited { text, .. } => text.trim().into(),
    };
    format!("Compaction blocked by PreCompact hook: {reason}")
}

fn failure(scope: &mut Scope<'_>, command: &SlashCommand, text: String) -> LocalTurn {
    let mut more = json!({
        "local_command_source": format!("<local-command-stderr>{text}</local-command-stderr>"),
        "local_command_outcome": {"kind": "failed"},
    });
    merge(&mut more, names(command));
    LocalTurn::printing(scope, text, more)
}

/// The boundary, and the message that holds the summary.
fn replace_conversation(scope: &mut Scope<'_>, summary: &str, started_ms: u64) -> LocalTurn {
    let transcript = scope.world.transcript_path(None);
    let duration_ms = scope.world.now_ms().saturating_sub(started_ms);
    let record = &mut scope.world.conversation().session.record;
    let tokens_before = Tokens::of(&record.parsed_last_usage().unwrap_or_default()).total();
    record.last_usage = None;
    let parent = record.history.latest_uuids.last().cloned();
    let kept = record.history.compact();
    let text = summary::framed(
        summary,
        &record.history.tools,
        &transcript,
        !kept.is_empty(),
    );

    let summary_uuid = new_uuid();
    let mut details = json!({
        "trigger": TRIGGER,
        "pre_tokens": tokens_before,
        "post_tokens": text.len().div_ceil(4),
        "cumulative_dropped_tokens": 0,
        "duration_ms": duration_ms,
    });
    if let (Some(head), Some(tail)) = (kept.first(), kept.last()) {
        details["preserved_segment"] =
            json!({"head_uuid": head, "anchor_uuid": summary_uuid, "tail_uuid": tail});
        details["preserved_messages"] =
            json!({"anchor_uuid": summary_uuid, "uuids": kept, "all_uuids": kept});
    }
    let boundary = json!({"compact_metadata": details, "logical_parent_uuid": parent});
    let message = json!({
        "message": {"role": "user", "content": text},
        "isReplay": false,
        "isSynthetic": true,
    });
    LocalTurn {
        lines: vec![
            scope.system_line("compact_boundary", boundary),
            scope.message_line("user", message, &summary_uuid),
        ],
        // A message that was kept stands between the summary and the next prompt.
        for_model: if kept.is_empty() {
            vec![text]
        } else {
            Vec::new()
        },
        ..LocalTurn::default()
    }
}

/// The event with the command's own output, which says how each hook went.
fn output(scope: &mut Scope<'_>, before: Verdict, after: Verdict) -> String {
    let mut reports = Vec::new();
    if !scope.context.args.has("--verbose") {
        reports.push("(ctrl+o to see full summary)".to_owned());
    }
    for (event, mut verdict) in [("PreCompact", before), ("PostCompact", after)] {
        // The CLI lists the commands first.
        verdict.runs.sort_by_key(|run| run.command.is_none());
        reports.extend(verdict.runs.iter().map(|run| describe(event, run)));
    }
    let text = stdout_markup(&format!("Compacted {}", reports.join("\n")));
    let fields = json!({
        "message": {"role": "user", "content": text},
        "isReplay": true,
        "local_command_run": {"command": "compact", "args": ""},
    });
    scope.message_line("user", fields, &new_uuid())
}

fn describe(event: &str, run: &HookRun) -> String {
    let name = run.command.as_deref().unwrap_or("callback");
    let ending = if run.has_succeeded {
        "completed successfully"
    } else {
        "failed"
    };
    match run.output.as_str() {
        "" => format!("{event} [{name}] {ending}"),
        output => format!("{event} [{name}] {ending}: {output}"),
    }
}
