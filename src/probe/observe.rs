//! What a probe reads off a run.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::NO;
use crate::cassette::{Run, Stream};
use crate::decode::Json;
use crate::fault::Selector;
use crate::real::scripted_host::request_id;
use crate::util::splice::Splice;

/// `VERB[ ARGUMENT]`. A place is `EVENT[:PATH]`, as in a fault.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Observation {
    /// `has PLACE`: it is there, and not null.
    Has(Place),
    /// `lacks PLACE`: the opposite.
    Lacks(Place),
    /// `answers SUBTYPE`: it takes that control request, even if it finds fault with the content.
    Answers(String),
    /// `is PLACE JSON`.
    Is(Place, String),
    /// `contains PLACE TEXT`: it is a string that holds the text.
    Contains(Place, String),
    /// `exceeds PLACE NUMBER`.
    Exceeds(Place, f64),
    /// `fields PLACE`: the object's keys.
    Fields(Place),
    /// `stdout TEXT` or `stderr TEXT`: it holds the text.
    Holds(Stream, String),
    /// `message`: the first error on stderr in a run that failed, or "no".
    Message,
    /// `exit`: the exit code.
    Exit,
}

/// A path in the events that a selector picks.
pub(super) struct Place {
    events: Selector,
    path: String,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an observation")]
pub(super) struct NotAnObservation(String);

impl TryFrom<String> for Observation {
    type Error = NotAnObservation;

    fn try_from(written: String) -> Result<Self, NotAnObservation> {
        let (verb, argument) = written.split_once(' ').unwrap_or((&written, ""));
        let (place, operand) = argument.split_once(' ').unwrap_or((argument, ""));
        let (event, path) = place.split_once(':').unwrap_or((place, ""));
        let place = Selector::parse(event).map(|events| Place {
            events,
            path: path.into(),
        });
        let observation = match verb {
            "has" => place.map(Observation::Has),
            "lacks" => place.map(Observation::Lacks),
            "answers" => Some(Observation::Answers(argument.into())),
            "is" => place.map(|place| Observation::Is(place, operand.into())),
            "contains" => place.map(|place| Observation::Contains(place, operand.into())),
            "exceeds" => place
                .zip(operand.parse().ok())
                .map(|(place, number)| Observation::Exceeds(place, number)),
            "fields" => place.map(Observation::Fields),
            "stdout" => Some(Observation::Holds(Stream::Stdout, argument.into())),
            "stderr" => Some(Observation::Holds(Stream::Stderr, argument.into())),
            "message" => Some(Observation::Message),
            "exit" => Some(Observation::Exit),
            _ => None,
        };
        observation.ok_or(NotAnObservation(written))
    }
}

impl Observation {
    /// Whether it looks at a field of this name.
    pub fn reads(&self, field: &str) -> bool {
        match self {
            Observation::Has(place)
            | Observation::Is(place, _)
            | Observation::Contains(place, _) => place.path.split('.').any(|step| step == field),
            _ => false,
        }
    }

    /// The value of the fact in this run.
    pub fn of(&self, run: &Run) -> String {
        let values = |place: &Place| place.values(run).into_iter();
        match self {
            Observation::Has(place) => yes_or_no(values(place).any(|value| !value.is_null())),
            Observation::Lacks(place) => yes_or_no(values(place).all(|value| value.is_null())),
            Observation::Answers(subtype) => yes_or_no(answers(run, subtype)),
            Observation::Is(place, json) => {
                yes_or_no(values(place).any(|value| value.raw() == json))
            }
            Observation::Contains(place, part) => yes_or_no(
                values(place)
                    .filter_map(Json::text)
                    .any(|text| text.contains(part)),
            ),
            Observation::Exceeds(place, least) => yes_or_no(
                values(place)
                    .filter_map(Json::number)
                    .any(|number| number > *least),
            ),
            Observation::Holds(stream, text) => yes_or_no(run.text(*stream).contains(text)),
            Observation::Fields(place) => field_names(values(place)),
            Observation::Message => error_message(run),
            Observation::Exit => exit_code(run).to_string(),
        }
    }
}

impl Place {
    fn values<'a>(&self, run: &'a Run) -> Vec<Json<'a>> {
        let mut values = Vec::new();
        let mut seen = 0;
        for event in events(run) {
            if self.events.picks(event, &mut seen) {
                values.extend(Splice::new(event.raw()).find(&self.path));
            }
        }
        values
    }
}

/// The events on stdout. `--output-format json --verbose` prints them as one array.
pub(super) fn events(run: &Run) -> Vec<Json<'_>> {
    let mut events = Vec::new();
    for json in run.lines(Stream::Stdout).filter_map(Json::parse) {
        if json.raw().starts_with('[') {
            events.extend(json.items());
        } else {
            events.push(json);
        }
    }
    events
}

/// Old releases say nothing to a request that they do not know, and newer ones call it unsupported.
fn answers(run: &Run, subtype: &str) -> bool {
    let id = request_id(subtype);
    for response in events(run).iter().filter_map(|event| event.get("response")) {
        if response.text_at("request_id").as_deref() == Some(&id) {
            let error = response.text_at("error").unwrap_or_default();
            return !error.starts_with("Unsupported control request");
        }
    }
    false
}

fn yes_or_no(holds: bool) -> String {
    if holds { "yes".into() } else { NO.into() }
}

fn field_names<'a>(objects: impl Iterator<Item = Json<'a>>) -> String {
    let names: BTreeSet<_> = objects
        .flat_map(Json::entries)
        .map(|(key, _)| key)
        .collect();
    if names.is_empty() {
        return NO.into();
    }
    Vec::from_iter(names).join(", ")
}

fn exit_code(run: &Run) -> u8 {
    run.exit().map_or(0, |exit| exit.shell_code())
}

fn error_message(run: &Run) -> String {
    let stderr = run.text(Stream::Stderr);
    // A crash prints the program's path and text first.
    match stderr.lines().find(|line| line.starts_with("Error")) {
        Some(line) if exit_code(run) != 0 => crate::util::text::excerpt(line, 240),
        _ => NO.into(),
    }
}
