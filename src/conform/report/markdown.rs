//! The report as Markdown, for a job summary or a document.

use std::fmt::Write;

use super::causes::Group;
use super::{CaseResult, Report, Status, side_by_side};
use crate::util::text::{counted, markdown, printable};

/// One host's failures by cause, or several hosts' side by side.
pub(super) fn render(reports: &[Report]) -> String {
    let mut text = "| Host | Result |\n|---|---|\n".to_owned();
    for report in reports {
        let host = markdown(&report.host);
        let _ = writeln!(text, "| {host} | {} |", report.summary());
    }
    let [only] = reports else {
        return text + &comparison(reports);
    };
    text += &releases(only);
    for group in only.groups() {
        text += &cause(&group);
    }
    text + &unclaimed(only)
}

fn releases(report: &Report) -> String {
    if report.releases.is_empty() {
        return String::new();
    }
    let mut text = "\n| Releases | Result |\n|---|---|\n".to_owned();
    for range in &report.releases {
        let _ = writeln!(
            text,
            "| {} | {} |",
            range.span(),
            markdown(&range.description())
        );
    }
    text
}

fn cause(group: &Group<'_>) -> String {
    let mut text = format!(
        "\n### {}: {} ({})\n\n| Case | What happened | The right behaviour | The stream |\n|---|---|---|---|\n",
        group.status(),
        markdown(&group.headline()),
        counted(group.cases.len(), "case")
    );
    for case in &group.cases {
        let cells = [&case.id, &case.reason, &case.right].map(|cell| markdown(cell));
        let _ = writeln!(text, "| {} | {} |", cells.join(" | "), case.provenance());
    }
    let example = group.example();
    if group.status() == Status::Known || example.trace.is_empty() {
        return text;
    }
    let _ = writeln!(text, "\nThe trace of {}:\n", markdown(&example.id));
    let mut lines = vec![format!("$ {}", example.rerun)];
    lines.extend(example.short_trace().iter().map(ToString::to_string));
    // Unlike a fence, this block cannot be closed by the escaped text in it.
    let block = printable(&lines.join("\n"));
    let escaped = block.replace('&', "&amp;").replace('<', "&lt;");
    format!("{text}<pre>\n{escaped}\n</pre>\n")
}

fn unclaimed(report: &Report) -> String {
    let unclaimed = report.unclaimed();
    if unclaimed.is_empty() {
        return String::new();
    }
    let mut text = "\n### Skipped cases that a feature would add\n\n".to_owned();
    text += "| Cases | Feature | What it takes |\n|---|---|---|\n";
    for one in unclaimed {
        let _ = writeln!(text, "| {} | `{}` | {} |", one.cases, one.feature, one.how);
    }
    text
}

fn comparison(reports: &[Report]) -> String {
    let mut rows = side_by_side(reports);
    rows.retain(|(_, results)| results.iter().flatten().any(|case| case.needs_explaining()));
    if rows.is_empty() {
        return String::new();
    }
    let hosts: Vec<_> = reports.iter().map(|one| markdown(&one.host)).collect();
    let mut text = format!(
        "\n| Case | {} |\n|---|{}\n",
        hosts.join(" | "),
        "---|".repeat(hosts.len())
    );
    for (id, results) in rows {
        let cells: Vec<_> = results.iter().map(|case| cell(*case)).collect();
        let marks = results.iter().flatten().map(|case| case.mark());
        let mark = marks.max().unwrap_or_default();
        let _ = writeln!(text, "| {}{mark} | {} |", markdown(id), cells.join(" | "));
    }
    text + "\n† No release is known to send the stream.\n"
}

fn cell(case: Option<&CaseResult>) -> String {
    match case.map(|case| case.status) {
        Some(status @ (Status::Fail | Status::Error)) => format!("**{status}**"),
        Some(status) => status.to_string(),
        None => String::new(),
    }
}
