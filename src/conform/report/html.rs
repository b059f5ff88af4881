//! The report as one page: the hosts side by side, and a timeline for each failure.

use super::{CaseResult, Report, TraceLine, side_by_side};
use crate::util::text::{html_page, markup};

pub(super) fn render(reports: &[Report]) -> String {
    let heading = |report: &Report| {
        format!(
            "<th>{}<br><small>{}</small></th>",
            markup(&report.host),
            report.summary()
        )
    };
    let (mut rows, mut sections) = (String::new(), String::new());
    let mut cases = side_by_side(reports);
    cases.sort_by_key(|(_, results)| !results.iter().flatten().any(|case| case.needs_explaining()));
    for (row, (id, results)) in cases.iter().enumerate() {
        let about = results.iter().flatten().next();
        let mark = if about.is_some_and(|case| case.derived) {
            " †"
        } else {
            ""
        };
        rows += &format!(
            "<tr><th title=\"{}\">{}{mark}</th>",
            markup(about.map_or("", |case| &case.why)),
            markup(id)
        );
        for (column, (report, case)) in reports.iter().zip(results).enumerate() {
            rows += &match case {
                Some(case) if case.needs_explaining() => {
                    sections += &section(&format!("r{row}c{column}"), report, case);
                    format!(
                        "<td class=\"{0}\"><a href=\"#r{row}c{column}\">{0}</a></td>",
                        case.status
                    )
                }
                Some(case) => format!(
                    "<td class=\"{0}\" title=\"{1}\">{0}</td>",
                    case.status,
                    markup(&case.reason)
                ),
                None => "<td></td>".into(),
            };
        }
        rows += "</tr>\n";
    }
    let headings: String = reports.iter().map(heading).collect();
    let table = format!(
        "<table>\n<thead><tr><th>Case</th>{headings}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>"
    );
    html_page(
        "Conformance report",
        &format!(
            "<p>Cases with a failure come first. † marks a derived stream: a recording with edits.</p>\n{table}\n{sections}"
        ),
    )
}

fn section(anchor: &str, report: &Report, case: &CaseResult) -> String {
    let term = |(label, text): (&str, String)| {
        format!(
            "<dt>{label}</dt><dd>{}</dd>\n",
            if label == "rerun" {
                format!("<code>{}</code>", markup(&text))
            } else {
                markup(&text)
            }
        )
    };
    let moment = |line: &TraceLine| {
        let (class, direction) = match &*line.arrow {
            ">>" => ("to-cli", "host → CLI"),
            "<<" => ("", "CLI → host"),
            "!!" => ("stderr", "CLI stderr"),
            _ => ("", ""),
        };
        format!(
            "<tr class=\"{class}\"><td>{} ms</td><td>{direction}</td><td>{}</td></tr>\n",
            line.ms,
            markup(&line.text)
        )
    };
    format!(
        "<section id=\"{anchor}\">\n<h2>{} <small class=\"{status}\">{status}</small></h2>\n<p>{}</p>\n<dl>\n{}</dl>\n<table class=\"trace\">\n{}</table>\n</section>\n",
        markup(&case.id),
        markup(&report.host),
        case.explanation().into_iter().map(term).collect::<String>(),
        case.trace.iter().map(moment).collect::<String>(),
        status = case.status,
    )
}
