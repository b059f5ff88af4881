//! How the fake is signed in, and `claude auth`.

use serde::Serialize;

use super::Printed;
use crate::protocol::Auth;
use crate::protocol::environment::{API_KEYS, BASE_URL};
use crate::replay::context::Context;

const USAGE: &str = "Usage: claude auth [options] [command]\n\nCommands:\n  login [options]\n  logout [options]\n  status [options]\n";

const EMAIL: &str = "user@example.com";
const ORGANIZATION: &str = "Example";

/// The login of a call. `stored` is what an earlier `auth login` or `auth logout` left.
pub fn effective(context: &Context<'_>, stored: Option<Auth>) -> Auth {
    let chosen = context.options().auth.or(context.manifest.script_login);
    // As in the real CLI, an API key in the environment outranks a stored login.
    if chosen.is_none() && context.variable(API_KEYS[0]).is_some() {
        return Auth::ApiKey;
    }
    match stored.or(chosen) {
        Some(auth) => auth,
        // Bare mode reads no stored login.
        None if context.args.has("--bare") => Auth::SignedOut,
        None => Auth::Subscription,
    }
}

/// Answers `claude auth WORDS`. Also returns the login to store, if that changes.
pub fn command(context: &Context<'_>, auth: Auth, words: &[&str]) -> (Printed, Option<Auth>) {
    let asks_for_help = words
        .iter()
        .any(|word| matches!(*word, "help" | "-h" | "--help"));
    match words {
        [] => (Printed::Refusal(USAGE.trim_end().into()), None),
        _ if asks_for_help => (Printed::success(USAGE), None),
        ["status", options @ ..] => (status(context, auth, options), None),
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

fn status(context: &Context<'_>, auth: Auth, options: &[&str]) -> Printed {
    let is_unknown = |option: &&&str| !matches!(**option, "--json" | "--text");
    if let Some(option) = options.iter().find(is_unknown) {
        return Printed::Refusal(format!("error: unknown option '{option}'"));
    }
    let text = if options.contains(&"--text") {
        status_as_text(context, auth)
    } else {
        status_as_json(context, auth)
    };
    Printed::Stdout {
        text,
        success: auth != Auth::SignedOut,
    }
}

fn status_as_text(context: &Context<'_>, auth: Auth) -> String {
    let mut text = match auth {
        Auth::ApiKey => "API key: ANTHROPIC_API_KEY\n".into(),
        Auth::Subscription => format!(
            "Login method: Claude Max account\nOrganization: {ORGANIZATION}\nEmail: {EMAIL}\n"
        ),
        Auth::SignedOut => String::new(),
    };
    if let Some(url) = context.variable(BASE_URL) {
        text.push_str(&format!("Anthropic base URL: {url}\n"));
    }
    if auth == Auth::SignedOut {
        text.push_str("Not logged in. Run claude auth login to authenticate.\n");
    }
    text
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    logged_in: bool,
    auth_method: &'static str,
    api_provider: &'static str,
    analytics_disabled: bool,
    projects_directory: String,
    config_directory: String,
    login_expires_at: (),
    console_profile_sign_in_offered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key_source: Option<&'static str>,
    #[serde(flatten)]
    subscription: Option<Subscription>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    email: &'static str,
    org_id: &'static str,
    org_name: &'static str,
    subscription_type: &'static str,
}

fn status_as_json(context: &Context<'_>, auth: Auth) -> String {
    let config = format!("{}/.claude", context.home());
    let status = Status {
        logged_in: auth != Auth::SignedOut,
        auth_method: match auth {
            Auth::ApiKey => "api_key",
            Auth::Subscription => "claude.ai",
            Auth::SignedOut => "none",
        },
        api_provider: "firstParty",
        analytics_disabled: true,
        projects_directory: format!("{config}/projects"),
        config_directory: config,
        login_expires_at: (),
        console_profile_sign_in_offered: true,
        api_key_source: (auth == Auth::ApiKey).then_some(API_KEYS[0]),
        subscription: (auth == Auth::Subscription).then_some(Subscription {
            email: EMAIL,
            org_id: "00000000-0000-4000-8000-000000000000",
            org_name: ORGANIZATION,
            subscription_type: "max",
        }),
    };
    serde_json::to_string_pretty(&status).unwrap_or_default() + "\n"
}

/// The `account` in the answer to `initialize`.
pub(super) fn account(auth: Auth) -> serde_json::Value {
    match auth {
        Auth::ApiKey => serde_json::json!({
            "tokenSource": "none",
            "apiKeySource": API_KEYS[0],
            "apiProvider": "firstParty",
        }),
        Auth::Subscription => serde_json::json!({
            "email": EMAIL,
            "organization": ORGANIZATION,
            "subscriptionType": "Claude Max",
            "apiProvider": "firstParty",
        }),
        Auth::SignedOut => serde_json::json!({"tokenSource": "none", "apiProvider": "firstParty"}),
    }
}
