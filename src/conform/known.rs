//! The list of cases that a host is known to fail: one id per line, and `#` comments.

use std::collections::BTreeSet;
use std::path::Path;

use super::Case;
use crate::conform::report::{CaseResult, Status};
use crate::util::FileError;
use crate::util::file_error::read_text;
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

impl KnownFailing {
    /// Fails on an id that is none of `cases`, so that a misspelt line excuses nothing silently.
    pub fn load(path: &Path, cases: &[Case]) -> Result<Self, FileError> {
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let listed = (1..)
            .zip(text.lines().map(id_in))
            .filter(|(_, id)| !id.is_empty());
        if let Some((line, id)) = listed
            .clone()
            .find(|(_, id)| cases.iter().all(|case| case.id != *id))
        {
            let hint = suggestion(id, cases.iter().map(|case| &case.id));
            return Err(FileError::new(
                path.display(),
                Some(line),
                format!("there is no case `{id}`{hint}"),
            ));
        }
        Ok(KnownFailing {
            ids: listed.map(|(_, id)| id.into()).collect(),
            text,
        })
    }

    /// Excuses a listed failure, and fails a listed case that passes.
    pub fn apply(&self, result: &mut CaseResult) {
        match result.status {
            _ if !self.ids.contains(&result.id) => {}
            Status::Fail | Status::Warn => result.status = Status::Known,
            Status::Pass => {
                (result.status, result.reason) = (
                    Status::Fail,
                    "it is listed as known to fail, and it passes: take it off the list".into(),
                )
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
