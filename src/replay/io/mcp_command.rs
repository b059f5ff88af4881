//! `claude mcp`: changes the stored servers, and checks their health.

use strum::IntoEnumIterator;

use super::connection::Connection;
use super::first_input::await_end_of_stdin;
use crate::protocol::args::Args;
use crate::replay::effects::mcp_files::McpFiles;
use crate::replay::failure::Failure;
use crate::replay::flow::{Flow, Stop};
use crate::replay::front::Printed;
use crate::replay::front::mcp::{Approval, Scope, State, StoredServer, in_effect};
use crate::replay::front::mcp_command::show::{self, Checked};
use crate::replay::front::mcp_command::{McpError, add, chosen_scope};
use crate::replay::journal::{JournalEvent, Used};

/// Why a subcommand ends early.
pub(super) enum Error {
    /// The real CLI would fail too.
    Mcp(McpError),
    Fake(Stop),
}

impl From<McpError> for Error {
    fn from(error: McpError) -> Self {
        Error::Mcp(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Error::Fake(stop)
    }
}

/// What the host gets of a subcommand's outcome.
pub(super) fn printed(outcome: Result<Printed, Error>) -> Flow<Printed> {
    match outcome {
        Ok(printed) => Ok(printed),
        Err(Error::Mcp(error)) => Ok(Printed::failure(&error.to_string())),
        Err(Error::Fake(stop)) => Err(stop),
    }
}

pub(super) fn add(
    connection: &mut Connection<'_>,
    args: &Args,
    operands: &[String],
) -> Result<Printed, Error> {
    let server = add::from_flags(args, &operands[0], &operands[1], &operands[2..])?;
    let files = McpFiles::of_call(connection.context, connection.state);
    change(&files, server.scope, &server.name, Some(&server.config))?;
    Ok(add::added(&server, args, &files.label(server.scope)))
}

pub(super) fn add_json(
    connection: &mut Connection<'_>,
    args: &Args,
    operands: &[String],
) -> Result<Printed, Error> {
    let mut text = operands[1].clone();
    if text == "-" {
        await_end_of_stdin(connection)?;
        text = connection.stdin.take_text();
    }
    let server = add::from_json(args, &operands[0], &text)?;
    let StoredServer { name, scope, .. } = &server;
    let files = McpFiles::of_call(connection.context, connection.state);
    change(&files, *scope, name, Some(&server.config))?;
    let transport = server.transport();
    Ok(Printed::success(format!(
        "Added {transport} MCP server {name} to {scope} config\n"
    )))
}

pub(super) fn remove(
    connection: &mut Connection<'_>,
    args: &Args,
    operands: &[String],
) -> Result<Printed, Error> {
    let name = &operands[0];
    let files = McpFiles::of_call(connection.context, connection.state);
    let (scope, shown_name) = match chosen_scope(args, "remove MCP server from")? {
        Some(scope) => (scope, name.clone()),
        None => (only_scope_of(&files, name)?, format!("\"{name}\"")),
    };
    change(&files, scope, name, None)?;
    Ok(Printed::success(format!(
        "Removed MCP server {shown_name} from {scope} config\nFile modified: {}\n",
        files.label(scope)
    )))
}

fn only_scope_of(files: &McpFiles<'_>, name: &str) -> Result<Scope, McpError> {
    let scopes = Vec::from_iter(Scope::iter().rev().filter(|scope| files.has(*scope, name)));
    match scopes[..] {
        [] => {
            let mut known = files.servers();
            known.retain(|server| files.has(server.scope, &server.name));
            Err(McpError::not_found(name, &known))
        }
        [scope] => Ok(scope),
        _ => Err(McpError::InSeveralScopes {
            name: name.into(),
            files: scopes.iter().map(|it| (*it, files.label(*it))).collect(),
        }),
    }
}

/// Adds a server with `config`, or removes it.
fn change(
    files: &McpFiles<'_>,
    scope: Scope,
    name: &str,
    config: Option<&str>,
) -> Result<(), Error> {
    let cannot_write = |error: std::io::Error| {
        let cause = std::io::Error::other(format!("{}: {error}", files.path(scope).display()));
        Stop::from(Failure::machine("change the MCP servers")(cause))
    };
    let file = files.open(scope).map_err(cannot_write)?;
    if scope == Scope::Project && file.is_malformed() {
        return Err(McpError::MalformedProjectFile.into());
    }
    let name = name.to_owned();
    match (config, file.has(&name)) {
        (Some(_), true) => Err(McpError::Exists { name, scope }.into()),
        (None, false) => Err(McpError::NotInScope { name, scope }.into()),
        _ => Ok(file.save(&name, config).map_err(cannot_write)?),
    }
}

pub(super) fn get(
    connection: &mut Connection<'_>,
    _: &Args,
    operands: &[String],
) -> Result<Printed, Error> {
    let name = &operands[0];
    let servers = McpFiles::of_call(connection.context, connection.state).servers();
    let Some(server) = servers.iter().rfind(|server| server.name == *name) else {
        return Err(McpError::not_approved_or_found(name, &servers).into());
    };
    Ok(Printed::success(check(connection, server).details()))
}

pub(super) fn list(
    connection: &mut Connection<'_>,
    args: &Args,
    _: &[String],
) -> Result<Printed, Error> {
    let files = McpFiles::of_call(connection.context, connection.state);
    let servers = files.servers();
    let mut checked = Vec::new();
    for server in in_effect(&servers) {
        checked.push(check(connection, server));
    }
    if args.has("--json") {
        let lines: String = checked.iter().map(Checked::json_line).collect();
        return Ok(Printed::success(lines));
    }
    let project_file = files.path(Scope::Project);
    let broken = files.project_file_error().map(|it| (&*project_file, it));
    let text = show::list(&checked) + &show::diagnostics(&servers, broken);
    Ok(Printed::success(text))
}

/// A server is started or dialled only for a script, or under `--live-mcp`. Otherwise it counts as connected.
fn check<'s>(connection: &mut Connection<'_>, server: &'s StoredServer) -> Checked<'s> {
    let context = connection.context;
    let may_connect = context.options().live_mcp || context.manifest.script_login.is_some();
    let mut error = None;
    if may_connect && server.approval == Approval::Approved {
        connection.journal.note(JournalEvent::Used(Used::McpStatus));
        let servers = &mut connection.conversation.servers;
        servers.add_stored(std::slice::from_ref(server));
        connection.start_servers(|_| true);
        let started = connection.conversation.servers.get(&server.name);
        if let Some(State::Failed(cause)) = started.map(|it| &it.state) {
            error = Some(cause.clone());
        }
    }
    Checked { server, error }
}
