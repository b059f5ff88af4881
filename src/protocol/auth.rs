//! The kinds of login.

use serde::{Deserialize, Serialize};

/// How a CLI is signed in: the fake, or a real one that runs offline with a made-up credential.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Auth {
    /// By a subscription.
    #[default]
    Subscription,
    /// By an API key.
    ApiKey,
    /// Not at all.
    #[serde(alias = "none")]
    SignedOut,
}
