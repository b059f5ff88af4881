//! How the CLI describes a login: in `auth status`, and in its answer to `initialize`.

use serde::Serialize;
use serde_json::{Value, json};

use super::is_on;
use crate::protocol::auth::{Auth, Key, Login, Provider, Token};
use crate::protocol::environment::BASE_URL;
use crate::replay::context::Context;
use crate::versions::Fact;

const EMAIL: &str = "user@example.com";
const ORGANIZATION: &str = "Example";
const PLAN: &str = "Claude Max";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    logged_in: bool,
    auth_method: &'static str,
    api_provider: Value,
    analytics_disabled: bool,
    projects_directory: String,
    config_directory: String,
    login_expires_at: (),
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    console_profile_sign_in_offered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key_source: Option<&'static str>,
    #[serde(flatten)]
    user: Option<User>,
    #[serde(flatten)]
    plan: Option<Plan>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct User {
    email: &'static str,
    org_id: &'static str,
    org_name: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    subscription_type: &'static str,
    stored_claude_ai_login: bool,
    plan_tier: &'static str,
}

pub fn as_json(context: &Context<'_>, login: Login) -> String {
    let config = context.config_folder();
    let status = Status {
        logged_in: !login.is_signed_out(),
        auth_method: method(login),
        api_provider: provider_name(login),
        analytics_disabled: true,
        projects_directory: config.join("projects").display().to_string(),
        config_directory: config.display().to_string(),
        login_expires_at: (),
        console_profile_sign_in_offered: login.provider.is_none(),
        api_key_source: login.key.map(Key::source),
        user: names_user(login).then_some(User {
            email: EMAIL,
            org_id: "00000000-0000-4000-8000-000000000000",
            org_name: ORGANIZATION,
        }),
        plan: names_plan(login).then_some(Plan {
            subscription_type: "max",
            stored_claude_ai_login: true,
            plan_tier: "max_other",
        }),
    };
    serde_json::to_string_pretty(&status).unwrap_or_default() + "\n"
}

fn method(login: Login) -> &'static str {
    if login.provider.is_some() {
        return "third_party";
    }
    match (login.token, login.key) {
        (Some(Token::AuthVariable), _) => "oauth_token",
        (Some(Token::Helper), _) | (_, Some(Key::Helper)) => "api_key_helper",
        (_, Some(Key::Variable)) | (None, Some(Key::Console)) => "api_key",
        (Some(Token::OauthVariable), _) => "oauth_token",
        (Some(Token::ClaudeAi), _) => "claude.ai",
        (None, None) => "none",
    }
}

fn provider_name(login: Login) -> Value {
    login.provider.map_or(json!("firstParty"), |it| json!(it))
}

/// The CLI knows the plan only of a stored subscription that is in use.
fn names_plan(login: Login) -> bool {
    login.is_subscription() && login.token == Some(Token::ClaudeAi)
}

fn names_user(login: Login) -> bool {
    names_plan(login) || login == Auth::Console.into()
}

pub fn as_text(context: &Context<'_>, login: Login) -> String {
    let mut lines = match login.provider {
        Some(provider) => provider_lines(context, provider),
        None => credential_lines(login),
    };
    if login.provider.is_none() {
        lines.extend(variable_line(context, "Anthropic base URL", BASE_URL));
    }
    if login.is_signed_out() {
        lines.push("Not logged in. Run claude auth login to authenticate.".into());
    }
    lines.join("\n") + "\n"
}

fn credential_lines(login: Login) -> Vec<String> {
    let mut lines = Vec::new();
    if names_plan(login) {
        lines.push(format!("Login method: {PLAN} account"));
    } else if let Some(token) = login.token {
        let is_outranked = login.key == Some(Key::Variable)
            && matches!(token, Token::ClaudeAi | Token::OauthVariable);
        lines.push(credential_line("Auth token", token.source(), is_outranked));
    }
    if let Some(key @ (Key::Variable | Key::Console)) = login.key {
        let is_outranked = login.is_subscription();
        lines.push(credential_line("API key", key.source(), is_outranked));
    }
    if names_user(login) {
        lines.push(format!("Organization: {ORGANIZATION}"));
        lines.push(format!("Email: {EMAIL}"));
    }
    lines
}

fn credential_line(label: &str, source: &str, is_outranked: bool) -> String {
    let note = if is_outranked { " · not in use" } else { "" };
    format!("{label}: {source}{note}")
}

fn provider_lines(context: &Context<'_>, provider: Provider) -> Vec<String> {
    let shown = |label, name| variable_line(context, label, name);
    let skipped = |label, name| is_on(context.variable(name)).then(|| format!("{label} skipped"));
    let lines = match provider {
        Provider::Bedrock => {
            let region = context.variable("AWS_REGION");
            let region = region.or(context.variable("AWS_DEFAULT_REGION"));
            let region = region.unwrap_or(
                "us-east-1 (default — set AWS_REGION or add a region to your AWS config)",
            );
            vec![
                Some("API provider: Amazon Bedrock".into()),
                shown("Bedrock base URL", "ANTHROPIC_BEDROCK_BASE_URL"),
                Some(format!("AWS region: {region}")),
                skipped("AWS auth", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
            ]
        }
        Provider::Foundry => vec![
            Some("API provider: Microsoft Foundry".into()),
            shown("Microsoft Foundry base URL", "ANTHROPIC_FOUNDRY_BASE_URL"),
            shown("Microsoft Foundry resource", "ANTHROPIC_FOUNDRY_RESOURCE"),
            skipped("Microsoft Foundry auth", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
        ],
        Provider::Vertex => {
            let region = context.variable("CLOUD_ML_REGION").unwrap_or("us-east5");
            vec![
                Some("API provider: Google Vertex AI".into()),
                shown("Vertex base URL", "ANTHROPIC_VERTEX_BASE_URL"),
                shown("GCP project", "ANTHROPIC_VERTEX_PROJECT_ID"),
                Some(format!("Default region: {region}")),
                skipped("GCP auth", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
            ]
        }
    };
    lines.into_iter().flatten().collect()
}

fn variable_line(context: &Context<'_>, label: &str, name: &str) -> Option<String> {
    Some(format!("{label}: {}", context.variable(name)?))
}

/// The `account` in the answer to `initialize`.
pub fn account(context: &Context<'_>, login: Login) -> Value {
    let mut account = json!({});
    // Releases that ignore an unknown request have no `apiProvider`, and a host can tell them by it.
    if !context.profile().lacks(Fact::UnknownRequestError) {
        account["apiProvider"] = provider_name(login);
    }
    if login.provider.is_some() {
        return account;
    }
    if names_user(login) {
        account["email"] = EMAIL.into();
        account["organization"] = ORGANIZATION.into();
    }
    if names_plan(login) {
        account["subscriptionType"] = PLAN.into();
    } else if context.args.has("--bare") && login.token == Some(Token::AuthVariable) {
        // Bare mode sends this token, but does not name it.
        account["tokenSource"] = "none".into();
    } else {
        account["tokenSource"] = login.token.map_or("none", Token::source).into();
    }
    if let Some(key) = login.key {
        account["apiKeySource"] = key.source().into();
    }
    account
}
