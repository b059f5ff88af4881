//! What the agent keeps from turn to turn: the call's hooks and rules, and its tools' state.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::connection::Connection;
use super::workbench::Workbench;
use super::world::LiveWorld;
use crate::decode::Json;
use crate::protocol::settings::Source;
use crate::protocol::slash_command::CommandKind;
use crate::replay::agent::Scope;
use crate::replay::agent::gate::{Asker, Gate};
use crate::replay::agent::hooks::{HookEvent, Hooks};
use crate::replay::agent::local::{self, LocalTurn, Summaries};
use crate::replay::agent::turn::{Opening, texts_of};
use crate::replay::context::Context;
use crate::replay::effects::changes::runs_file_from_cassette;
use crate::replay::flow::Flow;
use crate::replay::front::inbox::PromptKind;
use crate::replay::front::settings::HostSettings;
use crate::replay::player::Playback;
use crate::replay::store::{RunMeta, StrategyKind};

pub(super) struct AgentSession {
    pub gate: Gate,
    pub workbench: Workbench,
    is_for_recording: bool,
    /// The number of the run, and the revision of the settings, that the hooks and variables come from.
    made_for: (u32, u32),
    /// What hooks, notes and commands have given the model, until a prompt takes it along.
    contexts: Vec<String>,
    opened: SystemTime,
}

impl AgentSession {
    /// Reads the call's settings, and runs its `SessionStart` hooks. `None` if `run` needs neither.
    pub fn open(connection: &mut Connection<'_>, run: &RunMeta) -> Flow<Option<Self>> {
        let context = connection.context;
        let is_recording = run.strategy == StrategyKind::AsRecorded;
        let initialize = connection.conversation.settings.initialize();
        let runs_hooks = (run.has_effects || names_hooks_or_asker(context, initialize))
            && !context.options().ignores("hooks");
        if !run.runs_turns() || (is_recording && !runs_hooks) {
            return Ok(None);
        }
        connection.load_configuration();
        let settings = &connection.conversation.settings;
        let mut session = AgentSession {
            gate: Gate::new(context, settings, hooks_of(context, settings, run)),
            workbench: Workbench::new(&context.cwd),
            is_for_recording: is_recording,
            made_for: (run.number, settings.revision),
            contexts: Vec::new(),
            opened: SystemTime::now(),
        };
        session.equip_workbench(settings, run);
        let source = if context.args.resumes().is_some() {
            "resume"
        } else {
            "startup"
        };
        let event = HookEvent::SessionStart(source);
        session.contexts =
            session.run_hooks(connection, run, event, json!({ "source": source }))?;
        Ok(Some(session))
    }

    /// When its hooks began to run, if it has any.
    pub fn hooks_since(&self) -> Option<SystemTime> {
        (!self.gate.hooks.is_empty()).then_some(self.opened)
    }

    /// Whether it can go on with a turn of `run`.
    pub fn serves(&self, run: &RunMeta) -> bool {
        self.is_for_recording == (run.strategy == StrategyKind::AsRecorded)
    }

    /// Takes in another run of the same process, and what the host has changed since the last turn.
    fn follow(&mut self, connection: &Connection<'_>, run: &RunMeta) {
        let settings = &connection.conversation.settings;
        if self.made_for == (run.number, settings.revision) {
            return;
        }
        self.made_for = (run.number, settings.revision);
        self.gate = Gate::new(
            connection.context,
            settings,
            hooks_of(connection.context, settings, run),
        );
        self.equip_workbench(settings, run);
    }

    fn equip_workbench(&mut self, settings: &HostSettings, run: &RunMeta) {
        self.workbench.set_variables(run, settings.files());
        self.workbench.tools.has_hook = self.gate.hooks.watch_tools();
    }

