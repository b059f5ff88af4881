//! The outcome for each value that the TypeScript SDK's `sdk.d.ts` names.
//!
//! `cargo xtask interop sdk-values` fails when the pinned SDK names a value that is missing here.

use Meaning::{Always, ByDefault};

use super::Outcome::{self, *};

/// What a value says about the turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// The value decides the outcome.
    Always(Outcome),
    /// The value covers several causes, so an HTTP status or the error's text outranks it.
    ByDefault(Outcome),
}

/// Values and their meanings.
pub type Table = &'static [(&'static str, Meaning)];

/// The `terminal_reason` of a result.
pub const TERMINAL_REASONS: Table = &[
    // Older releases also say `completed` after a failure of the API.
    ("completed", ByDefault(Completed)),
    // The answer was given before the Stop hook ran.
    ("stop_hook_prevented", ByDefault(Completed)),
    ("hook_stopped", Always(Blocked)),
    ("tool_deferred", Always(Deferred)),
    // The session was resumed without the tool whose call had been deferred.
    ("tool_deferred_unavailable", Always(MissingTools)),
    ("blocking_limit", Always(PromptTooLong)),
    ("prompt_too_long", Always(PromptTooLong)),
    // The context filled up again right after each compaction.
    ("rapid_refill_breaker", Always(PromptTooLong)),
    ("image_error", ByDefault(InvalidRequest)),
    ("api_error", ByDefault(Failed)),
    ("model_error", ByDefault(Failed)),
    ("turn_setup_failed", ByDefault(Failed)),
    ("malformed_tool_use_exhausted", Always(Failed)),
    ("aborted_streaming", Always(Interrupted)),
    ("aborted_tools", Always(Interrupted)),
    ("background_requested", Always(Interrupted)),
    ("conversation_ended", Always(Refused)),
    ("max_turns", Always(MaxTurns)),
    ("budget_exhausted", Always(MaxBudget)),
    ("five_hour_line_reached", Always(UsageLimit)),
    (
        "structured_output_retry_exhausted",
        Always(NoStructuredOutput),
    ),
];

/// The `error` of an assistant message that the CLI wrote itself.
pub const ERROR_KINDS: Table = &[
    ("authentication_failed", ByDefault(Auth)),
    ("oauth_org_not_allowed", Always(Auth)),
    ("account_on_hold", Always(Auth)),
    ("verification_required", Always(Auth)),
    ("cloud_credential_error", Always(Auth)),
    ("billing_error", Always(Billing)),
    ("rate_limit", ByDefault(RateLimited)),
    ("overloaded", ByDefault(Overloaded)),
    ("server_error", ByDefault(ServerError)),
    ("invalid_request", ByDefault(InvalidRequest)),
    ("model_not_found", ByDefault(InvalidRequest)),
    // The CLI gave up on continuing the answer. It also uses this kind for a full context.
    ("max_output_tokens", ByDefault(Failed)),
    ("unknown", ByDefault(Failed)),
];

/// The `startup_failure_reason` of a result.
pub const STARTUP_FAILURES: Table = &[
    // Someone must sign in again, or change what the account may do.
    ("org_pin_api_key_conflict", Always(Auth)),
    ("org_pin_mismatch", Always(Auth)),
    ("org_verify_failed", Always(Auth)),
    ("org_config_refused", Always(Auth)),
    ("org_signin_ended", Always(Auth)),
    ("provider_not_allowed", Always(Auth)),
    ("gateway_signin_required", Always(Auth)),
    ("gateway_access_denied", Always(Auth)),
    ("consumer_terms_review_in_terminal", Always(Auth)),
    ("consumer_terms_accept_on_web", Always(Auth)),
    // Something could not be fetched or checked just now, and a retry may succeed.
    ("remote_settings_required_unavailable", Always(ServerError)),
    ("org_config_required_unavailable", Always(ServerError)),
    ("worktree_unverified", Always(ServerError)),
    // The host's call is wrong.
    ("initialize_not_first", Always(InvalidRequest)),
    ("initialize_fields_not_delivered", Always(InvalidRequest)),
    ("managed_settings_not_delivered", Always(InvalidRequest)),
    ("sideload_flags_disabled", Always(InvalidRequest)),
    ("resume_target_not_found", Always(SessionNotFound)),
    ("cli_version_too_old", Always(UnsupportedCli)),
    // The session exists, so a swap of `--resume` for `--session-id` would not help.
    ("session_held_by_background", Always(Failed)),
    ("worktree_resume_refused", Always(Failed)),
    // The machine must be set up differently.
    ("bypass_root", Always(Failed)),
    ("managed_settings_invalid", Always(Failed)),
    ("config_file_invalid", Always(Failed)),
    ("proxy_invalid", Always(Failed)),
    ("temp_dir_unusable", Always(Failed)),
    ("cwd_unavailable", Always(Failed)),
    ("shell_tool_missing", Always(Failed)),
    ("sandbox_required_unavailable", Always(Failed)),
];

/// How the text of a usage-limit error starts. A `ByDefault` one is a usage limit if it resets.
pub const LIMIT_PREFIXES: Table = &[
    ("You've hit your", Always(UsageLimit)),
    ("You've reached your", Always(UsageLimit)),
    ("You're out of extra usage", Always(UsageLimit)),
    ("You're out of usage credits", ByDefault(Billing)),
    (
        "Your org is out of usage · add funds to continue",
        ByDefault(Billing),
    ),
    (
        "Your org is out of usage · contact your admin",
        ByDefault(Billing),
    ),
    (
        "Your seat type doesn't include usage credits",
        ByDefault(Billing),
    ),
    ("Your seat type doesn't include usage", ByDefault(Billing)),
    (
        "Your seat type doesn't include extra usage",
        ByDefault(Billing),
    ),
    (
        "Your usage allocation has been disabled by your admin",
        ByDefault(Billing),
    ),
    ("Your group's usage limit is set to $0", ByDefault(Billing)),
    ("Fable 5 requires usage credits", Always(Billing)),
    ("This service is disabled for your org", Always(Auth)),
];

pub(super) fn meaning(table: Table, value: &str) -> Option<Meaning> {
    let (_, meaning) = table.iter().find(|(name, _)| *name == value)?;
    Some(*meaning)
}
