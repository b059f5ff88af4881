//! Reads what the start of a call depends on: a text prompt, or the host's `initialize`.

use super::connection::{Connection, Missing};
use super::stdin::State;
use super::turns::Turns;
use crate::decode::Json;
use crate::protocol::SILENT_STDIN_WARNING;
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::journal::JournalEvent;
use crate::versions::Fact;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

/// How long the start waits for a host's `initialize`, which holds some of its options.
pub(super) const WAIT_FOR_INITIALIZE: Duration = Duration::from_millis(500);

const WAIT_FOR_PIPED_PROMPT: Duration = Duration::from_secs(3);

/// The prompt of a call with text input: its argument, and what comes on stdin.
pub(super) fn read_text_prompt(connection: &mut Connection<'_>) -> Flow<String> {
    let context = connection.context;
    if !io::stdin().is_terminal() && !stdin_stays_silent(connection)? {
        await_end_of_stdin(connection)?;
    }
    Ok(context.args.text_prompt(connection.stdin.take_text()))
}

pub(super) fn await_end_of_stdin(connection: &mut Connection<'_>) -> Flow {
    let patience = connection.context.patience_for_prompt(0);
    if connection.wait(patience, |_| None::<()>)? == Err(Missing::TimedOut) {
        let awaited = "the end of stdin, for which the real CLI would wait forever";
        return Err(connection.gave_up(awaited, Missing::TimedOut));
    }
    Ok(())
}

/// Waits for stdin as the CLI does, and gives its warning if nothing comes.
fn stdin_stays_silent(connection: &mut Connection<'_>) -> Flow<bool> {
    if connection.context.profile().lacks(Fact::StdinWaitEnds) {
        return Ok(false);
    }
    let has_started = |own: &mut Connection<'_>| (own.stdin.state != State::Silent).then_some(());
    if connection
        .wait(Some(WAIT_FOR_PIPED_PROMPT), has_started)?
        .is_ok()
    {
        return Ok(false);
    }
    connection.journal.note(JournalEvent::SilentStdin);
    connection.output.stderr(SILENT_STDIN_WARNING.as_bytes());
    Ok(true)
}

/// Learns the options in the host's `initialize`, if it comes in time to decide the start.
/// The request is answered later, like any other.
pub(super) fn read_initialize(turns: &mut Turns<'_, '_>) -> Flow {
    let context = turns.connection.context;
    if !await_first_line(turns.connection, Some(WAIT_FOR_INITIALIZE))?
        && context.manifest.has_odd_starts
        && turns
            .chooser()
            .start_depends_on_initialize()
            .map_err(Failure::state_folder)?
    {
        let patience = context.patience_for_prompt(context.manifest.first_prompt_ms);
        await_first_line(turns.connection, patience)?;
    }
    let Connection {
        stdin,
        conversation,
        ..
    } = turns.connection;
    for request in stdin
        .lines
        .iter()
        .filter_map(|line| Json::parse(line)?.get("request"))
    {
        conversation.learn(context, request);
    }
    Ok(())
}

/// Answers the requests that the host starts with, since they name its hooks.
pub(super) fn await_initialize(connection: &mut Connection<'_>) -> Flow {
    if connection.context.args.has("--await-initialize") {
        await_first_line(connection, connection.context.patience_for_prompt(0))?;
    }
    connection.serve_read_requests()
}

/// Reads until a whole message is there, and returns whether one is.
fn await_first_line(connection: &mut Connection<'_>, limit: Option<Duration>) -> Flow<bool> {
    let deadline = limit.map(|limit| Instant::now() + limit);
    while connection
        .stdin
        .lines
        .iter()
        .all(|line| line.trim().is_empty())
    {
        if connection.stdin.state == State::Closed || !connection.read_until(deadline)? {
            return Ok(false);
        }
    }
    Ok(true)
}
