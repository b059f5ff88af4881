//! The start of a call that runs turns: all that the CLI checks and reads before its first one.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::connection::{Connection, Missing};
use super::debug_log;
use super::saved_transcripts::{Titled, has_message};
use super::sessions::{self, Unavailable};
use super::stdin::State;
use super::turns::{Turns, exit_after};
use super::worktree;
use crate::decode::{Json, Outcome, carries_totals_over_resume};
use crate::protocol::SILENT_STDIN_WARNING;
use crate::replay::effects::mcp_files::McpFiles;
use crate::replay::effects::settings;
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::inbox::Prompt;
use crate::replay::front::{Session, endings, route};
use crate::replay::journal::JournalEvent;
use crate::replay::matcher::{Prompts, first_unplayed_or_last};
use crate::replay::store::{End, RunKind, StrategyKind};
use crate::sys::{self, Exit};
use crate::util::uuid::is_uuid;
use crate::versions::Fact;

/// How long the start waits for a host's `initialize`, which holds some of its options.
const WAIT_FOR_INITIALIZE: Duration = Duration::from_millis(500);

/// About the least time that the real CLI takes to refuse a call.
const TIME_TO_START: Duration = Duration::from_millis(100);

const WAIT_FOR_PIPED_PROMPT: Duration = Duration::from_secs(3);

/// Takes a call from its arguments to its exit.
pub(super) fn run_turns(mut turns: Turns<'_, '_>) -> Flow<Exit> {
    let exit = start_and_answer(&mut turns)?;
    turns.close()?;
    Ok(exit)
}

fn start_and_answer(turns: &mut Turns<'_, '_>) -> Flow<Exit> {
    let context = turns.connection.context;
    let args = &context.args;
    debug_log::start(context);
    if let Some(warning) = args.warning() {
        turns.connection.output.stderr(warning.as_bytes());
    }
    inject_early_faults(turns)?;
    if let Some(message) = route::nested_refusal(context).or_else(|| args.refusal(&context.cwd)) {
        return refuse(turns, context.profile().wording(&message));
    }
    if let Start::Failed(exit) = refuse_unknown_flag(turns)? {
        return Ok(exit);
    }
    let stored = McpFiles::of_call(context, turns.connection.state).servers_of_a_turn();
    let servers = &mut turns.connection.conversation.servers;
    servers.add_stored(&stored);
    servers.add(args.mcp_servers(&context.cwd, None));

    if args.streams_input() {
        read_initialize(turns)?;
        if let ControlFlow::Break(exit) = open_session(turns, None)? {
            return Ok(exit);
        }
        if resumes_deferred_call(turns, None)? {
            await_initialize(turns.connection)?;
            turns
                .connection
                .inbox
                .prompts
                .push_front(Prompt::continuation());
        }
        return turns.answer_each_prompt();
    }
    let text = read_text_prompt(turns.connection)?;
    if let Some(printed) = route::former_command(context)
        && !settings::is_trusted(context)
        && turns.recorded_row(Some(&text))?.is_none()
    {
        return Ok(turns.connection.print(printed));
    }
    if let ControlFlow::Break(exit) = open_session(turns, Some(&text))? {
        return Ok(exit);
    }
    if resumes_deferred_call(turns, Some(&text))? {
        let end = turns.answer(&Prompt::continuation())?;
        if text.is_empty() || matches!(end, End::Exit(_)) {
            return Ok(exit_after(end));
        }
    }
    let prompt = Prompt::of_text(&text);
    drop(text);
    turns.answer(&prompt).map(exit_after)
}

/// Whether the call begins with a turn of the CLI's own, for a call that a hook has deferred.
fn resumes_deferred_call(turns: &mut Turns<'_, '_>, text_prompt: Option<&str>) -> Flow<bool> {
    let context = turns.connection.context;
    if turns
        .connection
        .conversation
        .session
        .record
        .deferred
        .is_some()
    {
        return Ok(true);
    }
    // With text input, a recording holds that turn and the prompt's as one.
    let may_be_recorded = match text_prompt {
        Some(text) => text.is_empty(),
        None => context.manifest.has_odd_starts,
    };
    if !may_be_recorded || context.args.resumes().is_none() {
        return Ok(false);
    }
    let Some(row) = turns.recorded_row(text_prompt)? else {
        return Ok(false);
    };
    let run = turns.tape.run_meta(&row).map_err(Failure::state_folder)?;
    Ok(text_prompt.is_some() || run.starts_unprompted)
}

