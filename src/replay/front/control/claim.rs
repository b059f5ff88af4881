//! Why the CLI refuses a `claim_session` request, and a prompt that comes before one.

use super::modes::mode_refusal;
use super::{Answer, HostRequest};
use crate::decode::entries;
use crate::protocol::settings::{SettingsFile, Source};
use crate::replay::context::Context;

pub const NOT_CLAIMED: &str = "not_claimed: this process was started with --await-claim and has \
    not been claimed; send claim_session before the first message";

pub const NO_FOLDER: &str = "cwd_not_found: the claim cwd does not exist or is not accessible";

/// The CLI has read all others by the time of a claim.
const LATE_VARIABLES: [&str; 3] = [
    "CLAUDE_CODE_HOST_SESSION_ID",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_SESSION_ACCESS_TOKEN",
];

/// It applies these only at its start.
const EARLY_SETTINGS: [&str; 4] = ["env", "agent", "model", "fallbackModel"];

/// The error for a claim that asks for what a running process cannot do.
pub fn refusal_of_options(spare: &Context<'_>, request: &HostRequest) -> Option<Answer> {
    let mut names = entries(request.get("env")).map(|(name, _)| name);
    if let Some(name) = names.find(|name| !LATE_VARIABLES.contains(&&**name)) {
        return Some(Answer::error(format!(
            "env_key_not_claimable: {name} is read during start-up; pass it in the spare's spawn env instead"
        )));
    }
    let (cause, _) = mode_refusal(spare, &request.text("permission_mode")?)?;
    Some(Answer::error(format!(
        "permission_mode_not_claimable: {cause}"
    )))
}

/// The same for the settings `files` of the claimed folder.
pub fn refusal_of_settings(claimed: &Context<'_>, files: &[SettingsFile]) -> Option<Answer> {
    for file in files {
        let name = match file.source {
            Source::Project => "settings.json",
            Source::Local => "settings.local.json",
            _ => continue,
        };
        let mut early = EARLY_SETTINGS
            .into_iter()
            .find(|key| file.value.get(key).is_some());
        let chooses_mode = file.value.pointer("/permissions/defaultMode").is_some();
        if chooses_mode && !claimed.args.has("--permission-mode") {
            early.get_or_insert("permissions.defaultMode");
        }
        if let Some(key) = early {
            let code = "project_settings_not_claimable";
            let message = format!(
                "{code}: {name} in the claimed directory sets {key}, which a cold start applies \
                 during start-up and a claim cannot; start this session cold"
            );
            return Some(Answer::coded_error(message, code));
        }
    }
    None
}
