//! Finds the shells that the CLI uses on Windows, and starts commands in them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::protocol::tool::Unknown;
use crate::replay::context::{Context, Shells};
use crate::util::path_style::PathStyle;

const GIT_BASH_PATH: &str = "CLAUDE_CODE_GIT_BASH_PATH";

const USUAL_GIT_BASH: [&str; 2] = [
    r"C:\Program Files\Git\bin\bash.exe",
    r"C:\Program Files (x86)\Git\bin\bash.exe",
];

/// The shells of this machine. On Unix there is nothing to look for.
pub fn find(context: &Context<'_>) -> Shells {
    match context.path_style() {
        PathStyle::Unix => Shells::Unix,
        PathStyle::Windows => Shells::Windows {
            git_bash: find_git_bash(context),
            powershell: find_powershell(context),
        },
    }
}

/// A `bash.exe` on PATH does not count: it is often the one that starts WSL.
fn find_git_bash(context: &Context<'_>) -> Option<PathBuf> {
    let chosen = context.variable(GIT_BASH_PATH);
    let mut places = chosen.into_iter().chain(USUAL_GIT_BASH).map(PathBuf::from);
    if let Some(bash) = places.find(|place| place.is_file()) {
        return Some(bash);
    }
    let git = on_path(context, "git.exe")?;
    let bash = git.parent()?.parent()?.join("bin").join("bash.exe");
    bash.is_file().then_some(bash)
}

fn find_powershell(context: &Context<'_>) -> PathBuf {
    on_path(context, "pwsh.exe").unwrap_or_else(|| {
        let windows = context.variable("SYSTEMROOT").unwrap_or(r"C:\Windows");
        format!(r"{windows}\System32\WindowsPowerShell\v1.0\powershell.exe").into()
    })
}

fn on_path(context: &Context<'_>, file: &str) -> Option<PathBuf> {
    let folders = env::split_paths(context.variable("PATH")?);
    folders
        .map(|folder| folder.join(file))
        .find(|path| path.is_file())
}

/// The shell of the Bash tool, with no arguments yet.
pub fn bash(shells: &Shells) -> Result<Command, Unknown> {
    match shells {
        Shells::Unix => Ok(Command::new("bash")),
        Shells::Windows { git_bash, .. } => start_git_bash(git_bash.as_deref()),
    }
}

/// The command that runs a hook's text.
pub fn hook(shells: &Shells, text: &str) -> Result<Command, Unknown> {
    let Shells::Windows { git_bash, .. } = shells else {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", text]);
        return Ok(command);
    };
    let mut command = start_git_bash(git_bash.as_deref())?;
    command.arg("-c");
    // Windows does not read a script's `#!` line, so the CLI names the interpreter.
    let program = text.split_whitespace().next().unwrap_or_default();
    if program.ends_with(".sh") {
        command.arg(format!("bash {text}"));
    } else {
        command.arg(text);
    }
    Ok(command)
}

fn start_git_bash(git_bash: Option<&Path>) -> Result<Command, Unknown> {
    let Some(bash) = git_bash else {
        return Err(Unknown(format!(
            "without Git Bash the real CLI runs commands in PowerShell, which the fake does not: \
             install Git for Windows, or set {GIT_BASH_PATH}"
        )));
    };
    let mut command = Command::new(bash);
    let own_folder = bash.parent().map(PathBuf::from);
    let folders = own_folder.into_iter().chain(crate::sys::search_path());
    if let Ok(search_path) = env::join_paths(folders) {
        command.env("PATH", search_path);
    }
    command.env("SHELL", bash);
    Ok(command)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::replay::fixtures::context;
    use crate::replay::store::Manifest;

    #[test]
    fn git_bash_is_where_the_variable_says_or_else_beside_git() {
        let scratch = tempfile::tempdir().unwrap();
        let create = |folder: &str, file: &str| {
            let folder = scratch.path().join(folder);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join(file), "").unwrap();
            folder.join(file)
        };
        let git = create("cmd", "git.exe");
        let beside_git = create("bin", "bash.exe");
        let chosen = create("chosen", "bash.exe");
        let manifest = Manifest::default();
        let found = |variable: &Path, on_path: &Path| {
            let env = [
                (GIT_BASH_PATH, variable.to_str().unwrap()),
                ("PATH", on_path.parent().unwrap().to_str().unwrap()),
            ];
            find_git_bash(&context(&manifest, "-p", &env))
        };
        // An installation in the usual place comes before the one on PATH.
        let usual = USUAL_GIT_BASH.map(PathBuf::from);
        let usual = usual.into_iter().find(|bash| bash.is_file());
        let missing = scratch.path().join("missing");

        assert_eq!(found(&chosen, &git), Some(chosen.clone()));
        assert_eq!(found(&missing, &git), usual.clone().or(Some(beside_git)));
        assert_eq!(found(&missing, &chosen), usual);
    }

    #[test]
    fn a_hook_on_windows_runs_in_git_bash_or_not_at_all() {
        let with = |git_bash: Option<&str>| Shells::Windows {
            git_bash: git_bash.map(PathBuf::from),
            powershell: PathBuf::new(),
        };
        for (text, expected) in [("./x.sh a", "bash ./x.sh a"), ("cat x.sh", "cat x.sh")] {
            let command = hook(&with(Some("bash.exe")), text).unwrap();
            assert_eq!(command.get_program(), "bash.exe");
            assert_eq!(Vec::from_iter(command.get_args()), ["-c", expected]);
        }
        let Unknown(why) = hook(&with(None), "true").unwrap_err();
        assert!(why.contains("install Git for Windows"), "{why}");
    }
}