/// Answers the requests that the host starts with, since they name its hooks.
fn await_initialize(connection: &mut Connection<'_>) -> Flow {
    if connection.context.args.has("--await-initialize") {
        await_first_line(connection, connection.context.patience_for_prompt(0))?;
    }
    connection.serve_read_requests()
}

/// Refuses the call with `message`, unless a user's recording holds this very refusal.
pub(super) fn refuse(turns: &mut Turns<'_, '_>, message: &str) -> Flow<Exit> {
    match play_failure(turns, None, Failures::Recorded)? {
        Start::Failed(exit) => Ok(exit),
        _ => Ok(turns.connection.refuse(message)),
    }
}

/// Plays a built-in's refusal of a flag, if that comes next. The CLI gives it without reading stdin.
fn refuse_unknown_flag(turns: &mut Turns<'_, '_>) -> Flow<Start> {
    if !turns.connection.context.manifest.has_odd_starts {
        return Ok(Start::Usual);
    }
    let choice = turns.chooser().choose(None);
    let Some((_, row)) = choice.map_err(Failure::state_folder)?.found else {
        return Ok(Start::Usual);
    };
    if row.kind != RunKind::FailsAtStart || !row.strategy.serves_any_call() {
        return Ok(Start::Usual);
    }
    let run = turns.tape.run_meta(&row).map_err(Failure::state_folder)?;
    let turn = turns.tape.turn_meta(&run, row.turn);
    if turn.map_err(Failure::state_folder)?.outcome != Some(Outcome::UnsupportedCli) {
        return Ok(Start::Usual);
    }
    // The real CLI is slow enough that a short prompt is always in the pipe before it exits.
    let has_input = sys::wait_readable([&io::stdin()], Some(WAIT_FOR_INITIALIZE));
    has_input.map_err(Failure::machine("read its stdin"))?;
    std::thread::sleep(TIME_TO_START);
    play_failure(turns, None, Failures::Any)
}

/// Some faults act before any input is read, and so before it is known which run is played.
fn inject_early_faults(turns: &mut Turns<'_, '_>) -> Flow {
    let connection = &mut *turns.connection;
    if !connection.context.manifest.has_faults {
        return Ok(());
    }
    let index = connection.state.index().map_err(Failure::state_folder)?;
    let likely = first_unplayed_or_last(
        index
            .rows()
            .filter(|(_, row)| row.kind != RunKind::Subcommand),
    );
    drop(index);
    if let Some((_, row)) = likely {
        let run = turns.tape.run_meta(&row).map_err(Failure::state_folder)?;
        connection.output.load_faults(&run);
    }
    let actions = connection.output.printer.faults().before_input();
    connection.perform(actions)?;
    connection.output.flush();
    Ok(())
}

/// The prompt of a call with text input: its argument, and what comes on stdin.
fn read_text_prompt(connection: &mut Connection<'_>) -> Flow<String> {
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
fn read_initialize(turns: &mut Turns<'_, '_>) -> Flow {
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

/// Opens the session that the call asks for, or breaks with the exit of a call that cannot start.
fn open_session(turns: &mut Turns<'_, '_>, text_prompt: Option<&str>) -> Flow<ControlFlow<Exit>> {
    let context = turns.connection.context;
    let mut refusal = context.args.late_refusal(text_prompt);
    // A built-in's failure would hide the reason for which the real CLI refuses this call.
    let failures = if refusal.is_some() {
        Failures::Recorded
    } else {
        Failures::Any
    };
    let start = play_failure(turns, text_prompt.map(str::trim), failures)?;
    if let Start::Failed(exit) = start {
        return Ok(ControlFlow::Break(exit));
    }
    worktree::enter(turns, text_prompt)?;
    let began_before = start == Start::ResumesOutside;
    let mut session = match sessions::open(turns.connection, began_before) {
        Ok(session) => session,
        Err(cause) => return refuse_session(turns, cause).map(ControlFlow::Break),
    };
    if carries_totals_over_resume(&context.manifest.version) != Some(true) {
        session.record.totals = None;
    }
    turns.title_to_report.clone_from(&session.record.title);
    turns.connection.conversation.session = session;
    worktree::follow_session(turns.connection)?;
    if let Some(id) = unknown_resume_point(turns, text_prompt)? {
        let message = format!("No message found with message.uuid of: {id}");
        return fail_at_start(turns.connection, &message).map(ControlFlow::Break);
    }
    if text_prompt == Some("") && resumes_deferred_call(turns, text_prompt)? {
        refusal = context.args.late_refusal(None);
    }
    Ok(match refusal {
        Some(message) => ControlFlow::Break(turns.connection.refuse(&message)),
        None => ControlFlow::Continue(()),
    })
}

/// The value of `--resume-session-at`, if the session's transcript has no such message.
fn unknown_resume_point<'a>(
    turns: &mut Turns<'_, 'a>,
    text_prompt: Option<&str>,
) -> Flow<Option<&'a str>> {
    let context = turns.connection.context;
    let wanted = context.args.value("--resume-session-at");
    let (Some(id), Some(transcript)) = (wanted, turns.connection.transcripts.resumed()) else {
        return Ok(None);
    };
    if id.is_empty() || has_message(transcript, id) {
        return Ok(None);
    }
    // The real transcript has rows that the fake's lacks, and a recording shows that it had this one.
    if turns.recorded_row(text_prompt)?.is_some() {
        return Ok(None);
    }
    Ok(Some(id))
}

