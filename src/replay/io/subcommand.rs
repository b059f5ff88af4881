//! The calls that name a subcommand: `auth`, or one that a recording holds.

use super::connection::Connection;
use super::turns::Turns;
use crate::replay::effects::settings;
use crate::replay::failure::{CassetteFailure, Failure};
use crate::replay::flow::Flow;
use crate::replay::front::auth;
use crate::sys::Exit;
use crate::util::text::command_line;

/// `words` are the subcommand and what follows it.
pub(super) fn answer(
    connection: &mut Connection<'_>,
    argv: &[String],
    words: &[String],
) -> Flow<Exit> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    // A recorded `auth status` holds only until the test or the host chooses a login.
    let login_was_chosen =
        || connection.context.options().auth.is_some() || connection.state.stored_login().is_some();
    let may_be_recorded = match words[..] {
        ["auth", "status", ..] => !login_was_chosen(),
        ["auth", ..] => false,
        _ => true,
    };
    if may_be_recorded && let Some(exit) = Turns::new(connection)?.play_subcommand(argv)? {
        return Ok(exit);
    }
    let ["auth", rest @ ..] = &words[..] else {
        let command = command_line(argv);
        return Err(CassetteFailure::NoSubcommand { command }.into());
    };
    let context = connection.context;
    let login = auth::effective(context, connection.state.stored_login(), || {
        settings::load_for_subcommand(context)
    });
    let (printed, new_login) = auth::command(context, login, rest);
    if let Some(login) = new_login {
        connection
            .state
            .store_login(login)
            .map_err(Failure::state_folder)?;
    }
    Ok(connection.print(printed))
}
