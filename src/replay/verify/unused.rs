//! Finds the options of a replay that had no effect, so that no test passes without them.

use std::path::Path;
use std::{fmt, fs, io};

use super::Problem;
use crate::fault::FaultInjector;
use crate::replay::journal::{Stopped, Summary, Used};
use crate::replay::store::meta::RunMeta;
use crate::replay::store::tape::{StepKind, Tape};
use crate::replay::store::{FAULTS_FILE, GivenFault, ReplayOptions, StateDir};
use crate::util::text::excerpt;

const REHEARSALS_WITH_REPEAT: usize = 3;

/// A fault that had no effect.
#[derive(Debug)]
pub(crate) struct UnusedFault {
    pub given: GivenFault,
    pub reason: Reason,
}

/// Why a fault had no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It could have none for any host, since no recorded event is one that it changes.
    NotInRecording,
    /// This host's calls gave it no occasion, as when their output format hides the event.
    NotReached,
}

impl fmt::Display for UnusedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the fault `{}`",
            excerpt(&self.given.fault.to_string(), 120)
        )?;
        if let Some(cassette) = &self.given.cassette {
            write!(f, " of {cassette}")?;
        }
        f.write_str(match self.reason {
            Reason::NotInRecording => {
                " did nothing: it changes no event of the recording. `claude-cassette show` lists them"
            }
            Reason::NotReached => {
                " did nothing: the host's calls and output format gave the same with it as without it"
            }
        })
    }
}

/// The faults of the shim in `dir` that have had no effect so far.
pub(crate) fn unused_faults(dir: &Path) -> io::Result<Vec<UnusedFault>> {
    find_faults(&StateDir::in_folder(dir), &Summary::read(dir)?)
}

/// One problem for each `--mask` that no comparison with a recording had a use for.
pub(super) fn unused_masks(options: &ReplayOptions, summary: &Summary) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (position, mask) in options.mask.iter().enumerate() {
        let why = if !summary.used.contains(&Used::MaskedRun) {
            "built-ins, scripts and imported cassettes serve any call without it, and it matches nothing in a snapshot"
        } else if !summary.used.contains(&Used::Mask(position)) {
            "it matches no prompt, option or reply that is compared"
        } else {
            continue;
        };
        problems.push(Problem::of_unused_mask(position, mask, why));
    }
    problems
}

/// One message for each other option that had no effect.
pub(super) fn unused_options(
    state: &StateDir,
    options: &ReplayOptions,
    summary: &Summary,
) -> io::Result<Vec<String>> {
    let mut messages: Vec<_> = find_faults(state, summary)?
        .iter()
        .map(ToString::to_string)
        .collect();
    if options.say.is_some() && !summary.used.contains(&Used::Say) {
        messages.push(
            "--say did nothing: no turn completed with it as its answer. A call with --json-schema needs --structured"
                .into(),
        );
    }
    if options.structured.is_some() && !summary.used.contains(&Used::Structured) {
        messages
            .push("--structured did nothing: no call with --json-schema completed a turn".into());
    }
    if options.live_mcp && !summary.used.contains(&Used::McpCall) {
        if let Some(tool) = summary.mcp_calls_not_made.first() {
            messages.push(format!(
                "--live-mcp made no call: the recording calls {tool}, and the host's call has no stdio or http server of that name"
            ));
        } else if !summary.used.contains(&Used::McpStatus) {
            messages.push(
                "--live-mcp did nothing: it needs a call with a stdio or http server, and a recorded tool call or an `init` to show it in"
                    .into(),
            );
        }
    }
    Ok(messages)
}

fn find_faults(state: &StateDir, summary: &Summary) -> io::Result<Vec<UnusedFault>> {
    let faults: Vec<GivenFault> = serde_json::from_slice(&fs::read(state.file(FAULTS_FILE))?)?;
    let mut unused = Vec::new();
    for given in faults {
        if given
            .runs
            .clone()
            .any(|run| summary.used.contains(&Used::fault(run, &given.fault)))
        {
            continue;
        }
        let possible = runs_that_it_changes(state, &given)?;
        // A host that stops the CLI, as a test of a timeout does, takes away the rest of the run.
        let was_stopped_before = |run: &u32| {
            summary.stopped.contains(&(*run, Stopped::InTurn))
                || given.fault.acts_at_exit()
                    && summary.stopped.contains(&(*run, Stopped::AfterTurn))
        };
        if possible.is_empty() {
            unused.push(UnusedFault {
                given,
                reason: Reason::NotInRecording,
            });
        } else if !possible.iter().any(was_stopped_before) {
            unused.push(UnusedFault {
                given,
                reason: Reason::NotReached,
            });
        }
    }
    Ok(unused)
}

/// The runs in which the fault would have an effect for a host that is shown everything.
fn runs_that_it_changes(state: &StateDir, given: &GivenFault) -> io::Result<Vec<u32>> {
    let rows: Vec<_> = state.index()?.rows().map(|(_, row)| row).collect();
    let mut tape = state.tape()?;
    // With `--repeat`, one process can play a run again, and a fault may wait for that.
    let rounds = if state.manifest()?.options.repeat {
        REHEARSALS_WITH_REPEAT
    } else {
        1
    };
    let mut runs = Vec::new();
    for row in rows
        .iter()
        .filter(|row| row.turn == 0 && given.runs.contains(&row.run))
    {
        let run = tape.run_meta(row)?;
        // What a script prints is known only when it is played.
        if run.script.is_some()
            || !rehearse(&run, &mut tape, rounds)?
                .unused()
                .any(|fault| *fault == given.fault)
        {
            runs.push(row.run);
        }
    }
    Ok(runs)
}

/// Shows every recorded event of a run to its faults, `rounds` times over.
fn rehearse(run: &RunMeta, tape: &mut Tape, rounds: usize) -> io::Result<FaultInjector> {
    let mut injector = FaultInjector::new(run.faults.iter().cloned());
    for line in run.answers.iter().flat_map(|answer| &answer.lines) {
        injector.event(line);
    }
    for number in std::iter::repeat_n(0..run.turns.len() as u32, rounds).flatten() {
        let turn = tape.turn_meta(run, number)?;
        let mut steps = tape.steps(run, &turn)?;
        while let Some(step) = steps.next()? {
            if !step.kind.is_wait()
                && !matches!(
                    step.kind,
                    StepKind::Raw | StepKind::Stderr | StepKind::Effect
                )
            {
                injector.event(&String::from_utf8_lossy(step.bytes));
            }
        }
    }
    Ok(injector)
}
