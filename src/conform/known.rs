//! The list of cases that a host is known to fail: one id per line, and `#` comments.

use std::collections::BTreeSet;
use std::path::Path;

use super::Case;
use crate::conform::report::{CaseResult, Status};
use crate::util::FileError;
use crate::util::file_error::{foreign_line, read_text};
use crate::util::text::suggestion;

/// The ids in the list, and its text.
#[derive(Debug, Default)]
pub struct KnownFailing {
    ids: BTreeSet<String>,
    text: String,
}

fn id_in(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
        .split('#')
        .next()
        .unwrap_or_default()
        .trim()
}

/// Says why a line of the list is refused.
fn not_a_case(id: &str, cases: &[Case]) -> String {
    if let Some(cause) = foreign_line(id) {
        return cause.into();
    }
    let hint = suggestion(id, cases.iter().map(|case| &case.id));
    format!("there is no case `{id}`{hint}")
}

impl KnownFailing {
    /// Fails on an id that is none of `cases`, so that a misspelt line excuses nothing silently.
    pub fn load(path: &Path, cases: &[Case]) -> Result<Self, FileError> {
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let mut ids = BTreeSet::new();
        for (number, line) in (1..).zip(text.lines()) {
            let id = id_in(line);
            if id.is_empty() {
                continue;
            }
            if cases.iter().all(|case| case.id != id) {
                return Err(FileError::new(
                    path.display(),
                    Some(number),
                    not_a_case(id, cases),
                ));
            }
            ids.insert(id.into());
        }
        Ok(KnownFailing { ids, text })
    }

    /// Excuses a listed failure, and fails a listed case that passes.
    pub fn apply(&self, result: &mut CaseResult) {
        if !self.ids.contains(&result.id) {
            return;
        }
        match result.status {
            Status::Fail | Status::Warn => result.status = Status::Known,
            Status::Pass => {
                result.status = Status::Fail;
                result.reason =
                    "it is listed as known to fail, and it passes: take it off the list".into();
            }
            _ => {}
        }
    }

    /// The list after this run. Comments stay, and so do the lines of cases that did not run.
    #[must_use]
    pub fn updated(&self, results: &[CaseResult]) -> Self {
        let passes = |id: &str| {
            results
                .iter()
                .any(|result| result.id == id && result.status == Status::Pass)
        };
        let kept = self.text.lines().filter(|line| !passes(id_in(line)));
        let new = results
            .iter()
            .filter(|result| result.status == Status::Fail && !self.ids.contains(&result.id));
        let text: String = kept
            .chain(new.map(|result| &*result.id))
            .flat_map(|line| [line, "\n"])
            .collect();
        KnownFailing {
            ids: text.lines().map(id_in).map(Into::into).collect(),
            text,
        }
    }

    /// The file's content.
    pub fn text(&self) -> &str {
        &self.text
    }
}
