//! The causes that the search goes past: those that are listed, and those that it has found.

use fastrand::Rng;

use super::Tried;
use super::part::Kind;
use super::specimen::{Cause, Specimen};
use crate::conform::{Case, Check, Feature};

/// Causes that are not to be reported, or not again.
#[derive(Debug, Default)]
pub struct Known(Vec<Entry>);

#[derive(Debug)]
pub(super) struct Entry {
    cause: Cause,
    /// The checks that fail, if all of them are about fields of the reply. The rest of such a stream
    /// can still be judged. With any other failure this is empty, and the stream is not generated.
    wrong_fields: Vec<Check>,
}

impl Known {
    /// Adds a cause that a list of known failures names.
    pub fn add_cause(&mut self, cause: Cause) {
        self.add(Entry {
            cause,
            wrong_fields: Vec::new(),
        });
    }

    /// Adds what follows from a case that is known to fail.
    pub fn add_case(&mut self, case: &Case) {
        for kind in Kind::ALL.iter().filter(|kind| kind.case() == case.id) {
            self.add_cause(Cause::new(vec![*kind]));
        }
        // A field that is wrong in a case of its own would be wrong in most streams.
        let mut wrong_fields = Vec::new();
        if case.requires(Feature::Tokens) {
            wrong_fields.push(Check::Field(Feature::Tokens));
        }
        if case.requires(Feature::ToolCalls) {
            wrong_fields.push(Check::Field(Feature::ToolCalls));
        }
        if !wrong_fields.is_empty() {
            self.add(Entry {
                cause: Cause::default(),
                wrong_fields,
            });
        }
    }

    pub(super) fn add(&mut self, entry: Entry) {
        self.0.push(entry);
    }

    pub(super) fn entry_for(failure: &Tried) -> Entry {
        let findings = &failure.result.findings;
        let mut wrong_fields: Vec<_> = findings.iter().map(|finding| finding.check).collect();
        let is_field = |check: &Check| matches!(check, Check::Field(_));
        if !wrong_fields.iter().all(is_field) {
            wrong_fields.clear();
        }
        Entry {
            cause: Cause::of(&failure.specimen),
            wrong_fields,
        }
    }

    /// Takes parts out of a new stream, so that no known failure hides another one.
    pub(super) fn steer_clear(&self, specimen: &mut Specimen, random: &mut Rng) {
        for entry in &self.0 {
            if entry.wrong_fields.is_empty() {
                entry.cause.remove_from(specimen, random);
            }
        }
    }

    /// Whether this field is known to be wrong in this stream.
    pub(super) fn excuses(&self, specimen: &Specimen, check: Check) -> bool {
        let mut entries = self.0.iter();
        entries.any(|entry| entry.wrong_fields.contains(&check) && entry.cause.is_in(specimen))
    }

    pub(super) fn explains(&self, failure: &Tried) -> bool {
        self.0.iter().any(|entry| entry.explains(failure))
    }
}

impl Entry {
    /// Whether this cause accounts for all that went wrong.
    pub(super) fn explains(&self, failure: &Tried) -> bool {
        let mut checks = failure.result.findings.iter().map(|finding| finding.check);
        let covers_checks =
            self.wrong_fields.is_empty() || checks.all(|check| self.wrong_fields.contains(&check));
        covers_checks && self.cause.is_in(&failure.specimen)
    }
}
