//! The report on a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::causes::Group;
use super::explanation::labelled;
use super::{Report, Status};
use crate::util::text::{counted, excerpt, printable};

/// The table of all cases, the failures by cause, what more features would add, and the summary.
pub fn render(report: &Report, colour: bool) -> String {
    let text = without_summary(report, colour);
    format!("{text}\n{}\n", report.summary())
}

/// The same for a command that has a last line of its own.
pub fn without_summary(report: &Report, colour: bool) -> String {
    let report = report.redacted();
    let causes = causes(&report, colour);
    table(&report, colour) + &causes + &unclaimed(&report) + &releases(&report, colour)
}

/// The failures by cause. A result that does not fail the run is in full only if it is alone or new.
fn causes(report: &Report, colour: bool) -> String {
    let mut text = String::new();
    for group in report.groups() {
        let fails_the_run = matches!(group.status(), Status::Fail | Status::Error);
        if fails_the_run || report.cases.len() == 1 || group.example().is_generated() {
            text += &heading(&group, colour);
            text += &printable(&in_full(&group));
        } else if group.status() == Status::Warn {
            text += &heading(&group, colour);
            if let Some(worst) = group.example().findings.first() {
                text += &labelled("observed", &excerpt(&worst.observed, 200));
            }
            text += &list(&group, "cases", 0);
        }
    }
    text
}

fn style(status: Status, colour: bool) -> Style {
    match status {
        _ if !colour => Style::new(),
        Status::Pass => AnsiColor::Green.on_default(),
        Status::Fail | Status::Error => AnsiColor::Red.on_default().bold(),
        Status::Warn | Status::Known => AnsiColor::Yellow.on_default(),
        Status::Skip => Style::new().dimmed(),
    }
}

fn paint(status: Status, colour: bool) -> String {
    let style = style(status, colour);
    format!("{style}{:<5}{style:#}", status.to_string())
}

fn table(report: &Report, colour: bool) -> String {
    let widths = report.cases.iter().map(|case| case.id.len());
    let width = widths.max().unwrap_or(0);
    let mut text = String::new();
    for case in &report.cases {
        let row = format!(
            "{} {:<width$}  {}",
            paint(case.status, colour),
            excerpt(&case.id, 200),
            excerpt(&case.reason, 110)
        );
        let _ = writeln!(text, "{}", row.trim_end());
    }
    text
}

/// It starts unlike a row of the table, so that a script which counts those rows is not misled.
fn heading(group: &Group<'_>, colour: bool) -> String {
    format!(
        "\n== {} {} ({})\n",
        paint(group.status(), colour),
        group.headline(),
        counted(group.cases.len(), "case")
    )
}

fn in_full(group: &Group<'_>) -> String {
    let example = group.example();
    labelled("case", &excerpt(&example.id, 200))
        + &example.details(&example.short_trace())
        + &list(group, "also", 1)
}

/// The group's cases from `first` on. Each has its right behaviour, unless an earlier one had the same.
fn list(group: &Group<'_>, label: &str, first: usize) -> String {
    let mut text = String::new();
    for (position, case) in group.cases.iter().enumerate().skip(first) {
        let mut line = excerpt(&case.id, 200);
        if !case.mark().is_empty() {
            line += &format!(" ({})", case.provenance());
        }
        let earlier = &group.cases[..position];
        if !case.right.is_empty() && earlier.iter().all(|other| other.right != case.right) {
            line += &format!(": {}", excerpt(&case.right, 200));
        }
        if position == first {
            text += &labelled(label, &line);
        } else {
            text += &format!("{:12}{line}\n", "");
        }
    }
    text
}

fn unclaimed(report: &Report) -> String {
    let unclaimed = report.unclaimed();
    let widths = unclaimed.iter().map(|one| one.feature.name().len());
    let Some(width) = widths.max() else {
        return String::new();
    };
    let mut text = "\n== Skipped cases that a feature would add\n".to_owned();
    for one in unclaimed {
        let name = one.feature.name();
        let _ = writeln!(text, "  {:>3}  {name:<width$}  {}", one.cases, one.how);
    }
    text
}

fn releases(report: &Report, colour: bool) -> String {
    let widths = report.releases.iter().map(|range| range.span().len());
    let Some(width) = widths.max() else {
        return String::new();
    };
    let mut text = "\n== Releases\n".to_owned();
    for range in &report.releases {
        let style = style(range.status(), colour);
        let words = excerpt(&range.description(), 400);
        let _ = writeln!(text, "  {style}{:<width$}{style:#}  {words}", range.span());
    }
    text
}
