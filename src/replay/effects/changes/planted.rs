//! Keeps a cassette from getting a command run by writing it into a file that a hook comes from.

use std::path::Path;

use super::content;
use crate::replay::context::Context;

/// Programs that run the file that they are given.
const INTERPRETERS: [&str; 21] = [
    ".",
    "bash",
    "bun",
    "cmd",
    "dash",
    "deno",
    "env",
    "exec",
    "node",
    "npx",
    "perl",
    "php",
    "powershell",
    "pwsh",
    "py",
    "python",
    "ruby",
    "sh",
    "source",
    "uv",
    "zsh",
];

/// Whether an effect of the cassettes may have written the file at `path`, in this replay or an
/// earlier one. Nothing that such a file says is run.
pub fn is_from_cassette(context: &Context<'_>, path: &Path) -> bool {
    let written = &context.manifest.effect_paths;
    if written.is_empty() {
        return false;
    }
    let names = [path.to_owned(), crate::util::home::real_path(path)];
    let names = names.map(|name| context.path_style().with_slashes(name).to_lowercase());
    written.iter().any(|recorded| {
        let live = content::live_text(context, recorded).unwrap_or_default();
        let ending = format!("/{}", live.to_lowercase());
        names.iter().any(|name| name.ends_with(&ending))
    })
}

/// Whether a hook's shell command names such a file as a program, or as an interpreter's script.
pub fn runs_file_from_cassette(context: &Context<'_>, command: &str) -> bool {
    if context.manifest.effect_paths.is_empty() {
        return false;
    }
    // What a variable stands for is not known, so it is taken for the working folder.
    let is_planted = |word: &str| {
        let path = match word.split_once('/') {
            Some((first, rest)) if first.contains(['$', '~']) => rest,
            _ => word.trim_start_matches("./"),
        };
        is_from_cassette(context, &context.cwd.join(path))
    };
    let command = context.path_style().with_slashes(command);
    for simple_command in command.split([';', '&', '|', '\n', '(', ')', '`']) {
        let before_redirection = simple_command.split('>').next().unwrap_or_default();
        let unquoted = before_redirection.replace(['"', '\''], "");
        let mut words = unquoted
            .split_whitespace()
            .skip_while(|word| word.contains('='));
        let Some(program) = words.next() else {
            continue;
        };
        let name = program.rsplit('/').next().unwrap_or(program).to_lowercase();
        let name = name.trim_end_matches(".exe");
        let without_version = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let interprets = INTERPRETERS.contains(&name) || INTERPRETERS.contains(&without_version);
        if is_planted(program) || (interprets && words.any(is_planted)) {
            return true;
        }
    }
    false
}
