//! The shell of the fake `claude`: the only part that touches the pipes, the clock and the disk.
//!
//! It asks the front, the matcher and the player what to do, and does it. Read [`run`] first, then
//! [`turns`], then [`playback`].

mod agent_session;
mod child;
mod chooser;
mod configuration;
mod connection;
mod control;
mod debug_log;
mod failed_start;
mod first_input;
mod live_mcp;
mod masked_values;
mod mcp_command;
mod output;
mod playback;
mod queue;
mod recorded_effects;
mod saved_transcripts;
mod scripted;
mod servers;
mod sessions;
mod signals;
mod source;
mod startup;
mod stdin;
mod subcommand;
mod transcript_files;
mod transcripts;
mod turns;
mod workbench;
mod worktree;
mod world;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::replay::flow::{Flow, Stop};
use connection::Connection;
use turns::Turns;

use super::context::Context;
use super::effects::shells;
use super::failure::{CassetteFailure, Failure};
use super::front::route::{Route, route};
use super::journal::{Failed, Journal, JournalEvent};
use super::store::{Manifest, StateDir};
use super::verify::note_shown;
use crate::protocol::args::settings_refusal;
use crate::protocol::environment;
use crate::sys::Exit;
use crate::util::exit_code;
use crate::util::links::without_links;
use crate::util::path_style::PathStyle;

/// Answers one call of the shim in `dir`, and returns how the process must end.
pub fn run(dir: &Path, manifest: &Manifest, args: &[OsString]) -> anyhow::Result<Exit> {
    let state = StateDir::in_folder(dir);
    if let Some(exit) = child::linger_if_asked(&state) {
        return Ok(exit);
    }
    let argv: Vec<String> = args
        .iter()
        .map(|arg| arg.to_string_lossy().into())
        .collect();
    let is_scratch = |home: &Path| is_scratch_home(dir, home);
    let mut context = Context::new(
        manifest,
        working_folder()?,
        environment::current(),
        is_scratch,
    );
    context.pid = std::process::id();
    context.shells = shells::find(&context);
    let journal = Journal::begin(
        &state,
        &argv,
        &context.env,
        &context.cwd,
        manifest.options.internal.trace,
    )?;
    signals::install(&journal)?;
    if manifest.has_faults || manifest.options.speed.is_some() {
        state.die_with_owner();
    }

    let route = route(manifest, &argv);
    if let Route::Turns(args) = &route {
        context.args = args.clone();
    }
    let mut connection = Connection::new(&context, &state, &journal);
    let exit = match answer(&mut connection, route, &argv) {
        Ok(exit) | Err(Stop::Exit(exit)) => exit,
        Err(Stop::Interrupted(_)) => Exit::Code(0),
        Err(Stop::Failed(mut failure)) => {
            // Once a mask has been given up, a mismatch is only the consequence.
            if let Some(mask) = context.live.too_slow_mask() {
                failure = CassetteFailure::SlowMask(mask).into();
            }
            return Err(report(&mut connection, &failure));
        }
    };
    connection.flush_transcript();
    let exit = connection.output.end(exit);
    journal.note(JournalEvent::Exit(exit.clone()));
    Ok(exit)
}

/// Unix gives it without links already.
fn working_folder() -> std::io::Result<PathBuf> {
    let folder = env::current_dir()?;
    match PathStyle::of(&folder) {
        PathStyle::Unix => Ok(folder),
        PathStyle::Windows => without_links(&folder),
    }
}

fn answer(connection: &mut Connection<'_>, route: Route, argv: &[String]) -> Flow<Exit> {
    let refusal = settings_refusal(argv, &connection.context.cwd);
    match (route, refusal) {
        (Route::Turns(_), Some(message)) => {
            failed_start::refuse(&mut Turns::new(connection)?, &message)
        }
        (_, Some(message)) => Ok(connection.refuse(&message)),
        (Route::Turns(_), None) => startup::run_turns(Turns::new(connection)?),
        (Route::Done(printed), None) => Ok(connection.print(printed)),
        (Route::Subcommand(words), None) => subcommand::answer(connection, argv, &words),
        (Route::Invalid(message), None) => match Turns::new(connection)?.play_subcommand(argv)? {
            Some(exit) => Ok(exit),
            None => Ok(connection.refuse(&message)),
        },
    }
}

/// Tells the journal of a failure, and returns the message for stderr.
fn report(connection: &mut Connection<'_>, failure: &Failure) -> anyhow::Error {
    let journal = connection.journal;
    let failed = Failed {
        blame: failure.blame(),
        cause: journal.without_secrets(&failure.to_string()).into_owned(),
        advice: failure.advice(&connection.context.manifest.record_command()),
    };
    let message = anyhow::Error::msg(failed.to_string());
    note_shown(connection.state, &failed.to_string());
    // The journal comes first: the host may kill the process as soon as it has read the output.
    journal.note(JournalEvent::Failure(failed));
    connection.flush_transcript();
    connection.output.flush();
    journal.note(JournalEvent::Exit(Exit::Code(exit_code::UNMATCHED.into())));
    message
}

/// Whether `home` is the one that the spending guard made beside the shim in `dir`.
fn is_scratch_home(dir: &Path, home: &Path) -> bool {
    let scratch = dir.join("home");
    if home == scratch {
        return true;
    }
    home.ends_with("home")
        && matches!((home.canonicalize(), scratch.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
