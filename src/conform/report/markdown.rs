//! The report as Markdown, for a job summary or a document.

use std::fmt::Write;

use super::{CaseResult, Report, Status, side_by_side};
use crate::util::text::markdown;

pub(super) fn render(reports: &[Report]) -> String {
    let mut text = "| Host | Result |\n|---|---|\n".to_owned();
    for report in reports {
        let _ = writeln!(
            text,
            "| {} | {} |",
            markdown(&report.host),
            report.summary()
        );
    }
    let mut rows = side_by_side(reports);
    rows.retain(|(_, results)| results.iter().flatten().any(|case| case.needs_explaining()));
    if rows.is_empty() {
        return text;
    }
    let headings = match reports {
        [_] => vec![
            "Status".into(),
            "What happened".into(),
            "The right behaviour".into(),
        ],
        _ => reports
            .iter()
            .map(|report| markdown(&report.host))
            .collect(),
    };
    let _ = writeln!(
        text,
        "\n| Case | {} |\n|---|{}",
        headings.join(" | "),
        "---|".repeat(headings.len())
    );
    for (id, results) in rows {
        let status = |case: &Option<&CaseResult>| match case.map(|case| case.status) {
            Some(status @ (Status::Fail | Status::Error)) => format!("**{status}**"),
            status => status.map(|status| status.to_string()).unwrap_or_default(),
        };
        let mut cells: Vec<_> = results.iter().map(status).collect();
        if let [Some(only)] = &*results {
            cells.extend([markdown(&only.reason), markdown(&only.right)]);
        }
        let mark = if results.iter().flatten().any(|case| case.derived) {
            " †"
        } else {
            ""
        };
        let _ = writeln!(text, "| {}{mark} | {} |", markdown(id), cells.join(" | "));
    }
    text + "\n† The stream is derived: a recording with edits.\n"
}
