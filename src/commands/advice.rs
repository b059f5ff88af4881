//! Adds the likely cause to the errors that ordinary mistakes on the command line lead to.

use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use clap::error::ErrorKind;

use crate::sys::is_runnable;
use crate::util::path_style::PathStyle;

/// The commands that take a host's command line after `--`.
const WITH_HOST: [&str; 4] = ["conform", "fuzz", "record", "replay"];

/// What to add to clap's own message. `args` are those after the program's name.
pub(super) fn on_usage(error: &clap::Error, args: &[OsString]) -> Option<String> {
    if error.source().is_some_and(<dyn Error>::is::<semver::Error>) {
        return Some(format!(
            "a version has three numbers, such as {}",
            crate::versions::PINNED
        ));
    }
    let has_separator = args.iter().any(|arg| arg == "--");
    if takes_host(args) && !has_separator && error.kind() == ErrorKind::UnknownArgument {
        return Some("the host's command and its own arguments go after `--`".into());
    }
    None
}

fn takes_host(args: &[OsString]) -> bool {
    args.first()
        .is_some_and(|name| WITH_HOST.iter().any(|own| name == own))
}

/// Why the host's program, the first argument after `--`, cannot be started, if that can be seen.
pub(super) fn on_host(args: &[OsString]) -> Option<String> {
    if !takes_host(args) {
        return None;
    }
    let program = args
        .iter()
        .skip_while(|arg| *arg != "--")
        .nth(1)?
        .to_str()?;
    let path = Path::new(program);
    if !path.exists() {
        let first_word = program.split_whitespace().next()?;
        return if first_word.contains('=') {
            Some("to set a variable for the host, begin its command with `env`".into())
        } else if first_word != program {
            Some(
                "the host's command is one quoted word: take the quotes off, or use `sh -c`".into(),
            )
        } else {
            None
        };
    }
    if !path.is_file() {
        return None;
    }
    if !program.contains(std::path::is_separator) {
        if crate::sys::find_program(program).is_some() {
            return None;
        }
        return Some(format!("write `./{program}` for the file in this folder"));
    }
    if !is_runnable(path) {
        let advice = match PathStyle::of(std::path::absolute(path).ok()?) {
            PathStyle::Unix => "use `chmod +x`, or name its interpreter",
            PathStyle::Windows => "name its interpreter",
        };
        return Some(format!("{program} is not executable: {advice}"));
    }
    let mut first_line = String::new();
    BufReader::new(File::open(path).ok()?.take(256))
        .read_line(&mut first_line)
        .ok()?;
    if first_line.starts_with("#!") && first_line.ends_with("\r\n") {
        return Some(format!(
            "the `#!` line of {program} ends in CRLF: save it with LF"
        ));
    }
    None
}
