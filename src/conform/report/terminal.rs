//! The report on a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::{Report, Status};
use crate::util::text::{excerpt, printable};

/// The table of all cases, each failure in full, and the summary.
pub fn render(report: &Report, colour: bool) -> String {
    let report = report.redacted();
    let paint = |status: Status| {
        let style = match status {
            _ if !colour => Style::new(),
            Status::Pass => AnsiColor::Green.on_default(),
            Status::Fail | Status::Error => AnsiColor::Red.on_default().bold(),
            Status::Warn | Status::Known => AnsiColor::Yellow.on_default(),
            Status::Skip => Style::new().dimmed(),
        };
        format!("{style}{:<5}{style:#}", status.to_string())
    };
    let width = report
        .cases
        .iter()
        .map(|case| case.id.len())
        .max()
        .unwrap_or(0);
    let mut text = String::new();
    for case in &report.cases {
        let row = format!(
            "{} {:<width$}  {}",
            paint(case.status),
            excerpt(&case.id, 200),
            excerpt(&case.reason, 110)
        );
        let _ = writeln!(text, "{}", row.trim_end());
    }
    // A warning is shown in full when it was asked for by itself.
    let in_full = |status| {
        matches!(status, Status::Fail | Status::Error)
            || report.cases.len() == 1 && matches!(status, Status::Warn | Status::Known)
    };
    for case in report.cases.iter().filter(|case| in_full(case.status)) {
        let _ = write!(
            text,
            "\n{} {}\n{}",
            paint(case.status),
            excerpt(&case.id, 200),
            printable(&case.details())
        );
    }
    format!("{text}\n{}\n", report.summary())
}
