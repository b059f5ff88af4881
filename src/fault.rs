//! Faults: edits that are made to a recording as it is played.
//!
//! One vocabulary serves `--fault` and derived cassettes: `NAME=VALUE`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::cassette::{Frame, Run, Stream};
use crate::decode::Json;
use crate::splice::{self, Splice};
use crate::text::suggestion;

/// Each fault's name, the form of its value, and what it does.
pub const CATALOGUE: &[(&str, &str, &str)] = &[
    ("set", "EVENT:PATH=TEXT", "Set a field. TEXT is written as it stands, so it can be NaN."),
    ("remove", "EVENT:PATH", "Remove a field."),
    ("drop", "EVENT", "Leave out an event."),
];

/// One edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fault {
    /// `TYPE` or `TYPE/SUBTYPE`.
    event: String,
    action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Action {
    Set { path: String, text: String },
    Remove { path: String },
    Drop,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (name, value) = written.split_once('=').unwrap_or((written, ""));
        let Some((_, form, _)) = CATALOGUE.iter().find(|(known, ..)| *known == name) else {
            let hint = suggestion(name, CATALOGUE.iter().map(|(known, ..)| known));
            return Err(format!("there is no fault `{name}`{hint}"));
        };
        let (event, field) = value.split_once(':').unwrap_or((value, ""));
        let action = match (name, field.split_once('=')) {
            ("set", Some((path, text))) if !path.is_empty() => Some(Action::Set { path: path.into(), text: text.into() }),
            ("remove", None) if !field.is_empty() => Some(Action::Remove { path: field.into() }),
            ("drop", None) if field.is_empty() => Some(Action::Drop),
            _ => None,
        };
        let fault = action.filter(|_| !event.is_empty()).map(|action| Fault { event: event.into(), action });
        fault.ok_or_else(|| format!("`{written}` is not of the form {name}={form}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Set { path, text } => write!(f, "set={}:{path}={text}", self.event),
            Action::Remove { path } => write!(f, "remove={}:{path}", self.event),
            Action::Drop => write!(f, "drop={}", self.event),
        }
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> String {
        fault.to_string()
    }
}

impl TryFrom<String> for Fault {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl Fault {
    fn selects(&self, event: Json<'_>) -> bool {
        let mut wanted = self.event.split('/').zip(["type", "subtype"]);
        wanted.all(|(name, key)| event.get(key).is_some_and(|value| value.is(name)))
    }

    /// Whether this fault would change `line`.
    pub(crate) fn touches(&self, line: &str) -> bool {
        apply(std::slice::from_ref(self), line).is_none_or(|edited| edited != line)
    }
}

/// One line of stdout under `faults`, or `None` if it is dropped.
pub(crate) fn apply(faults: &[Fault], line: &str) -> Option<String> {
    let Some(event) = Json::parse(line) else { return Some(line.to_owned()) };
    let chosen: Vec<&Action> = faults.iter().filter(|fault| fault.selects(event)).map(|fault| &fault.action).collect();
    let mut valid = line.to_owned();
    // Text that is not JSON goes in last, in one batch: after it, no field could be found.
    let mut last = Vec::new();
    for action in chosen {
        match action {
            Action::Drop => return None,
            Action::Remove { path } => {
                last.retain(|(earlier, _)| *earlier != path);
                valid = splice::remove(&valid, path);
            }
            Action::Set { path, text } => {
                last.retain(|(earlier, _)| *earlier != path);
                match Json::parse(text) {
                    Some(_) => valid = Splice::new(&valid).set(path, text).finish(),
                    None => last.push((path, text)),
                }
            }
        }
    }
    Some(last.into_iter().fold(&mut Splice::new(&valid), |splice, (path, text)| splice.set(path, text)).finish())
}

/// A recorded run under `faults`.
pub(crate) fn edited(mut run: Run, faults: &[Fault]) -> Run {
    run.frames.retain_mut(|(_, frame)| {
        let Frame::Data(Stream::Stdout, bytes) = frame else { return true };
        let Some(line) = str::from_utf8(bytes).ok().filter(|_| !faults.is_empty()) else { return true };
        apply(faults, line).map(|line| *bytes = line.into_bytes()).is_some()
    });
    run
}
