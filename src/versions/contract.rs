//! What a host needs of the CLI, and which releases give it.

use anyhow::{Result, bail};
use semver::Version;
use serde::Serialize;

use super::{Cell, Groups, Table};
use crate::protocol::args;
use crate::protocol::args::{Flag, Flags, Request};
use crate::util::text::suggestion;
use crate::versions::NO;

/// `FACT`, or `FACT=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requirement {
    /// The fact's name in the table.
    pub fact: String,
    /// `no`, a flag's value, one of an event's fields, or the fact's exact value.
    pub value: Option<String>,
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.fact)?;
        self.value
            .iter()
            .try_for_each(|value| write!(f, "={value}"))
    }
}

impl Requirement {
    fn rule_fact(&self) -> Option<String> {
        self.value
            .as_ref()
            .filter(|value| self.fact.starts_with('-') && *value != NO)
            .map(|_| format!("values:{}", self.fact))
    }

    /// Whether it holds in `release`, and whether that was measured. `None` if it is not known.
    pub fn holds(&self, table: &Table, release: &Version) -> Option<(bool, bool)> {
        let cell = table.cell(&self.fact, release);
        let actual = cell.value()?;
        let holds = match (
            &self.value,
            self.rule_fact()
                .filter(|fact| table.facts.contains_key(fact)),
        ) {
            (Some(wanted), _) if wanted == NO => actual == NO,
            (Some(wanted), Some(rule)) if actual != NO => {
                let unlisted_values = Flags::pinned()
                    .find(&self.fact)
                    .map_or("", |flag| flag.unlisted_values);
                Flag {
                    rule: table.cell(&rule, release).value()?,
                    unlisted_values,
                    ..Flag::new("")
                }
                .allows(wanted)
            }
            (Some(wanted), _) if !self.fact.starts_with('-') => {
                actual == wanted || actual.split(", ").any(|item| item == wanted)
            }
            _ => actual != NO,
        };
        Some((holds, matches!(cell, Cell::Measured(_))))
    }
}

/// A set of requirements, with the data on them.
#[derive(Debug, Clone)]
pub struct Contract {
    /// Without repeats.
    pub requirements: Vec<Requirement>,
    /// Holds just the facts that they need.
    pub table: Table,
    /// It only lists facts. No release has them all, so a floor would mislead.
    pub is_catalogue: bool,
}

/// Which releases meet a contract, or one requirement.
#[derive(Debug, Clone, Serialize)]
pub struct Coverage {
    /// The oldest release that meets it.
    pub floor: Option<Version>,
    /// What the release before the floor lacks.
    pub set_by: Vec<String>,
    /// Whether both the floor and the release before it were run.
    pub measured: bool,
    /// The releases above the floor that do not meet it, or are not known to.
    pub bad_ranges: Vec<Span>,
}

/// Consecutive releases that lack the same things.
#[derive(Debug, Clone, Serialize)]
pub struct Span {
    /// The first.
    pub from: Version,
    /// The last.
    pub to: Version,
    /// What they lack.
    pub lacking: Vec<String>,
}

impl Contract {
    /// Reads facts, flags in any spelling, and groups such as `default`.
    pub fn new(names: &[String]) -> Result<Self> {
        let groups = Groups::embedded()?;
        let (pinned, mut requirements) = (Flags::pinned(), Vec::new());
        for name in groups.expand(names) {
            let (fact, value) = name
                .split_once('=')
                .map_or((&*name, None), |(fact, value)| {
                    (fact, Some(value.to_owned()))
                });
            let fact = pinned
                .find(fact)
                .filter(|_| fact.starts_with('-'))
                .map_or(fact, |flag| flag.name())
                .into();
            let requirement = Requirement { fact, value };
            if !requirements.contains(&requirement) {
                requirements.push(requirement);
            }
        }
        let needed: Vec<_> = requirements
            .iter()
            .flat_map(|each| [Some(each.fact.clone()), each.rule_fact()])
            .flatten()
            .collect();
        let table = Table::embedded(|fact| needed.iter().any(|name| name == fact));
        if let Some(unknown) = requirements
            .iter()
            .find(|each| !table.facts.contains_key(&each.fact))
        {
            let known = Table::embedded(|_| true)
                .facts
                .into_keys()
                .chain(groups.groups.into_keys());
            bail!(
                "there is no fact `{}`{}",
                unknown.fact,
                suggestion(&unknown.fact, known)
            );
        }
        Ok(Contract {
            requirements,
            table,
            is_catalogue: false,
        })
    }

