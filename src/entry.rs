//! What a binary of this package does when it is installed under the name `claude`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::record::tap;
use crate::replay::compile::CassetteInput;
use crate::replay::store::{ReplayOptions, StateDir};
use crate::replay::{SHIM_NAME, io};
use crate::sys;
use crate::sys::Exit;
use crate::util::exit_code;
use crate::util::text::printable;

/// Becomes the fake or the recorder, by the state beside this program, and never returns.
/// Returns at once if this program has any other name.
pub fn take_over_if_called_as_claude() {
    let Ok(program) = env::current_exe() else {
        return;
    };
    let Some(dir) = program.parent().filter(|_| program.ends_with(SHIM_NAME)) else {
        return;
    };
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    match StateDir::in_folder(dir).manifest() {
        Ok(plan) => end(io::run(dir, &plan, &args)),
        Err(_) if dir.join(tap::SETTINGS_FILE).exists() => end(tap::run(dir, &args)),
        Err(error) => end(Err(anyhow!(
            "{} has no cassettes beside it ({error}): `claude-cassette shim` makes a working one",
            program.display()
        ))),
    }
}

/// The `fake-claude` program: plays the shim in `CLAUDE_CASSETTE_DIR`, or else the cassette that
/// `CLAUDE_CASSETTE` names, or else `hello`. Without a shim, nothing is kept between calls.
pub fn fake_claude() -> ! {
    take_over_if_called_as_claude();
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let play = |dir: &Path| {
        let plan = StateDir::in_folder(dir)
            .manifest()
            .with_context(|| format!("{} holds no shim", dir.display()))?;
        io::run(dir, &plan, &args)
    };
    let play_once = || {
        let track = env::var("CLAUDE_CASSETTE").map_or_else(
            |_| CassetteInput::builtin("hello"),
            |name| CassetteInput::find(&name),
        )?;
        let dir = sys::private_temp_dir()?;
        crate::replay::install::compile_into(
            dir.path(),
            vec![track],
            ReplayOptions {
                repeat: true,
                await_prompts: true,
                ..ReplayOptions::default()
            },
        )?;
        play(dir.path())
    };
    end(env::var_os("CLAUDE_CASSETTE_DIR").map_or_else(play_once, |dir| play(Path::new(&dir))))
}

fn end(result: Result<Exit>) -> ! {
    let exit = result.unwrap_or_else(|error| {
        eprintln!("claude-cassette: {}", printable(&format!("{error:#}")));
        Exit::Code(exit_code::UNMATCHED.into())
    });
    exit.imitate()
}
