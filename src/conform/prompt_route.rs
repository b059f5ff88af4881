//! Tells whether a host's way with prompts keeps a case's own prompt from the CLI.

use super::Mode;
use super::trial::Trial;

/// A host may have a limit of its own for a prompt of more bytes than this.
const LONG_PROMPT: usize = 64 << 10;

/// What the system says to an argument that is too long, in lowercase.
const E2BIG: [&str; 2] = ["e2big", "argument list too long"];

/// Whether the host turned the prompt down or gave it another meaning, as it is free to do.
pub(super) fn is_not_taken(trial: &Trial, mode: Mode) -> bool {
    let Some(prompt) = trial.case.own_prompt() else {
        return false;
    };
    let turns = trial.turns();
    if prompt.starts_with('/') && mode == Mode::BlackBox {
        // With words of the host's own before it, it is no command.
        return !turns.iter().any(|turn| turn.prompt.starts_with(prompt));
    }
    let mut arguments = trial.calls.iter().flat_map(|call| &call.argv);
    if !turns.is_empty() || arguments.any(|argument| argument.contains(&trial.question)) {
        return false;
    }
    if prompt.len() > LONG_PROMPT {
        let is_about_the_prompt = !trial.case.conduct.sends.is_empty();
        let output = format!("{}{}", trial.ran.stdout, trial.ran.stderr).to_lowercase();
        let could_not_spawn = E2BIG.iter().any(|words| output.contains(words));
        return !is_about_the_prompt || (mode == Mode::BlackBox && !could_not_spawn);
    }
    // The host's own parser of arguments may have read it as a flag.
    prompt.starts_with('-') && mode == Mode::BlackBox
}

/// Whether the CLI got the name of a file, and no trace of the prompt itself.
pub(super) fn has_prompt_in_file(trial: &Trial) -> bool {
    let turns = trial.turns();
    if turns
        .iter()
        .any(|turn| turn.prompt.contains(&trial.question))
    {
        return false;
    }
    let mut flags = trial.invocations.iter().flat_map(|call| call.args.given());
    flags.any(|(flag, _)| flag.ends_with("-prompt-file"))
        || turns.iter().any(|turn| names_a_file(&turn.prompt))
}

fn names_a_file(text: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || "\"'`()[]<>=,".contains(c);
    text.split(is_separator).any(|word| {
        let word = word.trim_end_matches(['.', ':']);
        let has_start = ["/", "./", "~/", "@"]
            .iter()
            .any(|start| word.starts_with(start));
        let has_ending = [".txt", ".md", ".json"]
            .iter()
            .any(|end| word.ends_with(end));
        word.len() > 1 && (has_start || has_ending)
    })
}
