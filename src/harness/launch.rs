//! Starts a host so that it finds our `claude`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::protocol::environment::BIN_VARIABLE;
use crate::replay::SHIM_NAME;
use crate::sys::{Exit, Forwarder, folders_for_path, program_command, search_path, variable_name};

/// The command that `words` spell.
pub fn host_command(words: &[OsString]) -> Result<Command> {
    let (program, args) = words
        .split_first()
        .context("no command was given after `--`")?;
    // The CLI's name is left for the spawn to look up, when the shim is first on PATH.
    let mut command = if names_the_cli(program) {
        Command::new(program)
    } else {
        program_command(program, None)
    };
    command.args(args);
    Ok(command)
}

/// Whether `program` is called `claude`, with or without an extension.
pub fn names_the_cli(program: &OsStr) -> bool {
    let stem = Path::new(program).file_stem().unwrap_or_default();
    stem.eq_ignore_ascii_case("claude")
}

/// Puts the shim in `dir` first on the command's PATH, and names it in [`BIN_VARIABLE`].
pub fn put_shim_first(command: &mut Command, dir: &Path) -> Result<()> {
    let is_path = |name: &OsStr| variable_name(name.into()) == "PATH";
    let own_path = command.get_envs().find(|(name, _)| is_path(name));
    let rest = match own_path {
        Some((_, Some(path))) => env::split_paths(path).collect(),
        _ => search_path(),
    };
    let path = env::join_paths(folders_for_path(dir)?.into_iter().chain(rest));
    command.env(
        "PATH",
        path.with_context(|| format!("{} cannot go on PATH", dir.display()))?,
    );
    command.env(BIN_VARIABLE, dir.join(SHIM_NAME));
    Ok(())
}

/// How a host ended.
pub struct Ended {
    /// Its exit.
    pub exit: Exit,
    /// Whether a signal to the launcher asked for that.
    pub interrupted: bool,
}

/// Runs a host on this process's stdio, and passes signals on to it.
pub fn run_host(command: &mut Command) -> Result<Ended> {
    let signals = Forwarder::listen()?;
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start `{}`", command.get_program().display()))?;
    let mut interrupted = false;
    let exit = signals.wait(&mut child, |_| interrupted = true)?;
    Ok(Ended { exit, interrupted })
}
