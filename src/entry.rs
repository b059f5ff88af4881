//! What a binary of this package does when it is installed under the name `claude`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::record::tap;
use crate::replay::compile::CassetteInput;
use crate::replay::store::{InternalOptions, ReplayOptions, StateDir};
use crate::replay::{SHIM_NAME, install, io};
use crate::sys;
use crate::sys::Exit;
use crate::util::exit_code;
use crate::util::text::printable;

/// Becomes the fake or the recorder, by the state beside this program, and never returns.
/// Returns at once if this program has any other name.
pub fn take_over_if_called_as_claude() {
    take_over_if_started_in_shim();
    let Ok(program) = sys::this_program() else {
        return;
    };
    if !sys::is_named(&program, SHIM_NAME) {
        return;
    }
    let Some(dir) = program.parent() else {
        return;
    };
    sys::withhold_standard_streams();
    let args = arguments();
    match StateDir::in_folder(dir).manifest() {
        Ok(manifest) => end(io::run(dir, &manifest, &args)),
        Err(_) if dir.join(tap::SETTINGS_FILE).exists() => end(tap::run(dir, &args)),
        Err(error) => end(Err(anyhow!(
            "{} has no cassettes beside it ({error}): `claude-cassette shim` makes a working one",
            program.display()
        ))),
    }
}

/// The quick way in for nearly every call: a path that leads straight to a shim needs no resolving.
///
/// It works before Rust's runtime has started, whose set-up a turn has no use for. Returns if this is
/// no shim, or if the runtime is needed to stand in for a closed standard stream.
pub fn take_over_if_started_in_shim() {
    if let Ok(program) = env::current_exe()
        && program.is_absolute()
        && sys::is_named(&program, SHIM_NAME)
        && let Some(dir) = program.parent()
        && sys::has_standard_streams()
        && let Ok(manifest) = StateDir::in_folder(dir).manifest()
    {
        sys::withhold_standard_streams();
        let args = arguments();
        end(io::run(dir, &manifest, &args));
    }
}

/// The `fake-claude` program: plays the shim in `CLAUDE_CASSETTE_DIR`, or else the cassette that
/// `CLAUDE_CASSETTE` names, or else `hello`. Without a shim, nothing is kept between calls.
pub fn fake_claude() -> ! {
    take_over_if_called_as_claude();
    sys::withhold_standard_streams();
    let args = arguments();
    match env::var_os("CLAUDE_CASSETTE_DIR") {
        Some(dir) => end(play_shim(Path::new(&dir), &args)),
        None => end(play_once(&args)),
    }
}

fn play_shim(dir: &Path, args: &[OsString]) -> Result<Exit> {
    let manifest = StateDir::in_folder(dir)
        .manifest()
        .with_context(|| format!("{} holds no shim", dir.display()))?;
    io::run(dir, &manifest, args)
}

/// Plays one call from a temporary state folder.
fn play_once(args: &[OsString]) -> Result<Exit> {
    let cassette = match env::var("CLAUDE_CASSETTE") {
        Ok(name) => CassetteInput::find(&name)?,
        Err(_) => CassetteInput::builtin("hello")?,
    };
    let options = ReplayOptions {
        repeat: true,
        internal: InternalOptions {
            await_prompts: true,
            ..InternalOptions::default()
        },
        ..ReplayOptions::default()
    };
    let dir = sys::private_temp_dir()?;
    install::compile_into(dir.path(), vec![cassette], options)?;
    play_shim(dir.path(), args)
}

fn arguments() -> Vec<OsString> {
    let read = sys::arguments().context("cannot read the arguments");
    read.unwrap_or_else(|error| end(Err(error)))
}

fn end(result: Result<Exit>) -> ! {
    let exit = result.unwrap_or_else(|error| {
        eprintln!("claude-cassette: {}", printable(&format!("{error:#}")));
        Exit::Code(exit_code::UNMATCHED.into())
    });
    exit.imitate()
}
