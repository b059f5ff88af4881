//! Keeps a turn on the subscription: away from API keys and cloud providers.
//!
//! The variables that choose another payer are removed. Settings and stored logins can do the same,
//! so each process must also name a subscription in its reply to `initialize` before it gets a prompt.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::decode::{Json, Outcome, Verdict};
use crate::protocol::auth::Key;
use crate::protocol::environment::API_KEYS;
use crate::sys::variable_name;

/// The starts of the names of variables that choose another credential or provider.
const OTHER_PAYERS: [&str; 8] = [
    "CLAUDE_CODE_USE_",
    "CLAUDE_CODE_API_KEY_",
    "CLAUDE_CODE_GATEWAY_TOKEN",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_",
    "ANTHROPIC_IDENTITY_TOKEN",
    // These two make the CLI ignore the stored login.
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST",
];

/// Variables that have one of those starts, and nothing to do with billing.
const HARMLESS: [&str; 4] = [
    "CLAUDE_CODE_USE_POWERSHELL_TOOL",
    "CLAUDE_CODE_USE_NATIVE_FILE_SEARCH",
    "CLAUDE_CODE_USE_COWORK_PLUGINS",
    "CLAUDE_CODE_SIMPLE_SYSTEM_PROMPT",
];

/// The variable whose headers the CLI adds to each request, in place of its own of the same name.
const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// Removes the variables, inherited or `added`, that would bill something else.
pub(super) fn remove_other_payers(command: &mut Command, added: &[(OsString, OsString)]) {
    for (name, value) in std::env::vars_os().chain(added.iter().cloned()) {
        let name = variable_name(name);
        if chooses_other_payer(&name.to_string_lossy(), &value) {
            command.env_remove(name);
        }
    }
}

fn chooses_other_payer(name: &str, value: &OsStr) -> bool {
    if name == CUSTOM_HEADERS {
        return holds_credential(&value.to_string_lossy());
    }
    let is_listed = OTHER_PAYERS.iter().any(|start| name.starts_with(start));
    API_KEYS.contains(&name) || (is_listed && !HARMLESS.contains(&name))
}

fn holds_credential(headers: &str) -> bool {
    headers.to_lowercase().lines().any(|header| {
        let name = header.split(':').next().unwrap_or_default();
        matches!(name.trim(), "x-api-key" | "authorization")
    })
}

/// Whether the output of `auth status` shows the key of a Console login, with a subscription or without.
pub(super) fn has_console_login(status: Json<'_>) -> bool {
    let source = status.get("apiKeySource");
    source.is_some_and(|source| source.is(Key::Console.source()))
}

/// Whether the `account` in the reply to `initialize` names a plan, a credential or a cloud provider.
pub(super) fn names_login(account: Json<'_>) -> bool {
    let account = Some(account);
    let has_source = |key| !matches!(&*text(account, key), "" | "none");
    has_plan(account)
        || cloud_provider(account).is_some()
        || has_source("tokenSource")
        || has_source("apiKeySource")
}

fn has_plan(account: Option<Json<'_>>) -> bool {
    !matches!(&*text(account, "subscriptionType"), "" | "Claude API")
}

fn cloud_provider(account: Option<Json<'_>>) -> Option<Cow<'_, str>> {
    let provider = text(account, "apiProvider");
    if matches!(&*provider, "" | "firstParty") {
        return None;
    }
    Some(provider)
}

fn text<'a>(account: Option<Json<'a>>, key: &str) -> Cow<'a, str> {
    account
        .and_then(|account| account.text_at(key))
        .unwrap_or_default()
}

/// Checks the `account` in the reply to `initialize`. It must show a subscription and nothing else.
pub(super) fn check_account(account: Option<Json<'_>>) -> Result<(), Box<Verdict>> {
    if let Some(provider) = cloud_provider(account) {
        return Err(refusal(&format!("the provider {provider}")));
    }
    check_key_source(&text(account, "apiKeySource"))?;
    let token_source = text(account, "tokenSource");
    if has_plan(account) || token_source.contains("OAUTH_TOKEN") {
        return Ok(());
    }
    match &*token_source {
        "claude.ai" => Ok(()),
        "" | "none" => Err(Box::new(Verdict::failure(
            Outcome::Auth,
            "the CLI names no subscription: run `claude auth login`",
        ))),
        other => Err(refusal(&format!("the token from {other}"))),
    }
}

/// Checks an `apiKeySource`. Each turn's `init` has one, which shows a key that came later.
pub(super) fn check_key_source(source: &str) -> Result<(), Box<Verdict>> {
    if matches!(source, "" | "none") {
        return Ok(());
    }
    if source == Key::Console.source() {
        return Err(refusal("the API key of a Console login"));
    }
    Err(refusal(&format!("the API key from {source}")))
}

/// Whether the CLI that gave this `account` answers `get_settings`. Up to 2.1.38 it would stay silent.
pub(super) fn answers_get_settings(account: Option<Json<'_>>) -> bool {
    account.is_some_and(|account| account.get("apiProvider").is_some())
}

/// Checks the settings that are in effect. A credential in their headers shows in no account.
pub(super) fn check_settings(settings: Option<Json<'_>>) -> Result<(), Box<Verdict>> {
    let headers = settings.and_then(|settings| settings.get("env")?.text_at(CUSTOM_HEADERS));
    if headers.is_some_and(|headers| holds_credential(&headers)) {
        return Err(refusal(&format!("the credential in {CUSTOM_HEADERS}")));
    }
    Ok(())
}

fn refusal(payer: &str) -> Box<Verdict> {
    let error = format!(
        "the CLI could use {payer}, not the subscription: check its login, and `env` and \
         `apiKeyHelper` in its settings"
    );
    Box::new(Verdict::failure(Outcome::Auth, error))
}
