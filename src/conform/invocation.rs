//! What one call of a host asks of the CLI, by its arguments and its `initialize` request.

use std::path::Path;

use serde_json::{Map, Value};

use crate::decode::{Json, items};
use crate::protocol::args::{self, Args, in_process_servers, servers_of_initialize};
use crate::replay::journal::Call;

/// The tool that starts a subagent, and its name in older releases.
pub(super) const SUBAGENT_TOOLS: [&str; 2] = ["Agent", "Task"];

/// A call that runs turns.
#[derive(Debug, Clone, Default)]
pub struct Invocation {
    /// Its arguments.
    pub args: Args,
    /// Whether it sends `initialize`.
    pub initializes: bool,
    /// Whether it asks for structured output.
    pub has_schema: bool,
    /// Whether it configures an MCP server.
    pub has_servers: bool,
    /// Whether the host serves tools from its own process.
    has_own_servers: bool,
    /// Whether its `initialize` has hooks, or settings that do.
    registers_hooks: bool,
    /// The built-in tools that it asks for. `None` is all of them.
    pub tools: Option<Vec<String>>,
    disallowed_tools: Vec<String>,
}

impl Invocation {
    /// `None` for a call such as `--version`. The files that the call names should still be there.
    pub(super) fn of(call: &Call) -> Option<Self> {
        let args = args::turn_call(&call.argv)?;
        let initialize = initialize_request(&call.stdin);
        let member = |name: &str| initialize?.get(name);
        let names = |flag: &str, name: &str| -> Vec<String> {
            let listed = items(member(name)).filter_map(Json::text).map(String::from);
            args.tools(flag).map(String::from).chain(listed).collect()
        };

        let tools = names("--tools", "tools");
        let lists_tools = args.has("--tools") || member("tools").is_some();
        let is_restricted = lists_tools && !tools.iter().any(|tool| tool == "default");
        let in_arguments = args
            .values("--mcp-config")
            .any(|config| may_name_a_server(config, Path::new(&call.cwd)));
        let in_request = initialize.is_some_and(|one| !servers_of_initialize(one).is_empty());
        let hooks = [
            member("hooks"),
            member("settings").and_then(|one| one.get("hooks")),
        ];
        Some(Invocation {
            registers_hooks: hooks.into_iter().flatten().any(names_an_event),
            initializes: initialize.is_some(),
            has_schema: args.has("--json-schema") || member("jsonSchema").is_some(),
            has_servers: in_arguments || in_request,
            has_own_servers: initialize.is_some_and(|one| in_process_servers(one).count() > 0),
            tools: is_restricted.then_some(tools),
            disallowed_tools: names("--disallowed-tools", "disallowedTools"),
            args,
        })
    }

    /// Whether a turn can call this built-in tool and then go on.
    pub fn allows_tool(&self, name: &str) -> bool {
        self.offers_tool(name) && !self.rules_out_all_tools()
    }

    /// Whether the model can run any shell command, with nobody asked.
    pub fn runs_any_command(&self) -> bool {
        let args = &self.args;
        let skips_permissions = args.has("--dangerously-skip-permissions")
            || args.value("--permission-mode") == Some("bypassPermissions");
        let mut rules = args.tools("--allowed-tools");
        let approves_bash = rules.any(|rule| matches!(rule, "Bash" | "Bash(*)"));
        self.offers_tool("Bash") && (skips_permissions || approves_bash)
    }

    fn offers_tool(&self, name: &str) -> bool {
        let is_it = |listed: &String| {
            listed == name || SUBAGENT_TOOLS.contains(&name) && SUBAGENT_TOOLS.contains(&&**listed)
        };
        let is_offered = self
            .tools
            .as_ref()
            .is_none_or(|tools| tools.iter().any(is_it));
        let mut disallowed = self.disallowed_tools.iter();
        is_offered && !disallowed.any(|tool| is_it(tool) || tool == "*")
    }

    /// Whether a turn can call some tool, built in or of a server, and then go on.
    pub fn allows_some_tool(&self) -> bool {
        let has_builtin = self.tools.as_ref().is_none_or(|tools| !tools.is_empty());
        (has_builtin || self.has_servers || self.has_own_servers) && !self.rules_out_all_tools()
    }

    /// Whether a hook can run: one of the host's own, a plugin's, or one in the settings that it loads.
    pub fn may_run_hooks(&self) -> bool {
        let args = &self.args;
        let loads_settings = args.value("--setting-sources") != Some("") && !args.has("--bare");
        // A value that is not JSON is a file, which may hold anything.
        let passes_hooks = args.value("--settings").is_some_and(|given| {
            Json::parse(given).is_none_or(|settings| settings.get("hooks").is_some())
        });
        loads_settings || passes_hooks || self.registers_hooks || args.has("--plugin-dir")
    }

    fn rules_out_all_tools(&self) -> bool {
        self.args.value("--max-turns") == Some("1")
            || self.disallowed_tools.iter().any(|tool| tool == "*")
    }
}

/// The body of the `initialize` request among the lines that a host sent.
fn initialize_request(stdin: &str) -> Option<Json<'_>> {
    let mut requests = stdin
        .lines()
        .filter_map(|line| Json::parse(line)?.get("request"));
    requests.find(|request| request.text_at("subtype").as_deref() == Some("initialize"))
}

/// The SDKs send `hooks` as null or as an empty object when there are none.
fn names_an_event(hooks: Json<'_>) -> bool {
    let hooks = serde_json::from_str::<Map<String, Value>>(hooks.raw());
    hooks.is_ok_and(|events| !events.is_empty())
}

/// `config` is JSON or a path. A file that the host has removed since may have named any server.
fn may_name_a_server(config: &str, cwd: &Path) -> bool {
    let in_file = std::fs::read_to_string(cwd.join(config));
    match Json::parse(in_file.as_deref().unwrap_or(config)) {
        Some(config) => !servers_of_initialize(config).is_empty(),
        None => true,
    }
}
