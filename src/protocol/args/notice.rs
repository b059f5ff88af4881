//! What the CLI prints in the text format in place of an answer, although it exits with 0.

const STARTS: [&str; 8] = [
    "Error: Exceeded USD budget",
    "Error: Reached max turns",
    "Execution error",
    "Operation stopped by hook",
    "Unknown command:",
    "Unknown skill:",
    "Unknown slash command:",
    "UserPromptSubmit operation blocked by hook",
];

/// Whether text output that starts like this is the CLI's report of a turn with no answer.
pub fn is_own_notice(output: &str) -> bool {
    STARTS.iter().any(|start| output.starts_with(start))
}
