//! Finds the measured facts that a recording shows, for `matrix --cassette`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use super::observe::{Observation, events};
use crate::cassette::{Run, Stream};
use crate::decode::{Event, Json, Kind};
use crate::util::splice::Splice;
use crate::versions::{Contract, NO, Table, fact_that_sends, objects_in};

/// Every release answers these requests, so they are not facts.
const BASIC_REQUESTS: [&str; 3] = ["initialize", "interrupt", "mcp_message"];

/// The table `shown` in `releases/probes.toml`.
#[derive(Deserialize)]
struct Signs {
    /// How each requirement shows in a run.
    shown: BTreeMap<String, Observation>,
}

/// What some recordings need of a release.
#[derive(Debug, Default)]
pub struct Shown {
    /// The flags, and what is particular to these turns, such as an error's status or a retry.
    pub needed: Vec<String>,
    /// The other fields and events. Their release prints them whether or not a host reads them.
    pub incidental: BTreeSet<String>,
    /// What no probe measures.
    pub unmeasured: BTreeSet<String>,
}

impl Shown {
    /// What these runs show.
    pub fn in_runs(runs: &[Run]) -> Result<Self> {
        let mut reader = Reader {
            signs: toml::from_str(super::CATALOGUE)?,
            table: Table::embedded(|fact| !fact.starts_with('-')),
            shown: Shown::default(),
            seen_fields: BTreeSet::new(),
        };
        for run in runs {
            reader.run(run)?;
        }
        Ok(reader.shown)
    }
}

struct Reader {
    signs: Signs,
    table: Table,
    shown: Shown,
    /// Each as its fact and its name.
    seen_fields: BTreeSet<(&'static str, String)>,
}

impl Reader {
    fn run(&mut self, run: &Run) -> Result<()> {
        let flags = Contract::names_for(&run.start.argv)?;
        self.shown.needed.extend(flags);
        for (requirement, sign) in &self.signs.shown {
            if sign.of(run) != NO {
                self.shown.needed.push(requirement.clone());
            }
        }
        let mut refused_requests = BTreeSet::new();
        for event in events(run) {
            self.output(event.raw());
            if event
                .at("response.subtype")
                .is_some_and(|subtype| subtype.is("error"))
            {
                refused_requests.extend(event.text_at("response.request_id"));
            }
        }
        for message in run.lines(Stream::Stdin).filter_map(Json::parse) {
            // The host has coped with an error, which is what a release without the request gives.
            let id = message.text_at("request_id");
            if !id.is_some_and(|id| refused_requests.contains(&id)) {
                self.input(message);
            }
        }
        Ok(())
    }

    fn input(&mut self, message: Json<'_>) {
        if message.get("shouldQuery").and_then(Json::boolean) == Some(false) {
            self.shown.needed.push("should_query".into());
        }
        let Some(subtype) = message.text_at("request.subtype") else {
            return;
        };
        let fact = format!("control.{subtype}");
        if self.table.facts.contains_key(&fact) {
            self.shown.needed.push(fact);
        } else if !BASIC_REQUESTS.contains(&&*subtype) {
            let request = format!("the request {subtype}");
            self.shown.unmeasured.insert(request);
        }
    }

    fn output(&mut self, line: &str) {
        let Some(event) = Event::parse(line) else {
            return;
        };
        match (fact_that_sends(line), &event.kind) {
            (Some(fact), _) => {
                self.shown.incidental.insert(<&str>::from(fact).into());
            }
            (None, Kind::System(subtype)) => {
                let name = format!("the event system/{subtype}");
                self.shown.unmeasured.insert(name);
            }
            (None, Kind::Unknown(name)) => {
                self.shown.unmeasured.insert(format!("the event {name}"));
            }
            _ => {}
        }
        for (path, fields) in objects_in(&event) {
            for object in Splice::new(line).find(path) {
                for (name, _) in object.entries() {
                    self.field(fields.into(), &name);
                }
            }
        }
    }

    fn field(&mut self, fact: &'static str, name: &str) {
        if !self.seen_fields.insert((fact, name.into())) {
            return;
        }
        let mut lists = self.table.facts[fact].values();
        if lists.any(|list| list.split(", ").any(|field| field == name)) {
            self.shown.incidental.insert(format!("{fact}={name}"));
        } else if !self.signs.shown.values().any(|sign| sign.reads(name)) {
            let object = fact.trim_start_matches("fields.");
            let field = format!("the field {object}.{name}");
            self.shown.unmeasured.insert(field);
        }
    }
}