    /// The names of what a command line needs: its flags, and their values where a release limits them.
    pub fn names_for(argv: &[String]) -> Result<Vec<String>> {
        let flags = Flags::pinned().and_elsewhere();
        Ok(match args::parse(&flags, argv)? {
            Request::Turns(call) => {
                let rules = Table::embedded(|fact| fact.starts_with("values:"));
                let has_choices = |flag: &str| {
                    let mut rules = rules
                        .facts
                        .get(&format!("values:{flag}"))
                        .into_iter()
                        .flat_map(|rules| rules.values());
                    rules.any(|rule| {
                        Flag {
                            rule,
                            ..Flag::new("")
                        }
                        .choices()
                        .is_some()
                    })
                };
                let name = |(flag, value): (&str, Option<&str>)| match value {
                    Some(value) if has_choices(flag) => format!("{flag}={value}"),
                    _ => flag.to_owned(),
                };
                call.given().map(name).chain(["turn".into()]).collect()
            }
            Request::Command(words) if words[0] == "auth" => {
                vec![
                    words
                        .get(1)
                        .map_or("auth".into(), |verb| format!("auth.{verb}")),
                ]
            }
            _ => Vec::new(),
        })
    }

    /// The requirements that `release` does not meet, or is not known to.
    pub fn lacking(&self, release: &Version) -> Vec<String> {
        self.lacking_of(&self.requirements, release)
    }

    fn lacking_of(&self, requirements: &[Requirement], release: &Version) -> Vec<String> {
        let lack = |each: &Requirement| match each.holds(&self.table, release) {
            Some((true, _)) => None,
            Some((false, _)) => Some(each.to_string()),
            None => Some(format!("{each} (unknown)")),
        };
        requirements.iter().filter_map(lack).collect()
    }

    /// The newest release in the data.
    pub fn newest(&self) -> Option<&Version> {
        self.table.releases.last()
    }

    /// Which releases meet all of `requirements`, which are some or all of this contract's.
    pub fn coverage(&self, requirements: &[Requirement]) -> Coverage {
        let lacks: Vec<_> = self
            .table
            .releases
            .iter()
            .map(|release| (release, self.lacking_of(requirements, release)))
            .collect();
        let Some(first) = lacks.iter().position(|(_, lacking)| lacking.is_empty()) else {
            let set_by = lacks
                .last()
                .map(|(_, lacking)| lacking.clone())
                .unwrap_or_default();
            return Coverage {
                floor: None,
                set_by,
                measured: false,
                bad_ranges: Vec::new(),
            };
        };
        let set_by = first
            .checked_sub(1)
            .map(|before| lacks[before].1.clone())
            .unwrap_or_default();
        let edge = &lacks[first.saturating_sub(1)..=first];
        let deciding = requirements.iter().filter(|each| {
            first == 0
                || set_by
                    .iter()
                    .any(|name| name.starts_with(&each.to_string()))
        });
        let was_run = |each: &Requirement| {
            edge.iter()
                .all(|(release, _)| each.holds(&self.table, release).is_some_and(|(_, run)| run))
        };
        let bad = lacks[first..]
            .chunk_by(|a, b| a.1 == b.1)
            .filter(|range| !range[0].1.is_empty());
        Coverage {
            floor: Some(lacks[first].0.clone()),
            measured: deciding.into_iter().all(was_run),
            bad_ranges: bad
                .map(|range| Span {
                    from: range[0].0.clone(),
                    to: range[range.len() - 1].0.clone(),
                    lacking: range[0].1.clone(),
                })
                .collect(),
            set_by,
        }
    }
}