fn refuse_session(turns: &mut Turns<'_, '_>, cause: Unavailable) -> Flow<Exit> {
    let connection = &mut *turns.connection;
    match cause {
        Unavailable::InUse(id) => {
            Ok(connection.refuse(&format!("Error: Session ID {id} is already in use.")))
        }
        Unavailable::NotFound(id) => {
            connection.conversation.session = Session::named(Some(&id));
            connection
                .journal
                .note_refusal(&format!("there is no session {id} to resume"));
            turns
                .play_builtin("session/not-found", &Prompt::default())
                .map(exit_after)
        }
        Unavailable::NoSuchTitle(title) => {
            fail_at_start(connection, &endings::no_such_title(title.as_deref()))
        }
        Unavailable::SharedTitle(title, sessions) => {
            fail_at_start(connection, &shared_title(&title, &sessions))
        }
    }
}

/// What the CLI says to a `--resume` whose title several sessions have.
fn shared_title(title: &str, sessions: &[Titled]) -> String {
    let mut message = format!(
        "Error: --resume \"{title}\" matches {} sessions. Pass one of these session IDs to disambiguate:",
        sessions.len()
    );
    for Titled { id, modified } in sessions {
        let time = jiff::Timestamp::try_from(*modified).unwrap_or_default();
        message += &format!("\n  {id}  (modified {time:.3})");
    }
    message
}

/// Refuses the call, and gives a host that reads a stream the message as a result too.
fn fail_at_start(connection: &mut Connection<'_>, message: &str) -> Flow<Exit> {
    if connection.output.printer.format().is_stream() {
        let result = endings::failure_at_start(&mut connection.conversation, message);
        connection.emit(&result)?;
    }
    Ok(connection.refuse(message))
}

/// Which runs that fail at their start may be played.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Failures {
    /// Only those of a user's recording.
    Recorded,
    /// Built-ins too.
    Any,
}

/// What the cassettes say about the start of this call.
#[derive(PartialEq, Eq)]
enum Start {
    Usual,
    /// It resumes a session that began before the recording did.
    ResumesOutside,
    /// Its run failed at the start, and has been played.
    Failed(Exit),
}

/// Plays the next run for this call, if that is one which fails at its start.
fn play_failure(
    turns: &mut Turns<'_, '_>,
    prompt: Option<&str>,
    failures: Failures,
) -> Flow<Start> {
    let context = turns.connection.context;
    if !context.manifest.has_odd_starts {
        return Ok(Start::Usual);
    }
    let prompts = prompt.map(|text| Prompts::only(context, text));
    let choice = turns
        .chooser()
        .choose(prompts.as_ref())
        .map_err(Failure::state_folder)?;
    let resumes_outside = match choice.found {
        Some((position, row))
            if row.kind == RunKind::FailsAtStart
                && (failures == Failures::Any || row.strategy == StrategyKind::AsRecorded) =>
        {
            choice
                .index
                .claim(position)
                .map_err(Failure::state_folder)?;
            // `--resume` also takes a title, which the CLI never reports as a session id.
            let resumed = context.args.value("--resume").filter(|name| is_uuid(name));
            let id = context.args.value("--session-id").or(resumed);
            turns.connection.conversation.session = Session::named(id);
            let prompt = Prompt::of_text(prompt.unwrap_or_default());
            turns.apply_masks(&row, &Prompts::only(context, &prompt.text))?;
            return Ok(Start::Failed(exit_after(
                turns.play_row((position, row), &prompt)?,
            )));
        }
        Some((_, row)) => row.resumes_outside,
        // The call then goes on to its turn, where the mismatch is explained.
        None => choice
            .index
            .rows()
            .any(|(_, row)| row.resumes_outside && !row.played),
    };
    Ok(if resumes_outside {
        Start::ResumesOutside
    } else {
        Start::Usual
    })
}
