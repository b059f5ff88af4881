//! What a command line asks for, and the refusals that depend on the release.

use super::Printed;
use crate::protocol::args::{self, Args, Request};
use crate::replay::context::Context;
use crate::replay::store::Manifest;
use crate::versions::{Fact, PINNED};

const USAGE: &str = "claude [options] [command] [prompt]";

const NESTED_REFUSAL: &str =
    "Error: Claude Code cannot be launched inside another Claude Code session.
Nested sessions share runtime resources and will crash all active sessions.
To bypass this check, unset the CLAUDECODE environment variable.";

/// Where a call goes next.
#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// It is answered.
    Done(Printed),
    /// A subcommand such as `auth`, and the words after it.
    Subcommand(Vec<String>),
    /// The grammar refuses it with this message, unless a recording holds the same call.
    Invalid(String),
    /// It runs turns.
    Turns(Args),
}

pub fn route(manifest: &Manifest, argv: &[String]) -> Route {
    let flags = manifest.profile.flags().and(&manifest.extra_flags);
    match args::parse(&flags, argv) {
        Ok(Request::Version) => Route::Done(Printed::success(format!(
            "{} (Claude Code)\n",
            manifest.version
        ))),
        Ok(Request::Help) => Route::Done(Printed::success(flags.help(USAGE))),
        Ok(Request::Command(words)) => Route::Subcommand(words),
        Ok(Request::Turns(args)) => Route::Turns(args),
        Err(error) => Route::Invalid(error.to_string()),
    }
}

/// `claude config` was a subcommand once. The pinned release takes it for no prompt, and exits with 0.
pub fn former_command(context: &Context<'_>) -> Option<Printed> {
    let args = &context.args;
    let is_config = args.prompt.as_deref() == Some("config") && !args.has("--print");
    if !is_config || context.manifest.version != PINNED.to_string() {
        return None;
    }
    Some(Printed::Output {
        stdout: String::new(),
        stderr: "\"config\" isn't a Claude Code command, so this would have started a session.\n"
            .into(),
        success: true,
    })
}

/// Some releases refuse to run inside a session of their own.
pub fn nested_refusal(context: &Context<'_>) -> Option<String> {
    let is_nested = context.variable("CLAUDECODE") == Some("1");
    let refuses = is_nested && context.profile().has(Fact::NestedSessionRefusal);
    refuses.then(|| NESTED_REFUSAL.into())
}
