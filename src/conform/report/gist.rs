//! Picks the words that say what went wrong out of all that a host printed.

use std::collections::BTreeSet;

use super::redaction::{excerpt, without_secrets};

/// More than is shown is redacted, as half a secret is not recognised.
const READ_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 300;

/// The lines that a host prints on stderr in a healthy turn. They explain no failure.
#[derive(Debug, Clone, Default)]
pub(crate) struct UsualStderr(BTreeSet<String>);

impl UsualStderr {
    pub fn of(stderr: &str) -> Self {
        let text = redacted_end(stderr);
        UsualStderr(
            without_frames(&text)
                .into_iter()
                .map(without_digits)
                .collect(),
        )
    }

    /// The end of `output` on one line, without the usual lines and the frames of stack traces.
    pub fn gist_of(&self, output: &str) -> String {
        let text = redacted_end(output);
        let mut lines = without_frames(&text);
        lines.retain(|line| !self.0.contains(&without_digits(line)));
        let text = lines.join("\n");
        let tail = end_of(&text, SHOWN_BYTES);
        let ellipsis = if tail.len() < text.len() { "…" } else { "" };
        format!("{ellipsis}{}", excerpt(tail, SHOWN_BYTES))
    }
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

fn redacted_end(output: &str) -> String {
    without_secrets(end_of(output, READ_BYTES))
}

/// Times and process ids differ between two runs of the same line.
fn without_digits(line: &str) -> String {
    line.replace(|c: char| c.is_ascii_digit(), "")
}

fn without_frames(output: &str) -> Vec<&str> {
    let mut kept: Vec<&str> = Vec::new();
    let mut is_in_trace = false;
    for line in output.lines() {
        let words = line.trim();
        let is_indented = line.starts_with([' ', '\t']);
        if starts_a_trace(words) || (is_indented && words.starts_with("at ")) {
            is_in_trace = true;
        } else if is_in_trace && (is_indented || words == "}") {
            // This is a frame, or a member of the error's object.
        } else if !words.is_empty() && words.chars().all(|c| c == '^') {
            // Node shows the place and the source line above such a line.
            kept.truncate(kept.len().saturating_sub(2));
        } else if !words.is_empty() && !is_boilerplate(words) {
            is_in_trace = false;
            kept.push(words);
        }
    }
    kept
}

fn starts_a_trace(line: &str) -> bool {
    line.ends_with("Traceback (most recent call last):") || line == "stack backtrace:"
}

fn is_boilerplate(line: &str) -> bool {
    const STARTS: [&str; 5] = [
        "Node.js v",
        "Bun v",
        "note: run with `RUST_BACKTRACE",
        "During handling of the above exception",
        "The above exception was the direct cause",
    ];
    STARTS.iter().any(|start| line.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::UsualStderr;

    fn gist(output: &str) -> String {
        UsualStderr::default().gist_of(output)
    }

    #[test]
    fn what_a_healthy_turn_prints_too_is_left_out() {
        let noise = |time| format!("{time} Error: no telemetry\n    at send (a.js:1:1)\n");
        let output = format!("the turn was lost\n{}", noise("10:07"));
        let usual = UsualStderr::of(&noise("10:05"));
        assert_eq!(usual.gist_of(&output), "the turn was lost");
    }

    #[test]
    fn only_the_message_of_a_stack_trace_is_kept() {
        let python = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    \
                      f(x)\n    ^^^^\nKeyError: 'result'\n";
        assert_eq!(gist(python), "KeyError: 'result'");
        let node = "/app/a.js:3\n  f(x);\n  ^\n\nError: spawn EPIPE\n    at f (/app/a.js:3:3)\n    \
                    at node:internal/main:1:1 {\n  code: 'EPIPE'\n}\n\nNode.js v22.1.0\n";
        assert_eq!(gist(node), "Error: spawn EPIPE");
        let rust =
            "thread 'main' panicked at a.rs:1:1:\nno result\nnote: run with `RUST_BACKTRACE=1`";
        assert_eq!(
            gist(rust),
            "thread 'main' panicked at a.rs:1:1:\\nno result"
        );
    }

    #[test]
    fn other_output_keeps_its_end() {
        assert_eq!(
            gist("  turn failed:\n  overloaded\n"),
            "turn failed:\\noverloaded"
        );
        let long = gist(&format!("{} the reason", "é".repeat(400)));
        assert!(
            long.starts_with("…é") && long.ends_with(" the reason"),
            "{long}"
        );
    }
}
