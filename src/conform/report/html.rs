//! The report as one page: each host's failures by cause, and then all cases side by side.

use askama::Template;

use super::causes::Group;
use super::unclaimed::Unclaimed;
use super::{CaseResult, Report, TraceLine, side_by_side};
use crate::util::text::{counted, document_text};

pub(super) fn render(reports: &[Report]) -> String {
    let mut hosts = Vec::new();
    for report in reports {
        hosts.push(HostPart {
            report,
            groups: report.groups(),
            unclaimed: report.unclaimed(),
        });
    }
    let mut cases = side_by_side(reports);
    // Cases with a failure come first.
    cases.sort_by_key(|(_, results)| !results.iter().flatten().any(|case| case.needs_explaining()));

    let mut rows = Vec::new();
    for (_, results) in cases {
        let about = results.iter().flatten().next();
        rows.push(Row {
            about: about.expect("a case is listed because some host has a result for it"),
            results,
        });
    }
    document_text(&Page { hosts, rows }.to_string())
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    hosts: Vec<HostPart<'a>>,
    rows: Vec<Row<'a>>,
}

impl Page<'_> {
    const TITLE: &'static str = "Conformance report";

    /// The id of the section that explains this result of the host in this column.
    fn anchor(&self, column: &usize, case: &CaseResult) -> String {
        let has_case = |group: &Group<'_>| group.cases.iter().any(|own| own.id == case.id);
        let position = self.hosts[*column].groups.iter().position(has_case);
        format!("h{column}c{}", position.unwrap_or_default())
    }
}

struct HostPart<'a> {
    report: &'a Report,
    groups: Vec<Group<'a>>,
    unclaimed: Vec<Unclaimed>,
}

/// One case, with a result for each host.
struct Row<'a> {
    /// Any host's result, for the fields that describe the case.
    about: &'a CaseResult,
    /// `None` where a host's report lacks the case.
    results: Vec<Option<&'a CaseResult>>,
}

fn size(group: &Group<'_>) -> String {
    counted(group.cases.len(), "case")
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
