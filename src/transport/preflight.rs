//! Checks the CLI's version and login before any turn is spent.

use std::path::PathBuf;
use std::sync::Arc;

use semver::Version;
use tokio::time::timeout;

use super::process::{Process, Slot};
use super::{Transport, subscription};
use crate::decode::{Json, Outcome, Verdict};
use crate::versions::Contract;

const LONGEST_ANSWER: usize = 1 << 20;

/// Why [`Transport::preflight`] failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PreflightError {
    /// The program could not be started. The message names it and the cause.
    #[error("{0}")]
    CannotStart(String),
    /// The CLI did not answer the call with these arguments in time.
    #[error("`claude {0}` gave no answer in time")]
    TimedOut(String),
    /// [`Config::requires`](super::Config::requires) names something that is not in the matrix.
    #[error("{0}")]
    UnknownRequirement(String),
    /// The release lacks something that is required.
    #[error(
        "{} is release {version}, which lacks {}{}",
        .program.display(), .lacking.join(", "), upgrade_advice(.oldest_suitable.as_ref())
    )]
    #[non_exhaustive]
    Unsupported {
        /// The CLI.
        program: PathBuf,
        /// Its release.
        version: Version,
        /// The requirements that it does not meet.
        lacking: Vec<String>,
        /// The oldest release that meets all of them, if one does.
        oldest_suitable: Option<Box<Version>>,
    },
    /// The CLI is not logged in.
    #[error("the CLI is not logged in: run `claude auth login`")]
    SignedOut,
    /// The subscription must be billed, and the CLI has the API key of a Console login.
    #[error(
        "the CLI has a Console login, which bills an API key: run `claude auth logout`, then `claude auth login`"
    )]
    ConsoleLogin,
}

fn upgrade_advice(oldest_suitable: Option<&impl std::fmt::Display>) -> String {
    match oldest_suitable {
        Some(version) => format!(". {version} is the oldest release that has all"),
        None => String::new(),
    }
}

impl From<PreflightError> for Verdict {
    fn from(error: PreflightError) -> Self {
        let outcome = match error {
            PreflightError::CannotStart(_) | PreflightError::UnknownRequirement(_) => {
                Outcome::Failed
            }
            PreflightError::TimedOut(_) => Outcome::TimedOut,
            PreflightError::Unsupported { .. } => Outcome::UnsupportedCli,
            PreflightError::SignedOut | PreflightError::ConsoleLogin => Outcome::Auth,
        };
        Verdict::failure(outcome, error.to_string())
    }
}

impl Transport {
    /// Checks the version against [`Config::requires`](super::Config::requires), and the login.
    ///
    /// The first turn does this by itself. A pass is remembered and a failure is not. If the CLI
    /// prints no version that can be read, the check of the version is skipped and this gives `None`.
    pub async fn preflight(&self) -> Result<Option<Version>, PreflightError> {
        self.preflight_in(&self.slot().await).await
    }

    /// Waits until fewer processes are alive than the concurrency limit allows.
    pub(super) async fn slot(&self) -> Slot {
        let permit = Arc::clone(&self.0.slots).acquire_owned().await;
        Arc::new(permit.expect("the semaphore is never closed"))
    }

    pub(super) async fn preflight_in(
        &self,
        slot: &Slot,
    ) -> Result<Option<Version>, PreflightError> {
        let check = || async {
            let printed = self.output_of(&["--version"], slot).await?;
            let version = printed
                .split_whitespace()
                .find_map(|word| Version::parse(word).ok());
            if let Some(version) = &version {
                self.check_version(version)?;
            }
            let status = self.output_of(&["auth", "status", "--json"], slot).await?;
            if let Some(status) = Json::parse(&status) {
                self.check_login(status)?;
            }
            Ok(version)
        };
        self.0.version.get_or_try_init(check).await.cloned()
    }

    fn check_login(&self, status: Json<'_>) -> Result<(), PreflightError> {
        if status.get("loggedIn").and_then(Json::boolean) == Some(false) {
            return Err(PreflightError::SignedOut);
        }
        // `auth status` loads all settings, which a turn may not. So a key or a provider that it
        // names is left to the check of the turn's own process.
        if self.0.config.subscription && subscription::has_console_login(status) {
            return Err(PreflightError::ConsoleLogin);
        }
        Ok(())
    }

    fn check_version(&self, version: &Version) -> Result<(), PreflightError> {
        let config = &self.0.config;
        let contract = Contract::new(&config.requires)
            .map_err(|error| PreflightError::UnknownRequirement(error.to_string()))?;
        // A release that is not in the matrix is judged by the one before it.
        let nearest = contract
            .table
            .releases
            .iter()
            .rfind(|release| *release <= version)
            .unwrap_or(version);
        let lacking = contract.lacking(nearest);
        if lacking.is_empty() {
            return Ok(());
        }
        let floor = contract.coverage(&contract.requirements).floor;
        Err(PreflightError::Unsupported {
            program: config.program.clone(),
            version: version.clone(),
            lacking,
            oldest_suitable: floor.map(Box::new),
        })
    }

    /// The stdout of a call that runs no turn.
    async fn output_of(&self, args: &[&str], slot: &Slot) -> Result<String, PreflightError> {
        let config = &self.0.config;
        let mut command = config.command();
        command.args(args);
        let mut process = Process::spawn(command, config.grace, Arc::clone(slot))
            .map_err(|error| PreflightError::CannotStart(error.to_string()))?;
        process.close_stdin();
        let mut output = Vec::new();
        let mut buffer = [0; 4096];
        let read = timeout(config.total_timeout.min(config.idle_timeout), async {
            while let length @ 1.. = process.read(&mut buffer).await
                && output.len() < LONGEST_ANSWER
            {
                output.extend(&buffer[..length]);
            }
        });
        if read.await.is_err() {
            process.stop().await;
            return Err(PreflightError::TimedOut(args.join(" ")));
        }
        process.close().await;
        Ok(String::from_utf8_lossy(&output).into())
    }
}
