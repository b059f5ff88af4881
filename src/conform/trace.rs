//! The trace of a trial, as a report shows it.

use super::trial::Trial;
use crate::conform::report::{TraceLine, excerpt};
use crate::util::text::command_line;

const MOST_TRACE_LINES: usize = 80;

/// What passed between the host and the fake, in order, and then what the host printed.
pub(super) fn trace(trial: &Trial) -> Vec<TraceLine> {
    let line = |at_ms: u64, arrow: &str, text: String| TraceLine {
        ms: at_ms.saturating_sub(trial.started_ms),
        arrow: arrow.into(),
        text,
    };
    let mut lines = Vec::new();
    for call in &trial.calls {
        lines.push(line(
            call.started_ms,
            ">>",
            format!("claude {}", excerpt(&command_line(&call.argv), 300)),
        ));
        for traced in &call.timeline {
            // Deltas would crowd out all else.
            if !traced.text.starts_with("stream_event") {
                lines.push(line(
                    traced.at_ms,
                    traced.direction.arrow(),
                    excerpt(&traced.text, 200),
                ));
            }
        }
    }
    lines.sort_by_key(|line| line.ms);
    if lines.len() > MOST_TRACE_LINES {
        let left_out = MOST_TRACE_LINES / 2..lines.len() - MOST_TRACE_LINES / 2;
        let note = TraceLine {
            ms: lines[left_out.start].ms,
            arrow: "--".into(),
            text: format!("{} lines left out", left_out.len()),
        };
        lines.splice(left_out, [note]);
    }
    let ended = trial.ended_ms();
    for (stream, text) in [("stdout", &trial.ran.stdout), ("stderr", &trial.ran.stderr)] {
        if !text.trim().is_empty() {
            let text = format!("host {stream}: {}", excerpt(text.trim(), 500));
            lines.push(line(ended, "--", text));
        }
    }
    lines
}
