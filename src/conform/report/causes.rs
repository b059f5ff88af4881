//! Groups the failures of a report by their cause, so that one bug is explained once.

use std::cmp::Reverse;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{CaseResult, Report, Status};
use crate::conform::Check;

/// How many words of a host's error tell it from another one.
const TELLING_WORDS: usize = 12;

/// Cases that went wrong in the same way.
pub(super) struct Group<'a> {
    key: Key,
    /// Never empty. The first has the best evidence, and stands for the rest.
    pub cases: Vec<&'a CaseResult>,
}

#[derive(PartialEq, Eq)]
struct Key {
    status: Status,
    /// The worst check that failed.
    check: Check,
    /// What tells causes with the same check apart.
    detail: String,
}

impl Report {
    /// Every case that neither passed nor was skipped, by cause, the worst first.
    pub(super) fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: Vec<Group<'_>> = Vec::new();
        for case in self.cases.iter().filter(|case| case.needs_explaining()) {
            let key = Key::of(case);
            match groups.iter_mut().find(|group| group.key == key) {
                Some(group) => group.cases.push(case),
                None => groups.push(Group {
                    key,
                    cases: vec![case],
                }),
            }
        }
        for group in &mut groups {
            group.cases.sort_by_key(|case| case.evidence());
        }
        groups.sort_by_key(|group| {
            let Key { status, check, .. } = group.key;
            (rank(status), check, Reverse(group.cases.len()))
        });
        groups
    }
}

fn rank(status: Status) -> u8 {
    match status {
        Status::Fail => 0,
        Status::Error => 1,
        Status::Warn => 2,
        Status::Known | Status::Pass | Status::Skip => 3,
    }
}

impl Key {
    fn of(case: &CaseResult) -> Self {
        let Some(worst) = case.findings.first() else {
            return Key {
                status: case.status,
                check: Check::Unnamed,
                detail: case.reason.clone(),
            };
        };
        let detail = match worst.check {
            // The fuzzer has shrunk each of its streams to a cause of its own.
            _ if case.is_generated() => case.id.clone(),
            Check::Unnamed => case.reason.clone(),
            // The host's own error says which of its bugs this is.
            Check::Crash | Check::UncaughtError | Check::Replies | Check::FalseFailure => {
                without_values(&worst.observed)
            }
            Check::Protocol | Check::Unanswerable => without_values(&worst.observed),
            // Each argument or variable has a fix of its own.
            Check::Arguments | Check::Environment | Check::Stdin => worst.expected.clone(),
            _ => String::new(),
        };
        Key {
            status: case.status,
            check: worst.check,
            detail,
        }
    }
}

/// The start of a message, without the words that have a digit in them: ids, counts and answers.
fn without_values(message: &str) -> String {
    let words = message.split_whitespace();
    let fixed = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    fixed.take(TELLING_WORDS).collect::<Vec<_>>().join(" ")
}

impl<'a> Group<'a> {
    pub fn status(&self) -> Status {
        self.key.status
    }

    /// The case that is shown in full.
    pub fn example(&self) -> &'a CaseResult {
        self.cases[0]
    }

    pub fn others(&self) -> &[&'a CaseResult] {
        &self.cases[1..]
    }

    /// What goes wrong, in one sentence.
    pub fn headline(&self) -> String {
        let sentence = match self.key.check {
            Check::RealCli => "A real CLI tried to reach the API",
            Check::FalseSuccess => "A failed turn is reported as a success",
            Check::Crash => "The host crashes",
            Check::Hang => "The host does not end",
            Check::Flood => "The host prints without end",
            Check::NotReached => "The host ends before the case's stream is played",
            Check::Replies => "The adapter does not print one reply for each prompt",
            Check::Protocol => "The host breaks the CLI's protocol",
            Check::Unanswerable => "The fake cannot answer a call",
            Check::FalseFailure => "A good turn is reported as a failure",
            Check::WrongAnswer => "The answer is lost, or a part of it is",
            Check::RepeatedAnswer => "The answer is repeated",
            Check::ExtraText => "The answer has text that is no part of it",
            Check::Prompt => "The prompt does not reach the CLI whole",
            Check::CliLeftRunning => "A CLI is left running",
            Check::ChildrenLeftRunning => "The CLI's children are left running",
            Check::TooManyAlive => "Too many CLIs run at once",
            Check::TooManyTurns => "The host runs too many turns",
            Check::NoRetry => "A passing failure is not retried",
            Check::NeedlessRetry => "A lasting failure is retried",
            Check::NoBackoff => "A retry comes without a pause",
            Check::Late => "The host waits for its deadline",
            Check::Arguments => "The CLI gets the wrong arguments",
            Check::Environment => "The CLI gets the wrong environment",
            Check::Stdin => "The CLI gets the wrong input",
            Check::StdinLeftOpen => "The CLI is left waiting on stdin",
            Check::EarlySignal => "The CLI is signalled while it exits",
            Check::NoSigterm => "The CLI is killed without SIGTERM",
            Check::Reason => "The error does not give the reason",
            Check::UncaughtError => "The host ends with an error that nothing caught",
            Check::Field(feature) => return format!("The reply's {feature} is wrong"),
            Check::Unnamed if self.status() == Status::Error => "The case cannot be run",
            Check::Unnamed => "The result is not the expected one",
        };
        sentence.into()
    }
}

impl Serialize for Group<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ids: Vec<_> = self.cases.iter().map(|case| &case.id).collect();
        let mut fields = serializer.serialize_struct("Group", 4)?;
        fields.serialize_field("status", &self.status())?;
        fields.serialize_field("check", &self.key.check)?;
        fields.serialize_field("summary", &self.headline())?;
        fields.serialize_field("cases", &ids)?;
        fields.end()
    }
}
