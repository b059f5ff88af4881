//! What the agent keeps from turn to turn: the call's hooks and rules, and its tools' state.

use std::fs;

use serde_json::{Value, json};

use super::connection::Connection;
use super::workbench::Workbench;
use super::world::LiveWorld;
use crate::decode::Json;
use crate::protocol::settings::{SettingsFile, Source};
use crate::protocol::slash_command::CommandKind;
use crate::replay::agent::Scope;
use crate::replay::agent::gate::{Asker, Gate};
use crate::replay::agent::hooks::{HookEvent, Hooks};
use crate::replay::agent::local::{self, LocalTurn, Summaries};
use crate::replay::agent::permissions::Permissions;
use crate::replay::agent::turn::{Opening, texts_of};
use crate::replay::context::Context;
use crate::replay::effects::settings;
use crate::replay::flow::Flow;
use crate::replay::player::Playback;
use crate::replay::store::{RunMeta, StrategyKind};

pub(super) struct AgentSession {
    pub gate: Gate,
    pub workbench: Workbench,
    strategy: StrategyKind,
    /// What hooks, notes and commands have given the model, until a prompt takes it along.
    contexts: Vec<String>,
}

impl AgentSession {
    /// Reads the call's settings, and runs its `SessionStart` hooks. `None` if `run` needs neither.
    pub fn open(connection: &mut Connection<'_>, run: &RunMeta) -> Flow<Option<Self>> {
        let context = connection.context;
        let is_recording = run.strategy == StrategyKind::AsRecorded;
        let initialize = connection.conversation.settings.initialize();
        if !run.runs_turns() || (is_recording && !names_hooks_or_asker(context, initialize)) {
            return Ok(None);
        }
        let files = settings::load(context, initialize);
        let mut hooks = command_hooks(context, &files, is_recording);
        // A recording holds the requests to the host's callbacks.
        if !is_recording
            && let Some(callbacks) = initialize.and_then(|request| request.get("hooks"))
        {
            hooks.add(
                &serde_json::from_str(callbacks.raw()).unwrap_or_default(),
                None,
            );
        }
        let permissions = Permissions::new(context, &files, initialize);
        if let Some(mode) = permissions.default_mode() {
            connection
                .conversation
                .settings
                .set_default_mode(context, mode);
        }
        choose_model(connection, run, &files);
        if run.script.is_some() {
            connection
                .conversation
                .settings
                .set_deny_rules(deny_rules(&files));
        }
        let mut workbench = Workbench::new(&context.cwd);
        workbench.set_variables(run, &files);
        workbench.tools.has_hook = hooks.watch_tools();

        let mut session = AgentSession {
            gate: Gate { hooks, permissions },
            workbench,
            strategy: run.strategy,
            contexts: Vec::new(),
        };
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

    /// Whether it can go on with a turn of `run`.
    pub fn serves(&self, run: &RunMeta) -> bool {
        self.strategy == run.strategy
    }

    /// Shows the prompt to its hooks.
    pub fn submit(
        &mut self,
        connection: &mut Connection<'_>,
        playback: Playback<'_>,
    ) -> Flow<Opening> {
        connection.start_needed_servers();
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
    let has_settings =
        args.has("--settings") || initialize.is_some_and(|it| it.get("settings").is_some());
    let names_any =
        has_settings || args.has("--plugin-dir") || matches!(Asker::of(context), Asker::Tool(_));
    names_any && !context.options().ignores("hooks")
}

/// The hooks in the settings files, and in the plugins that the call names.
///
/// A recording's tools do not run, so the project's own hooks would find the wrong files.
fn command_hooks(context: &Context<'_>, files: &[SettingsFile], only_named: bool) -> Hooks {
    let mut hooks = Hooks::default();
    if context.args.has("--bare") || setting(files, "disableAllHooks") == Some(&Value::Bool(true)) {
        return hooks;
    }
    for file in files {
        if file.source == Source::Flag || !only_named {
            hooks.add(&file.value["hooks"], None);
        }
    }
    for folder in context.args.values("--plugin-dir") {
        let folder = context.cwd.join(folder);
        let text = fs::read(folder.join("hooks/hooks.json")).unwrap_or_default();
        let file: Value = serde_json::from_slice(&text).unwrap_or_default();
        hooks.add(&file["hooks"], Some(&folder));
    }
    hooks
}

fn deny_rules(files: &[SettingsFile]) -> Vec<String> {
    let lists = files
        .iter()
        .filter_map(|file| file.value["permissions"]["deny"].as_array());
    let rules = lists.flatten().filter_map(Value::as_str);
    rules.map(String::from).collect()
}

/// The value in the file that outranks the others.
fn setting<'f>(files: &'f [SettingsFile], key: &str) -> Option<&'f Value> {
    files.iter().rev().find_map(|file| file.value.get(key))
}

/// Gives a script's call the model that the CLI would use, where the host has chosen none.
fn choose_model(connection: &mut Connection<'_>, run: &RunMeta, files: &[SettingsFile]) {
    let conversation = &mut connection.conversation;
    if run.script.is_none() || conversation.settings.model(connection.context).is_some() {
        return;
    }
    let usual = if conversation.auth.is_subscription() {
        Some("sonnet")
    } else {
        run.model.as_deref()
    };
    if let Some(name) = setting(files, "model").and_then(Value::as_str).or(usual) {
        conversation.settings.set_model(name);
    }
}
