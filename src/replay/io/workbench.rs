//! Runs tools, hooks and MCP servers on this machine, and keeps their processes.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::connection::Connection;
use crate::protocol::settings::SettingsFile;
use crate::protocol::tool::ToolOutput;
use crate::replay::agent::world::{Ran, Shell};
use crate::replay::effects::shells;
use crate::replay::effects::tools::{ShellCommand, ShellEnd, ShellOutcome, Tools};
use crate::replay::failure::{CassetteFailure, Failure};
use crate::replay::flow::Flow;
use crate::replay::store::RunMeta;
use crate::sys::{Job, JobOutput};

/// How long a command runs between two looks at the host's input.
const TICK: Duration = Duration::from_millis(20);

/// What an older command left in the background is ended, as each costs a process and some files.
const MOST_KEPT_JOBS: usize = 100;

pub(super) struct Workbench {
    pub tools: Tools,
    /// What the script's `[env]` and the settings add to the variables of a command.
    variables: BTreeMap<String, String>,
    /// Commands that have ended. What they left running lives as long as these do.
    jobs: VecDeque<Job>,
}

impl Workbench {
    pub fn new(cwd: &Path) -> Self {
        Workbench {
            tools: Tools::new(cwd),
            variables: BTreeMap::new(),
            jobs: VecDeque::new(),
        }
    }

    /// Takes the variables that `run` and the settings give to commands.
    pub fn set_variables(&mut self, run: &RunMeta, settings: &[SettingsFile]) {
        let mut variables = BTreeMap::new();
        if let Some(script) = &run.script {
            variables.clone_from(&script.env);
        }
        for (name, value) in settings
            .iter()
            .filter_map(|file| file.value["env"].as_object())
            .flatten()
        {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            variables.insert(name.clone(), text);
        }
        self.variables = variables;
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub fn run_tool(
        &mut self,
        connection: &mut Connection<'_>,
        tool: &str,
        input: &Value,
    ) -> Flow<ToolOutput> {
        if tool != "Bash" {
            if tool != "Read" {
                connection.track_file(&self.tools.path_in(input))?;
            }
            let output = self.tools.run_file_tool(tool, input);
            let output = output.map_err(CassetteFailure::from)?;
            connection
                .conversation
                .activity
                .note_change(&output.details);
            return Ok(output);
        }
        let session_id = connection.conversation.session.id();
        let shells = &connection.context.shells;
        let shell = self.tools.shell_command(shells, input, session_id);
        let ShellCommand { command, timeout } = shell.map_err(CassetteFailure::from)?;
        let (output, is_late) = self.run(connection, command, String::new(), timeout)?;
        let outcome = ShellOutcome {
            output: output.stdout,
            stderr: output.stderr,
            end: if is_late {
                ShellEnd::TimedOut
            } else {
                ShellEnd::Exited(output.exit)
            },
        };
        Ok(self
            .tools
            .shell_result(input, outcome)
            .map_err(CassetteFailure::from)?)
    }

    pub fn run_hook(&mut self, connection: &mut Connection<'_>, shell: &Shell<'_>) -> Flow<Ran> {
        let context = connection.context;
        let style = context.path_style();
        let mut command =
            shells::hook(&context.shells, shell.command).map_err(CassetteFailure::from)?;
        command
            .current_dir(self.tools.cwd())
            .env("CLAUDECODE", "1")
            .env("CLAUDE_PROJECT_DIR", style.with_slashes(&context.cwd))
            .env(
                "CLAUDE_CODE_SESSION_ID",
                connection.conversation.session.id(),
            )
            .env("CLAUDE_PID", context.pid.to_string());
        if let Some(folder) = shell.plugin {
            command.env("CLAUDE_PLUGIN_ROOT", style.with_slashes(folder));
        }
        let (output, is_late) =
            self.run(connection, command, shell.stdin.clone(), shell.timeout)?;
        Ok(Ran {
            exit_code: (!is_late).then(|| output.exit.shell_code().into()),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        })
    }

    /// Serves the host until the command ends. Also returns whether it was killed at its timeout.
    fn run(
        &mut self,
        connection: &mut Connection<'_>,
        mut command: Command,
        stdin: String,
        timeout: Duration,
    ) -> Flow<(JobOutput, bool)> {
        // This also prints what the host has not seen yet.
        connection.sleep(Duration::ZERO)?;
        command.envs(&self.variables);
        let started = Instant::now();
        let mut job =
            Job::start(command, stdin.into()).map_err(Failure::machine("start a command"))?;
        let mut is_late = false;
        let output = loop {
            if let Some(output) = job.poll(TICK).map_err(Failure::machine("run a command"))? {
                break output;
            }
            connection.sleep(Duration::from_millis(1))?;
            if started.elapsed() > timeout {
                is_late = true;
                job.kill();
            }
        };
        if self.jobs.len() == MOST_KEPT_JOBS {
            self.jobs.pop_front();
        }
        self.jobs.push_back(job);
        Ok((output, is_late))
    }
}
