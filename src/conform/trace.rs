//! The trace of a trial, as a report shows it.

use super::trial::Trial;
use crate::conform::report::{TraceLine, excerpt, without_middle};
use crate::protocol::args;
use crate::replay::journal::{Call, Direction, Traced};
use crate::sys::Exit;
use crate::util::text::command_line;

/// A trace keeps this many lines from its start, and as many from its end.
const KEPT_LINES: usize = 40;

/// Events that every turn has in numbers, and that would crowd out all else.
const ROUTINE_EVENTS: [&str; 4] = [
    "stream_event",
    "system/status",
    "system/session_state_changed",
    "command_lifecycle",
];

/// What passed between the host and the fake, in order, and then what the host printed.
pub(super) fn trace(trial: &Trial) -> Vec<TraceLine> {
    let mut calls: Vec<&Call> = trial.calls.iter().collect();
    // Beside a turn, a `--version` or an `auth status` that went well says nothing.
    if calls.iter().any(|call| !call.turns.is_empty()) {
        calls.retain(|call| !call.turns.is_empty() || call.exit != Some(Exit::Code(0)));
    }
    let mut lines = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        let is_repeated = position > 0 && calls[position - 1].argv == call.argv;
        lines.extend(lines_of(call, is_repeated));
    }
    for line in &mut lines {
        line.ms = line.ms.saturating_sub(trial.started_ms);
    }
    if let (Some(signal), Some(after)) = (trial.case.cancel_by, trial.ran.signalled_after) {
        lines.push(TraceLine {
            ms: after.as_millis() as u64,
            arrow: Direction::Process.arrow().into(),
            text: signal.to_string(),
        });
    }
    lines.sort_by_key(|line| line.ms);
    let mut lines = without_middle(without_repeats(&lines), KEPT_LINES, KEPT_LINES);

    let printed = [
        ("stdout", excerpt(trial.ran.stdout.trim(), 300)),
        ("stderr", trial.usual_stderr.gist_of(&trial.ran.stderr)),
    ];
    for (stream, text) in printed {
        if !text.is_empty() {
            lines.push(TraceLine {
                ms: trial.ran.time.as_millis() as u64,
                arrow: Direction::Process.arrow().into(),
                text: format!("host {stream}: {text}"),
            });
        }
    }
    lines
}

fn lines_of(call: &Call, is_repeated: bool) -> Vec<TraceLine> {
    let arguments = if is_repeated {
        "(the same arguments)".into()
    } else {
        // A prompt or a schema among them would take the room of the flags.
        let shortened = call.argv.iter().map(|argument| excerpt(argument, 60));
        excerpt(&command_line(shortened), 300)
    };
    let mut lines = vec![TraceLine {
        ms: call.started_ms,
        arrow: Direction::FromHost.arrow().into(),
        text: format!("claude {arguments}"),
    }];
    for traced in with_prompt_on_one_line(call) {
        let is_routine = ROUTINE_EVENTS
            .iter()
            .any(|name| traced.text.starts_with(name));
        if !is_routine && !traced.text.is_empty() {
            lines.push(TraceLine {
                ms: traced.at_ms,
                arrow: traced.direction.arrow().into(),
                text: excerpt(&traced.text, 140),
            });
        }
    }
    lines
}

/// A prompt that comes as text has an entry in the timeline for each of its lines.
fn with_prompt_on_one_line(call: &Call) -> Vec<Traced> {
    let mut timeline = call.timeline.clone();
    let streams_input = args::turn_call(&call.argv).is_some_and(|args| args.streams_input());
    let is_input = |traced: &Traced| traced.direction == Direction::FromHost;
    if !streams_input
        && !call.stdin.is_empty()
        && let Some(first) = timeline.iter().position(is_input)
    {
        let count = timeline[first..]
            .iter()
            .take_while(|one| is_input(one))
            .count();
        timeline.drain(first + 1..first + count);
        timeline[first].text = format!("stdin: {}", excerpt(call.stdin.trim(), 100));
    }
    timeline
}

fn without_repeats(lines: &[TraceLine]) -> Vec<TraceLine> {
    let mut kept = Vec::new();
    for same in lines.chunk_by(|a, b| a.arrow == b.arrow && a.text == b.text) {
        let mut line = same[0].clone();
        if same.len() > 1 {
            line.text += &format!(" ({} times)", same.len());
        }
        kept.push(line);
    }
    kept
}
