//! Finds what to start for a program's name.
//!
//! npm installs a program as a `.cmd` shim. Rust does not look for one on PATH, and `cmd.exe`, which
//! runs it, takes no line end and only 8,191 characters. So the shim's target is started directly.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files::is_runnable;

const LONGEST_COMMAND_LINE: usize = 32_766;
const LONGEST_FOR_BATCH_FILE: usize = 8_191;

/// A length that one argument may have, with room left for the others.
pub const LONG_ARGUMENT_BYTES: usize = 27_500;

/// How the shims of npm and of pnpm write their own folder.
const OWN_FOLDER: [&str; 2] = [r"%dp0%\", r"%~dp0\"];

/// The variables that those shims set. A file that sets others is a user's wrapper, and must run.
const SHIM_VARIABLES: [&str; 4] = ["dp0", "_prog", "pathext", "node_path"];

/// The program to start for `program`, and its first arguments. `path` is the value of PATH.
pub(in crate::sys) fn resolve_program(program: &OsStr, path: &OsStr) -> Vec<OsString> {
    let Some(found) = find(program, path) else {
        return vec![program.into()];
    };
    if is_batch_file(&found)
        && let Some(words) = target_of_shim(&found, path)
    {
        return words;
    }
    vec![found.into()]
}

/// Whether the system takes all the arguments of `command`.
pub fn fits_command_line(command: &Command) -> bool {
    let limit = if is_batch_file(command.get_program().as_ref()) {
        LONGEST_FOR_BATCH_FILE
    } else {
        LONGEST_COMMAND_LINE
    };
    let words = command.get_args().chain([command.get_program()]);
    words.map(longest_when_quoted).sum::<usize>() <= limit
}

/// Quoting adds two quotes and a space, and may double a quote or a backslash.
fn longest_when_quoted(word: &OsStr) -> usize {
    let word = word.to_string_lossy();
    word.encode_utf16().count() + word.matches(['"', '\\']).count() + 3
}

/// It passes over the script for Git Bash that npm puts beside its shim, which has no extension.
fn find(program: &OsStr, path: &OsStr) -> Option<PathBuf> {
    let mut found = which::which_in_all(program, Some(path), ".").ok()?;
    std::path::absolute(found.find(|file| is_runnable(file))?).ok()
}

fn is_batch_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("cmd") || extension.eq_ignore_ascii_case("bat")
}

/// What a package manager's shim starts: a program, or Node with its options and a script.
fn target_of_shim(shim: &Path, path: &OsStr) -> Option<Vec<OsString>> {
    let text = fs::read_to_string(shim).ok()?;
    if text.lines().any(sets_other_variable) {
        return None;
    }
    // The line ends in `"TARGET" %*`.
    let line = text.lines().rfind(|line| line.ends_with("%*"))?;
    let line = line.strip_suffix("%*")?.trim_end().strip_suffix('"')?;
    let (before, target) = line.rsplit_once('"')?;
    let target = OWN_FOLDER
        .iter()
        .find_map(|start| target.strip_prefix(start))?;
    let folder = shim.parent()?;
    let target = std::path::absolute(folder.join(target)).ok()?;
    if !target.iter().any(|part| part == "node_modules") || !target.is_file() {
        return None;
    }
    if is_runnable(&target) {
        return Some(vec![target.into()]);
    }
    if !text.contains(r"\node.exe") {
        return None;
    }
    let node = find(folder.join("node.exe").as_ref(), path).or(find("node".as_ref(), path))?;
    let options = before.split(' ').filter(|word| word.starts_with("--"));
    let mut words = vec![node.into()];
    words.extend(options.map(OsString::from));
    words.push(target.into());
    Some(words)
}

fn sets_other_variable(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '@']).to_lowercase();
    let Some(assignment) = line.strip_prefix("set ") else {
        return false;
    };
    let name = assignment.trim_start_matches('"').split('=').next();
    !SHIM_VARIABLES.contains(&name.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::private_temp_dir;

    /// The words for `tool`, from `folder`, when PATH has only a shim with this text.
    fn resolved(shim: &str) -> Vec<String> {
        let dir = private_temp_dir().unwrap();
        let folder = dir.path();
        fs::create_dir(folder.join("node_modules")).unwrap();
        for file in [
            "tool",
            "node.exe",
            "own.exe",
            r"node_modules\a.exe",
            r"node_modules\a.js",
        ] {
            fs::write(folder.join(file), "#!/bin/sh\n").unwrap();
        }
        fs::write(folder.join("tool.cmd"), shim.replace('\n', "\r\n")).unwrap();
        let start = format!("{}\\", folder.display());
        let words = resolve_program("tool".as_ref(), folder.as_ref());
        let short = |word: &OsString| word.to_string_lossy().replace(&start, "").to_lowercase();
        words.iter().map(short).collect()
    }

    #[test]
    fn a_shim_of_a_program_gives_the_program() {
        let shim = "@ECHO off\nSET dp0=%~dp0\n\"%dp0%\\node_modules\\a.exe\"   %*\n";
        assert_eq!(resolved(shim), [r"node_modules\a.exe"]);
    }

    #[test]
    fn a_shim_of_a_script_gives_node_with_its_options() {
        let shim = "  SET \"_prog=%dp0%\\node.exe\"\n\
            title %COMSPEC% & \"%_prog%\" --no-warnings \"%dp0%\\node_modules\\a.js\" %*\n";
        let expected = ["node.exe", "--no-warnings", r"node_modules\a.js"];
        assert_eq!(resolved(shim), expected);
    }

    #[test]
    fn any_other_batch_file_is_run_itself() {
        for wrapper in [
            "set ANTHROPIC_BASE_URL=http://x\n\"%~dp0\\node_modules\\a.exe\" %*\n",
            "\"%~dp0\\node_modules\\a.exe\" --model opus %*\n",
            "\"%~dp0\\own.exe\" %*\n",
            "\"%~dp0\\node_modules\\gone.exe\" %*\n",
            "bun \"%~dp0\\node_modules\\a.js\" %*\n",
        ] {
            assert_eq!(resolved(wrapper), ["tool.cmd"], "{wrapper}");
        }
    }

    #[test]
    fn a_batch_file_takes_a_shorter_command_line() {
        let fits =
            |program, length| fits_command_line(Command::new(program).arg("x".repeat(length)));
        assert!(fits("a.exe", LONG_ARGUMENT_BYTES));
        assert!(!fits("a.exe", 33_000));
        assert!(fits("a.CMD", 8_000));
        assert!(!fits("a.CMD", 9_000));
    }
}
