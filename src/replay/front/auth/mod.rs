//! How the fake is signed in, and `claude auth`.

mod status;

use serde_json::Value;
pub(super) use status::account;
use strum::IntoEnumIterator;

use super::Printed;
use crate::protocol::Auth;
use crate::protocol::auth::{Key, Login, Provider, Token};
use crate::protocol::environment::{API_KEYS, MADE_UP_TOKEN, OAUTH_TOKEN};
use crate::protocol::settings::SettingsFile;
use crate::replay::context::Context;

const USAGE: &str = "Usage: claude auth [options] [command]\n\nCommands:\n  login [options]\n  logout [options]\n  status [options]\n";

/// The login of a call. `stored` is what an earlier `auth login` or `auth logout` left.
///
/// `settings` loads the call's settings. It is not called if the test has chosen a login.
pub fn effective(
    context: &Context<'_>,
    stored: Option<Auth>,
    settings: impl FnOnce() -> Vec<SettingsFile>,
) -> Login {
    if let Some(chosen) = context.options().auth.or(context.manifest.script_login) {
        return stored.unwrap_or(chosen).into();
    }
    let mut login = given_to_the_call(context, &settings());
    if context.args.has("--bare") {
        // Bare mode reads no stored login, and no subscription's token.
        login.token.take_if(|token| *token == Token::OauthVariable);
        return login;
    }
    let stored = match stored {
        Some(auth) => Login::from(auth),
        None if login.is_signed_out() => Auth::Subscription.into(),
        None => Login::default(),
    };
    Login {
        provider: login.provider,
        token: login.token.or(stored.token),
        key: login.key.or(stored.key),
    }
}

/// The credentials in the call's variables and settings, which outrank a stored login.
fn given_to_the_call(context: &Context<'_>, settings: &[SettingsFile]) -> Login {
    let variable = |name: &str| {
        let mut files = settings.iter().rev();
        let in_settings = files.find_map(|file| file.value["env"][name].as_str());
        let value = in_settings.or(context.variable(name));
        value.filter(|value| !value.is_empty())
    };
    let names_helper = |file: &SettingsFile| {
        let command = file.value.get("apiKeyHelper").and_then(Value::as_str);
        command.is_some_and(|command| !command.is_empty())
    };
    let has_helper = settings.iter().any(names_helper);
    // The spending guard gives every host a token, which stands for the user's own login.
    let has_oauth_token = variable(OAUTH_TOKEN).is_some_and(|token| token != MADE_UP_TOKEN);

    let token = if variable(API_KEYS[1]).is_some() {
        Some(Token::AuthVariable)
    } else if has_oauth_token {
        Some(Token::OauthVariable)
    } else {
        has_helper.then_some(Token::Helper)
    };
    let key = if variable(API_KEYS[0]).is_some() {
        Some(Key::Variable)
    } else {
        has_helper.then_some(Key::Helper)
    };
    let provider = Provider::iter().find(|provider| is_on(variable(provider.variable())));
    Login {
        provider,
        token,
        key,
    }
}

/// Whether the CLI takes a variable's value for "yes".
fn is_on(value: Option<&str>) -> bool {
    let value = value.unwrap_or_default().trim().to_ascii_lowercase();
    matches!(&*value, "1" | "true" | "yes" | "on")
}

/// Answers `claude auth WORDS`. Also returns the login to store, if that changes.
pub fn command(context: &Context<'_>, login: Login, words: &[&str]) -> (Printed, Option<Auth>) {
    let asks_for_help = words
        .iter()
        .any(|word| matches!(*word, "help" | "-h" | "--help"));
    match words {
        [] => (Printed::Refusal(USAGE.trim_end().into()), None),
        _ if asks_for_help => (Printed::success(USAGE), None),
        ["status", options @ ..] => (status(context, login, options), None),
        ["login", ..] => (
            Printed::success("Login successful.\n"),
            Some(Auth::Subscription),
        ),
        ["logout", ..] => (
            Printed::success("Successfully logged out from your Anthropic account.\n"),
            Some(Auth::SignedOut),
        ),
        [other, ..] => (unknown(other), None),
    }
}

fn unknown(word: &str) -> Printed {
    let kind = if word.starts_with('-') {
        "option"
    } else {
        "command"
    };
    Printed::Refusal(format!("error: unknown {kind} '{word}'"))
}

fn status(context: &Context<'_>, login: Login, options: &[&str]) -> Printed {
    let is_unknown = |option: &&&str| !matches!(**option, "--json" | "--text");
    if let Some(option) = options.iter().find(is_unknown) {
        return Printed::Refusal(format!("error: unknown option '{option}'"));
    }
    let text = if options.contains(&"--text") {
        status::as_text(context, login)
    } else {
        status::as_json(context, login)
    };
    Printed::Stdout {
        text,
        success: !login.is_signed_out(),
    }
}
