//! What a probe reads off a run.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::NO;
use crate::cassette::{Run, Stream};
use crate::decode::Json;
use crate::fault::Selector;
use crate::util::splice::Splice;

/// `VERB[ ARGUMENT]`. A place is `EVENT[:PATH]`, as in a fault.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Observation {
    /// `has PLACE`: it is there, and not null.
    Has(Place),
    /// `is PLACE JSON`.
    Is(Place, String),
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

pub(super) struct Place(Selector, String);

impl TryFrom<String> for Observation {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let (verb, argument) = written.split_once(' ').unwrap_or((&written, ""));
        let (place, operand) = argument.split_once(' ').unwrap_or((argument, ""));
        let (event, path) = place.split_once(':').unwrap_or((place, ""));
        let place = Selector::parse(event).map(|selector| Place(selector, path.into()));
        let observation = match verb {
            "has" => place.map(Observation::Has),
            "is" => place.map(|place| Observation::Is(place, operand.into())),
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
        observation.ok_or(format!("`{written}` is not an observation"))
    }
}

impl Observation {
    pub fn of(&self, run: &Run) -> String {
        let stdout = run.text(Stream::Stdout);
        let values = |Place(selector, path): &Place| {
            let mut seen = 0;
            let events = stdout.split('\n').filter(|line| {
                Json::parse(line).is_some_and(|event| selector.picks(event, &mut seen))
            });
            events
                .flat_map(|line| Splice::new(line).find(path))
                .collect::<Vec<_>>()
        };
        let holds = match self {
            Observation::Has(place) => values(place).iter().any(|value| !value.is_null()),
            Observation::Is(place, json) => values(place).iter().any(|value| value.raw() == json),
            Observation::Exceeds(place, least) => values(place)
                .iter()
                .any(|value| value.number().is_some_and(|n| n > *least)),
            Observation::Holds(stream, text) => run.text(*stream).contains(text),
            Observation::Fields(place) => {
                let keys: BTreeSet<_> = values(place)
                    .into_iter()
                    .flat_map(Json::entries)
                    .map(|(key, _)| key)
                    .collect();
                return if keys.is_empty() {
                    NO.into()
                } else {
                    Vec::from_iter(keys).join(", ")
                };
            }
            Observation::Message => {
                let failed = run.exit().is_some_and(|exit| exit.shell_code() != 0);
                let said = run.text(Stream::Stderr);
                // A crash prints the program's path and text first.
                let error = said
                    .lines()
                    .find(|line| failed && line.starts_with("Error"));
                return error.map_or(NO.into(), |line| crate::util::text::excerpt(line, 240));
            }
            Observation::Exit => return run.exit().map_or(0, |exit| exit.shell_code()).to_string(),
        };
        if holds { "yes" } else { NO }.into()
    }
}
