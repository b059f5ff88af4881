//! Redaction of a command line, and what it says about secrets.

use std::path::Path;

use super::patterns::names_secret;
use super::{Scrubber, redact};

/// Learns from the files that configure servers: the CLI may repeat what is in them.
pub(super) fn learn_from_files(argv: &[String], cwd: &Path, scrubber: &mut Scrubber) {
    for value in argv.iter().map(|argument| split_argument(argument).1).chain([".mcp.json"]) {
        let path = cwd.join(value);
        let is_config = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
        if let Some(text) = is_config.then(|| std::fs::read_to_string(path).ok()).flatten() {
            redact(&text, scrubber);
        }
    }
}

/// Redacts a command line. An argument may repeat a secret that only a later one names.
pub(crate) fn redact_arguments(argv: &[String], scrubber: &mut Scrubber) -> Vec<String> {
    learn_from_flags(argv.iter().map(String::as_str), scrubber);
    let mut pass = || -> Vec<String> {
        argv.iter()
            .map(|argument| split_argument(argument))
            .map(|(flag, value)| format!("{flag}{}", redact(value, scrubber)))
            .collect()
    };
    let once = pass();
    if once == argv { once } else { pass() }
}

/// `--flag=` and its value, which may be JSON.
fn split_argument(argument: &str) -> (&str, &str) {
    let flag_end = argument
        .find(['=', ' '])
        .filter(|at| argument.starts_with("--") && argument[*at..].starts_with('='));
    argument.split_at(flag_end.map_or(0, |at| at + 1))
}

pub(super) fn learn_from_flags<'a>(words: impl Iterator<Item = &'a str>, scrubber: &mut Scrubber) {
    let mut previous = "";
    for word in words {
        let (name, value) = match word.split_once(['=', ':']) {
            Some((name, value)) if !name.contains(' ') && names_secret(name) => (name, value),
            _ if previous.starts_with('-') && !previous.contains('=') => (previous, word),
            _ => ("", ""),
        };
        if names_secret(name) {
            scrubber.learn_secret(value);
        }
        previous = word;
    }
}
