//! The differences that `accepted.toml` lists.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde::Deserialize;

use super::compare::{Difference, as_text};
use super::scenario::read_toml;

pub struct Accepted(Vec<Rule>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    accepted: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    reason: String,
    at: Vec<String>,
    #[serde(default)]
    real: String,
    #[serde(default)]
    fake: String,
    #[serde(default)]
    scenario: String,
}

/// One place of an entry. Each must occur by itself.
struct Rule {
    place: String,
    at: Regex,
    real: Regex,
    fake: Regex,
    scenario: Regex,
}

impl Accepted {
    pub fn load() -> Result<Self> {
        let file: File = read_toml(&super::data("accepted.toml"))?;
        let mut rules = Vec::new();
        for entry in file.accepted {
            ensure!(!entry.reason.is_empty(), "{:?} has no reason", entry.at);
            for place in entry.at {
                let pattern = regex_lite::escape(&place).replace(r"\*", ".*");
                rules.push(Rule {
                    at: Regex::new(&format!("^{pattern}$"))?,
                    real: Regex::new(&entry.real)?,
                    fake: Regex::new(&entry.fake)?,
                    scenario: Regex::new(&entry.scenario)?,
                    place,
                });
            }
        }
        Ok(Accepted(rules))
    }

    /// The number of the first rule that accepts the difference.
    pub fn find(&self, scenario: &str, difference: &Difference) -> Option<usize> {
        self.0.iter().position(|rule| {
            rule.at.is_match(&difference.at)
                && rule.scenario.is_match(scenario)
                && rule.real.is_match(&as_text(difference.real.as_ref()))
                && rule.fake.is_match(&as_text(difference.fake.as_ref()))
        })
    }

    /// The places of the rules whose numbers are not in `used`.
    pub fn other_than(&self, used: &BTreeSet<usize>) -> Vec<String> {
        let rules = self.0.iter().enumerate();
        let unused = rules.filter(|(number, _)| !used.contains(number));
        unused.map(|(_, rule)| rule.place.clone()).collect()
    }
}
