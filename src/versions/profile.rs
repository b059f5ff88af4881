//! How one release differs from the pinned one, in the form that the fake needs.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Fact, Fields, Table};
use crate::protocol::args::{Flag, Flags};
use crate::versions::{NO, PINNED, UNKNOWN};

/// The default is the pinned release itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VersionProfile {
    /// Its flag table, in the format of `releases/flags.tsv`.
    flags: Option<String>,
    /// For each fact of behaviour, its value in the pinned release and in this one.
    facts: BTreeMap<String, (String, String)>,
}

impl VersionProfile {
    /// Fails for a release that is not in the data.
    pub fn of(release: &Version) -> Result<Self> {
        let table = Table::embedded(|_| true);
        if !table.releases.contains(release) {
            match table.releases.last().filter(|newest| release > newest) {
                Some(newest) => bail!("release {release} is unmeasured: the data ends at {newest}"),
                None => bail!("there is no published 2.x release {release}"),
            }
        }
        // Where a cell is not known, the last measurement before it is the best guess.
        let value = |fact: &str, at: &Version| {
            table
                .facts
                .get(fact)?
                .range(..=at)
                .map(|(_, value)| value)
                .rfind(|value| *value != UNKNOWN)
        };
        let row = |flag: Flag<'_>| {
            let presence = match flag.name() {
                "auth" => value("auth.status", release)
                    .filter(|known| *known != NO)
                    .map(|_| "shown")?,
                command if !command.starts_with('-') => "shown",
                name => value(name, release).filter(|presence| *presence != NO)?,
            };
            let rule =
                value(&format!("values:{}", flag.name()), release).filter(|rule| *rule != "any");
            Some(format!(
                "{}\t{presence}\t{}\t{}\n",
                flag.spec,
                rule.map_or("", String::as_str),
                flag.unlisted_values
            ))
        };
        let behaviours = table
            .facts
            .keys()
            .filter(|fact| !fact.starts_with('-') && !fact.starts_with("values:"));
        let both = |fact: &String| {
            Some((
                fact.clone(),
                (value(fact, &PINNED)?.clone(), value(fact, release)?.clone()),
            ))
        };
        Ok(VersionProfile {
            flags: Some(
                Flags::pinned()
                    .and_elsewhere()
                    .all()
                    .filter_map(row)
                    .collect(),
            ),
            facts: behaviours.filter_map(both).collect(),
        })
    }

    /// Whether no release was asked for.
    pub fn is_default(&self) -> bool {
        self.flags.is_none()
    }

    /// The flags that it takes.
    pub fn flags(&self) -> Flags<'_> {
        self.flags
            .as_deref()
            .map_or_else(Flags::pinned, Flags::parse)
    }

    /// A fact's value.
    pub fn value(&self, fact: Fact) -> Option<&str> {
        self.facts
            .get(<&str>::from(fact))
            .map(|(_, own)| own.as_str())
    }

    /// Whether the fact is known to hold.
    pub fn has(&self, fact: Fact) -> bool {
        self.value(fact).is_some_and(|value| value != NO)
    }

    /// Whether the fact is known not to hold.
    pub fn lacks(&self, fact: Fact) -> bool {
        self.value(fact) == Some(NO)
    }

    /// This release's words for a refusal of the pinned one.
    pub fn wording<'a>(&'a self, message: &'a str) -> &'a str {
        self.facts
            .values()
            .find(|(pinned, own)| pinned == message && own != NO)
            .map_or(message, |(_, own)| own)
    }

    /// The fields that the pinned release has in this kind of object, and this release lacks.
    pub fn missing_fields(&self, object: Fields) -> impl Iterator<Item = &str> {
        let measured = self
            .facts
            .get(<&str>::from(object))
            .filter(|(_, own)| own != NO)
            .into_iter();
        measured.flat_map(|(pinned, own)| {
            pinned
                .split(", ")
                .filter(|field| own.split(", ").all(|name| name != *field))
        })
    }
}
