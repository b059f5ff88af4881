//! Checks the CLI's version and login before any turn is spent.

use std::sync::Arc;

use semver::Version;
use tokio::time::timeout;

use super::process::{Process, Slot};
use super::{Transport, subscription};
use crate::decode::{Json, Outcome, Verdict};
use crate::matrix::Contract;

const LONGEST_ANSWER: usize = 1 << 20;

impl Transport {
    /// Checks the version against [`Config::requires`](super::Config::requires), and the login.
    ///
    /// The first turn does this by itself. A pass is remembered and a failure is not. The version
    /// is `None` if the CLI names none that can be read, which is not held against it.
    pub async fn preflight(&self) -> Result<Option<Version>, Box<Verdict>> {
        self.preflight_in(&self.slot().await?).await
    }

    pub(super) async fn slot(&self) -> Result<Slot, Box<Verdict>> {
        let permit = Arc::clone(&self.0.slots).acquire_owned().await;
        permit
            .map(Arc::new)
            .map_err(|error| Verdict::failure(Outcome::Failed, error.to_string()).into())
    }

    pub(super) async fn preflight_in(&self, slot: &Slot) -> Result<Option<Version>, Box<Verdict>> {
        let check = || async {
            let printed = self.question(&["--version"], slot).await?;
            let version = printed.split_whitespace().find_map(|word| Version::parse(word).ok());
            version.iter().try_for_each(|version| self.check_version(version))?;
            let status = self.question(&["auth", "status", "--json"], slot).await?;
            if let Some(status) = Json::parse(&status) {
                self.check_login(status)?;
            }
            Ok(version)
        };
        self.0.version.get_or_try_init(check).await.cloned()
    }

    fn check_login(&self, status: Json<'_>) -> Result<(), Box<Verdict>> {
        if status.get("loggedIn").and_then(Json::boolean) == Some(false) {
            let error = "the CLI is not logged in: run `claude auth login`";
            return Err(Verdict::failure(Outcome::Auth, error).into());
        }
        if self.0.config.subscription {
            subscription::check_status(status)?;
        }
        Ok(())
    }

    fn check_version(&self, version: &Version) -> Result<(), Box<Verdict>> {
        let config = &self.0.config;
        let contract = Contract::new(&config.requires)
            .map_err(|error| Verdict::failure(Outcome::Failed, error.to_string()))?;
        // A release that the data lacks is judged by the one before it.
        let nearest =
            contract.table.releases.iter().rfind(|release| *release <= version).unwrap_or(version);
        let lacking = contract.lacking(nearest);
        if lacking.is_empty() {
            return Ok(());
        }
        let floor = contract
            .coverage(&contract.requirements)
            .floor
            .map(|floor| format!(". {floor} is the oldest release that has all"));
        let error = format!(
            "{} is release {version}, which lacks {}{}",
            config.program.display(),
            lacking.join(", "),
            floor.unwrap_or_default()
        );
        Err(Verdict::failure(Outcome::UnsupportedCli, error).into())
    }

    /// The stdout of a call that runs no turn.
    async fn question(&self, args: &[&str], slot: &Slot) -> Result<String, Box<Verdict>> {
        let config = &self.0.config;
        let mut command = config.command();
        command.args(args);
        let mut process = Process::spawn(command, config.grace, Arc::clone(slot))?;
        process.close_stdin();
        let (mut answer, mut buffer) = (Vec::new(), [0; 4096]);
        let read = timeout(config.total_timeout.min(config.idle_timeout), async {
            while let length @ 1.. = process.read(&mut buffer).await
                && answer.len() < LONGEST_ANSWER
            {
                answer.extend(&buffer[..length]);
            }
        });
        // A slow start is not an old release, so it has its own outcome.
        if read.await.is_err() {
            process.stop().await;
            return Err(Verdict::failure(
                Outcome::TimedOut,
                format!("`claude {}` gave no answer in time", args.join(" ")),
            )
            .into());
        }
        process.close().await;
        Ok(String::from_utf8_lossy(&answer).into())
    }
}
