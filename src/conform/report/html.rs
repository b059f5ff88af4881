//! The report as one page: the hosts side by side, and a timeline for each failure.

use askama::Template;

use super::{CaseResult, Report, TraceLine, side_by_side};
use crate::util::text::document_text;

pub(super) fn render(reports: &[Report]) -> String {
    let mut cases = side_by_side(reports);
    // Cases with a failure come first.
    cases.sort_by_key(|(_, results)| !results.iter().flatten().any(|case| case.needs_explaining()));

    let mut rows = Vec::new();
    for (row, (_, results)) in cases.iter().enumerate() {
        let mut cells = Vec::new();
        for (column, report) in reports.iter().enumerate() {
            cells.push(Cell {
                anchor: format!("r{row}c{column}"),
                host: &report.host,
                result: results[column],
            });
        }
        let about = results.iter().flatten().next();
        rows.push(Row {
            about: about.expect("a case is listed because some host has a result for it"),
            cells,
        });
    }
    document_text(&Page { reports, rows }.to_string())
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    reports: &'a [Report],
    rows: Vec<Row<'a>>,
}

impl Page<'_> {
    const TITLE: &'static str = "Conformance report";
}

/// One case, with a cell for each host.
struct Row<'a> {
    /// Any host's result, for the fields that describe the case.
    about: &'a CaseResult,
    cells: Vec<Cell<'a>>,
}

struct Cell<'a> {
    /// The id of the section that explains the result.
    anchor: String,
    host: &'a str,
    /// `None` if this host's report lacks the case.
    result: Option<&'a CaseResult>,
}

/// The CSS class of a trace's line, and the words for its arrow.
fn class_and_direction(line: &TraceLine) -> (&'static str, &'static str) {
    match line.arrow.as_str() {
        ">>" => ("to-cli", "host → CLI"),
        "<<" => ("", "CLI → host"),
        "!!" => ("stderr", "CLI stderr"),
        _ => ("", ""),
    }
}
