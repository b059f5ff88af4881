//! What the player knows of a run and its turns before it plays their steps.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::leniency::Leniency;
use super::script::ScriptMeta;
use crate::cassette::Mask;
use crate::decode::Outcome;
use crate::fault::Fault;
use crate::protocol::args::{Format, Options};
use crate::protocol::slash_command::{CommandKind, SlashCommand};
use crate::sys::Exit;

/// What is known about a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunMeta {
    /// The cassette's name and the run's number, for messages.
    pub name: String,
    /// The cassette's name alone.
    pub cassette: String,
    /// The run's number in the state folder, from 1.
    pub number: u32,
    pub strategy: StrategyKind,
    pub kind: RunKind,
    /// The arguments of a [`RunKind::Subcommand`], by which it is matched. Empty for any other run.
    pub subcommand: Vec<String>,
    pub options: Options,
    /// The options as the host wrote them, where that differs.
    pub verbatim_options: Options,
    /// Those of the cassette and of the replay. A run that serves any call has none.
    pub masks: Vec<Mask>,
    /// The options in which a live call may differ.
    pub lenient: BTreeMap<String, Leniency>,
    pub handshake: Handshake,
    pub format: Format,
    pub faults: Vec<Fault>,
    pub session_id: Option<String>,
    /// What a later run that resumes this session has in its option `resume`.
    pub session_name: Option<String>,
    /// The session that it resumes, if it does.
    pub resumes: Option<String>,
    /// Whether that session began before the recording did.
    pub resumes_outside: bool,
    /// Whether its first turn runs a deferred call, which no prompt started.
    pub starts_unprompted: bool,
    /// The folder name of the git worktree that it ran in, if the CLI made that.
    pub worktree: Option<String>,
    pub model: Option<String>,
    pub hook_ids: Options,
    /// Whether it holds `session_state_changed` events.
    pub has_states: bool,
    /// Whether the release reports on prompts that have a uuid.
    pub has_lifecycle: bool,
    /// Whether its events show a tool call.
    pub calls_tools: bool,
    /// Whether it was recorded with its effects, and those are made.
    pub has_effects: bool,
    /// Whether the recorded host sent a signal.
    pub was_signalled: bool,

    /// The running totals of the session that it resumes.
    pub resumed_totals: Option<String>,
    /// For each `/clear`: the totals of the session that it left, and the id of the new one.
    pub resets: Vec<(Option<String>, String)>,
    /// Where its turns are on the tape.
    pub turns: Vec<u64>,
    pub answers: Vec<RecordedAnswer>,
    /// Set for [`StrategyKind::Scripted`].
    pub script: Option<ScriptMeta>,
}

impl RunMeta {
    /// Whether masked values, or the ids of its effects, take the place of recorded ones.
    pub fn has_live_values(&self) -> bool {
        !self.masks.is_empty() || self.has_effects
    }

    /// Whether it got as far as a turn, unlike a subcommand or a call that was refused.
    pub fn runs_turns(&self) -> bool {
        self.kind == RunKind::Turns
    }
}

/// Which calls a run serves, and how far it is adapted to them. `player::strategy` has the rules.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[repr(u8)]
pub enum StrategyKind {
    /// A user's recording, which serves only the call that was recorded.
    #[default]
    AsRecorded,
    /// A built-in, or another cassette with `any_call` in its header.
    ForAnyCall,
    /// A script, which serves any number of calls. Its tape gives only the `init` event.
    Scripted,
}

impl StrategyKind {
    pub fn serves_any_call(self) -> bool {
        self != StrategyKind::AsRecorded
    }
}

/// What a run came to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[repr(u8)]
pub enum RunKind {
    /// The CLI ran turns, or was ready to.
    #[default]
    Turns,
    /// The CLI was asked to run turns, and failed before it took any message.
    FailsAtStart,
    /// A call such as `auth status`. It is never used up, and need not be replayed.
    Subcommand,
}

/// Whether a run holds the host's `initialize` request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handshake {
    /// The call has text input.
    #[default]
    Impossible,
    Missing,
    Recorded,
}

/// From a prompt to the next one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TurnMeta {
    pub steps: Range<u64>,
    /// The first prompt. `None` if the run had none.
    pub prompt: Option<String>,
    pub prompt_ms: u64,
    /// When the host sent the next turn's.
    pub next_prompt_ms: Option<u64>,
    pub prompt_uuid: Option<String>,
    /// The `uuid` of each prompt that a step waits for.
    pub further_uuids: Vec<Option<String>>,
    /// Prompts that came while the turn ran, and got no result of their own.
    pub absorbs: Vec<String>,
    /// The steps of the content block that holds the answer.
    pub answer: Option<Range<u64>>,
    pub outcome: Option<Outcome>,
    pub structured: Option<String>,
    /// The id of the session that this turn started by a conversation reset, such as `/clear`.
    pub new_session: Option<String>,
    /// The slash command that the CLI carried out, if the prompt was one.
    pub command: Option<CommandKind>,
    /// Whether the conversation was compacted.
    pub compacts: bool,
    pub has_init: bool,
    pub has_echo: bool,
    /// Whether a hook kept the prompt from the model.
    pub is_prompt_refused: bool,
    pub interrupts: u32,
    /// Whether the CLI's input had ended, so that its effects were found only after it had exited.
    pub effects_reach_to_exit: bool,
    /// The running totals that this turn's went on from.
    pub totals_before: Option<String>,
    /// `None` if the recording was cut in this turn.
    pub end: Option<End>,
}

impl TurnMeta {
    /// Whether it is a recording of this command.
    pub fn carried_out(&self, command: Option<&SlashCommand>) -> bool {
        command.is_some_and(|command| self.command == Some(command.kind))
    }
}

/// What follows a turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum End {
    /// The CLI takes more input, and ends this way when there is none.
    Idle(Exit),
    /// The CLI ends by itself.
    Exit(Exit),
}

/// What the CLI sent in answer to a request of the host's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedAnswer {
    pub request: String,
    pub lines: Vec<String>,
}
