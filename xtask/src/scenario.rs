//! How a built-in is recorded: the `[scenario]` table of its script.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use claude_cassette::__internal::protocol::environment::BIN_VARIABLE;
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::mock_api::{MockApi, mcp_config};
use claude_cassette::__internal::real::offline_cli::{CALL_LIMIT, MCP_CONFIG_ARGUMENT};
use claude_cassette::__internal::real::scripted_host::{HostStep, run_with_host};
use claude_cassette::__internal::versions::PINNED;
use semver::Version;
use serde::Deserialize;

use crate::workspace;

/// Every other format can be derived from this one.
const FULLEST_OUTPUT: [&str; 4] = [
    "--output-format",
    "stream-json",
    "--verbose",
    "--include-partial-messages",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub about: String,
    #[serde(default = "pinned")]
    pub release: Version,
    /// Without a prompt or steps, `args` is the whole command line.
    prompt: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    /// The host's side of a run with stream input.
    #[serde(default, rename = "moves")]
    steps: Vec<HostStep>,
    /// A shell command that puts files into the working folder.
    setup: Option<String>,
    /// The `args` of a call to make first.
    before: Option<Vec<String>>,
    /// Keep that call in the cassette.
    #[serde(default)]
    pub keep_before: bool,
    /// Serve only the recorded call, not any.
    #[serde(default)]
    pub exact: bool,
    #[serde(default)]
    as_root: bool,
    /// It needs no fault of the API, so `record --live` makes it too.
    #[serde(default)]
    pub live: bool,
}

fn pinned() -> Version {
    PINNED
}

fn is_prompt(step: &HostStep) -> bool {
    let HostStep::Write(line) = step else {
        return false;
    };
    serde_json::from_str::<serde_json::Value>(line).is_ok_and(|message| message["type"] == "user")
}

fn script_path(name: &str) -> PathBuf {
    workspace::path(format!("cassettes/{name}.toml"))
}

impl Scenario {
    /// The named scenarios, or all of them.
    pub fn select(names: &[String]) -> Result<Vec<(String, Scenario)>> {
        let names = if names.is_empty() {
            workspace::names_in(&workspace::path("cassettes"), ".toml")?
        } else {
            names.into()
        };
        names
            .into_iter()
            .map(|name| Self::load(&name).map(|scenario| (name, scenario)))
            .collect()
    }

    fn load(name: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            scenario: Scenario,
        }
        let text = fs::read_to_string(script_path(name))
            .with_context(|| format!("no built-in called {name} has a script"))?;
        Ok(toml::from_str::<File>(&text)
            .with_context(|| format!("cassettes/{name}.toml"))?
            .scenario)
    }

    pub fn script(name: &str) -> Result<Script> {
        Ok(Script::load(&script_path(name))?)
    }

    /// The number of prompts that it sends.
    pub fn turns(&self) -> usize {
        let mut per_call = self.steps.iter().filter(|step| is_prompt(step)).count();
        if self.prompt.is_some() {
            per_call += 1;
        }
        let calls = if self.before.is_some() { 2 } else { 1 };
        per_call * calls
    }

    fn command(&self, args: &[String], mcp_url: &str) -> Result<Command> {
        let claude = env::var(BIN_VARIABLE)?;
        let mut command = Command::new(if self.as_root { "unshare" } else { &claude });
        if self.as_root {
            command.args(["--map-root-user", &claude]);
        }
        match &self.prompt {
            Some(prompt) => command.args(["-p", prompt]).args(FULLEST_OUTPUT),
            None if self.steps.is_empty() => &mut command,
            None => command
                .args(["--input-format", "stream-json"])
                .args(FULLEST_OUTPUT),
        };
        let config = mcp_config(mcp_url);
        command.args(
            args.iter()
                .map(|arg| arg.replace(MCP_CONFIG_ARGUMENT, &config)),
        );
        Ok(command)
    }
}

/// The host of a scenario, which `record` starts
#[derive(clap::Args)]
pub struct Host {
    name: String,
    /// The working folder
    dir: PathBuf,
}

impl Host {
    pub fn run(self) -> Result<()> {
        let scenario = Scenario::load(&self.name)?;
        if let Some(setup) = &scenario.setup {
            workspace::run(
                Command::new("sh")
                    .args(["-c", setup])
                    .current_dir(&self.dir),
            )?;
        }
        // Only its MCP servers are used. The recorder has the API.
        let servers = MockApi::start(&Script::saying(""))?;
        for args in scenario.before.iter().chain([&scenario.args]) {
            run_with_host(
                scenario
                    .command(args, &servers.url())?
                    .current_dir(&self.dir),
                &scenario.steps,
                CALL_LIMIT * 4,
            )?;
        }
        Ok(())
    }
}