    /// Shows the prompt to its hooks.
    pub fn submit(
        &mut self,
        connection: &mut Connection<'_>,
        playback: Playback<'_>,
    ) -> Flow<Opening> {
        self.follow(connection, playback.run);
        connection.start_needed_servers();
        for path in connection.files_seen_by_host.drain(..) {
            self.workbench.tools.remember(&path, true);
        }
        if playback.is_local() {
            return self.run_locally(connection, playback);
        }
        if playback.prompt.is_local() {
            if let Some(command) = playback.prompt.command() {
                self.with_scope(connection, playback.run, |scope, gate| {
                    local::run_hooks_of_recorded(scope, &mut gate.hooks, command, playback.turn)
                })?;
            }
            return Ok(Opening::default());
        }
        // Nothing would read the prompt, which may be too large to copy for nothing.
        if playback.run.script.is_none() && self.gate.hooks.is_empty() {
            return Ok(Opening::default());
        }
        let contexts = std::mem::take(&mut self.contexts);
        if playback.prompt.kind == PromptKind::Continuation && playback.run.script.is_some() {
            return Ok(Opening::of_deferred_call(contexts));
        }
        self.with_scope(connection, playback.run, |scope, gate| {
            Opening::of_prompt(scope, gate, playback.prompt, contexts)
        })
    }

    /// Deals with a prompt that does not go to the model.
    fn run_locally(
        &mut self,
        connection: &mut Connection<'_>,
        Playback { run, prompt, .. }: Playback<'_>,
    ) -> Flow<Opening> {
        let Some(command) = prompt.command() else {
            self.contexts.extend(texts_of(prompt));
            return Ok(Opening::of_local(LocalTurn::default()));
        };
        let summaries = match run.script {
            Some(_) => Summaries::FromScript,
            None => Summaries::Stock,
        };
        let mut turn = self.with_scope(connection, run, |scope, gate| {
            LocalTurn::run(scope, gate, prompt, command, summaries)
        })?;
        if command.kind == CommandKind::Clear {
            self.contexts.clear();
        }
        self.contexts.append(&mut turn.for_model);
        Ok(Opening::of_local(turn))
    }

    /// Lets `work` act on the host and this machine.
    pub fn with_scope<T>(
        &mut self,
        connection: &mut Connection<'_>,
        run: &RunMeta,
        work: impl FnOnce(&mut Scope<'_>, &mut Gate) -> T,
    ) -> T {
        let context = connection.context;
        let world = &mut LiveWorld::new(connection, &mut self.workbench, run);
        work(&mut Scope::new(context, world), &mut self.gate)
    }

    pub fn close(&mut self, connection: &mut Connection<'_>, run: &RunMeta) -> Flow {
        let reason = "other";
        let event = HookEvent::SessionEnd(reason);
        self.run_hooks(connection, run, event, json!({ "reason": reason }))?;
        Ok(())
    }

    /// Returns what the hooks gave the model.
    fn run_hooks(
        &mut self,
        connection: &mut Connection<'_>,
        run: &RunMeta,
        event: HookEvent<'_>,
        fields: Value,
    ) -> Flow<Vec<String>> {
        let verdict = self.with_scope(connection, run, |scope, gate| {
            gate.hooks.run_quietly(scope, event, || fields)
        })?;
        Ok(verdict.contexts)
    }
}

/// Whether a recorded call can have anything that is to be run again.
fn names_hooks_or_asker(context: &Context<'_>, initialize: Option<Json<'_>>) -> bool {
    let args = &context.args;
    let is_sent = |field| initialize.is_some_and(|request| request.get(field).is_some());
    let has_settings = args.has("--settings") || is_sent("settings");
    let has_plugins = args.has("--plugin-dir") || is_sent("plugins");
    has_settings || has_plugins || matches!(Asker::of(context), Asker::Tool(_))
}

/// The hooks in the settings files and in the call's plugins, and the host's callbacks.
fn hooks_of(context: &Context<'_>, settings: &HostSettings, run: &RunMeta) -> Hooks {
    let is_recording = run.strategy == StrategyKind::AsRecorded;
    let mut hooks = Hooks::default();
    if settings.runs_command_hooks(context) {
        // Without a recording's effects, the project's own hooks would find the wrong files.
        for file in settings.files() {
            if file.source == Source::Flag || !is_recording || run.has_effects {
                hooks.add(&file.value["hooks"], None);
            }
        }
        for plugin in &settings.extensions.plugins {
            hooks.add(&plugin.hooks, Some(&plugin.folder));
        }
        hooks.remove_commands(|command| runs_file_from_cassette(context, command));
    }
    // A recording holds the requests to the host's callbacks.
    let callbacks = settings
        .initialize()
        .and_then(|request| request.get("hooks"));
    if !is_recording && let Some(callbacks) = callbacks {
        hooks.add(&callbacks.raw().parse().unwrap_or_default(), None);
    }
    hooks
}
