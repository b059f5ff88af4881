//! What each system calls its variables, and where it keeps things.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The variable in which programs, and the CLI too, look for the home folder.
pub const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

/// The variables that name the temporary folder. Node reads them in this order.
pub const TEMP_VARIABLES: &[&str] = if cfg!(windows) {
    &["TEMP", "TMP"]
} else {
    &["TMPDIR"]
};

/// Without these, a program on Windows finds neither its network library nor a shell.
const WINDOWS_VARIABLES: [&str; 7] = [
    "COMSPEC",
    "PATHEXT",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "WINDIR",
];

/// The one spelling of a variable's name. On Windows, `Path` and `PATH` are the same variable.
pub fn variable_name(mut name: OsString) -> OsString {
    if cfg!(windows) {
        name.make_ascii_uppercase();
    }
    name
}

/// The variables that make `home` the home folder. On Windows, git and its shell read HOME.
pub fn home_variables(home: &Path) -> Vec<(&'static str, PathBuf)> {
    let mut variables = vec![(HOME_VARIABLE, home.to_owned())];
    if cfg!(windows) {
        variables.push(("HOME", home.to_owned()));
    }
    variables
}

/// What the CLI needs of this system in an environment that is otherwise empty.
pub fn system_variables() -> Vec<(OsString, OsString)> {
    if !cfg!(windows) {
        return vec![("SHELL".into(), "/bin/bash".into())];
    }
    let own = |name: &str| Some((name.into(), env::var_os(name)?));
    WINDOWS_VARIABLES.into_iter().filter_map(own).collect()
}

/// A PATH with only the system's own programs.
pub fn system_path() -> OsString {
    if !cfg!(windows) {
        return "/usr/bin:/bin".into();
    }
    let root = system_root();
    format!(r"{root}\System32;{root};{root}\System32\WindowsPowerShell\v1.0").into()
}

/// The folder in which this user's programs keep their caches.
pub fn user_cache() -> Option<PathBuf> {
    let (variable, usual) = if cfg!(windows) {
        ("LOCALAPPDATA", r"AppData\Local")
    } else {
        ("XDG_CACHE_HOME", ".cache")
    };
    match env::var_os(variable) {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(env::home_dir()?.join(usual)),
    }
}

/// The settings that an administrator has put into the registry, each as its key and its JSON.
pub fn settings_in_registry() -> Vec<(String, String)> {
    let mut found = Vec::new();
    if !cfg!(windows) {
        return found;
    }
    for hive in ["HKLM", "HKCU"] {
        let key = format!(r"{hive}\SOFTWARE\Policies\ClaudeCode");
        // The CLI asks the same program.
        let mut query = Command::new(format!(r"{}\System32\reg.exe", system_root()));
        let Ok(answer) = query.args(["query", &key, "/v", "Settings"]).output() else {
            continue;
        };
        let text = String::from_utf8_lossy(&answer.stdout);
        if let Some(start) = text.find('{') {
            found.push((key, text[start..].to_owned()));
        }
    }
    found
}

/// The folders to put on PATH so that the `claude` in `dir` is found by each of its usual names.
///
/// A host on Windows may ask for `claude.cmd`, which npm installs. Ours has a folder of its own
/// after `dir`, so that a search for the bare name always finds the program first.
pub fn folders_for_path(dir: &Path) -> io::Result<Vec<PathBuf>> {
    if !cfg!(windows) {
        return Ok(vec![dir.into()]);
    }
    let scripts = dir.join("cmd");
    let script = scripts.join("claude.cmd");
    if !script.exists() {
        fs::create_dir_all(&scripts)?;
        fs::write(script, "@\"%~dp0\\..\\claude.exe\" %*\r\n")?;
    }
    Ok(vec![dir.into(), scripts])
}

fn system_root() -> String {
    env::var("SYSTEMROOT").unwrap_or_else(|_| r"C:\Windows".into())
}
