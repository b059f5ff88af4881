//! The calls that name a subcommand. A recording of the same call comes before the fake's own answer.

use super::connection::Connection;
use super::mcp_command::{self, printed};
use super::turns::Turns;
use crate::protocol::Auth;
use crate::protocol::args::{Args, Found, Subcommand};
use crate::replay::effects::settings;
use crate::replay::failure::{CassetteFailure, Failure};
use crate::replay::flow::Flow;
use crate::replay::front::{Printed, auth, installation};
use crate::sys::{self, Exit};
use crate::util::text::command_line;

/// Answers a subcommand, given its flags and its operands.
type Handler = fn(&mut Connection<'_>, &Args, &[String]) -> Flow<Printed>;

/// With one of these, a subcommand would ask a server or a person, or measure the disk.
const FLAGS_BEYOND_THE_FAKE: [&str; 4] = ["--available", "--client-secret", "--data-size", "--web"];

/// `words` are the subcommand and what follows it.
pub(super) fn answer(
    connection: &mut Connection<'_>,
    argv: &[String],
    words: &[String],
) -> Flow<Exit> {
    let found = Subcommand::find(words);
    if may_be_recorded(connection, &found)
        && let Some(exit) = Turns::new(connection)?.play_subcommand(argv)?
    {
        return Ok(exit);
    }
    let printed = match found {
        Found::Help(text) => Some(Printed::success(text)),
        Found::Refused(message) => Some(Printed::Refusal(message)),
        Found::Call(subcommand, rest) => run(connection, &subcommand, rest)?,
    };
    let Some(printed) = printed else {
        let command = command_line(argv);
        return Err(CassetteFailure::NoSubcommand { command }.into());
    };
    Ok(connection.print(printed))
}

/// A recorded `auth status` holds only until the test or the host chooses a login.
fn may_be_recorded(connection: &Connection<'_>, found: &Found<'_>) -> bool {
    let Found::Call(subcommand, _) = found else {
        return true;
    };
    match subcommand.name() {
        "auth login" | "auth logout" => false,
        "auth status" => {
            connection.context.options().auth.is_none() && connection.state.stored_login().is_none()
        }
        _ => true,
    }
}

/// `None` if only a recording can answer the call.
fn run(
    connection: &mut Connection<'_>,
    subcommand: &Subcommand,
    words: &[String],
) -> Flow<Option<Printed>> {
    let handler: Handler = match subcommand.name() {
        "agents" => |_, args, _| Ok(installation::agents(args)),
        "auth login" => log_in,
        "auth logout" => log_out,
        "auth status" => auth_status,
        "doctor" => doctor,
        "mcp add" => |it, args, operands| printed(mcp_command::add(it, args, operands)),
        "mcp add-json" => |it, args, operands| printed(mcp_command::add_json(it, args, operands)),
        "mcp get" => |it, args, operands| printed(mcp_command::get(it, args, operands)),
        "mcp list" => |it, args, operands| printed(mcp_command::list(it, args, operands)),
        "mcp remove" => |it, args, operands| printed(mcp_command::remove(it, args, operands)),
        "plugin list" => |_, args, _| Ok(installation::plugins(args)),
        "plugin marketplace list" => |_, args, _| Ok(installation::marketplaces(args)),
        _ => return Ok(None),
    };
    let (args, operands) = match subcommand.parse(words) {
        Ok(parsed) => parsed,
        Err(error) => return Ok(Some(Printed::Refusal(error.to_string()))),
    };
    if FLAGS_BEYOND_THE_FAKE.iter().any(|flag| args.has(flag)) {
        return Ok(None);
    }
    handler(connection, &args, &operands).map(Some)
}

fn log_in(connection: &mut Connection<'_>, args: &Args, _: &[String]) -> Flow<Printed> {
    let login = if args.has("--console") {
        Auth::Console
    } else {
        Auth::Subscription
    };
    let stored = connection.state.store_login(login);
    stored.map_err(Failure::state_folder)?;
    Ok(Printed::success("Login successful.\n"))
}

fn log_out(connection: &mut Connection<'_>, _: &Args, _: &[String]) -> Flow<Printed> {
    let stored = connection.state.store_login(Auth::SignedOut);
    stored.map_err(Failure::state_folder)?;
    Ok(Printed::success(
        "Successfully logged out from your Anthropic account.\n",
    ))
}

fn auth_status(connection: &mut Connection<'_>, args: &Args, _: &[String]) -> Flow<Printed> {
    let context = connection.context;
    let files = || settings::load_for_subcommand(context);
    let login = auth::effective(context, connection.state.stored_login(), files);
    Ok(auth::status(context, login, args))
}

fn doctor(connection: &mut Connection<'_>, _: &Args, _: &[String]) -> Flow<Printed> {
    let program = sys::this_program().map_err(Failure::machine("find the fake's own path"))?;
    let version = &connection.context.manifest.version;
    Ok(installation::doctor(version, &program))
}
