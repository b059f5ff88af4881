//! A contract's coverage as a table, JSON, Markdown or an HTML grid.

use serde_json::{Value, json};

use super::{Contract, Coverage, Requirement, Span};
use crate::util::text::{html_page, markdown, markup, printable};

/// How many releases share one heading of the grid.
const RELEASES_PER_HEADING: usize = 31;

fn parts(contract: &Contract) -> impl Iterator<Item = (&Requirement, Coverage)> {
    contract
        .requirements
        .iter()
        .map(|each| (each, contract.coverage(std::slice::from_ref(each))))
}

fn span(span: &Span) -> String {
    if span.from == span.to {
        span.from.to_string()
    } else {
        format!("{} to {}", span.from, span.to)
    }
}

fn summary(contract: &Contract) -> Vec<String> {
    if contract.is_catalogue {
        return Vec::new();
    }
    let whole = contract.coverage(&contract.requirements);
    let mut lines = vec![match &whole.floor {
        None => {
            format!(
                "No release meets this contract. The newest lacks {}.",
                whole.set_by.join(", ")
            )
        }
        Some(floor) if whole.set_by.is_empty() => {
            format!("Floor: {floor}, the oldest release in the data.")
        }
        Some(floor) => format!("Floor: {floor}, set by {}.", whole.set_by.join(", ")),
    }];
    lines.extend(
        whole
            .bad_ranges
            .iter()
            .map(|bad| format!("Avoid {}: it fails {}.", span(bad), bad.lacking.join(", "))),
    );
    lines.extend(
        contract
            .newest()
            .map(|newest| format!("Releases after {newest} are unmeasured.")),
    );
    lines
}

fn rows(contract: &Contract) -> Vec<[String; 4]> {
    let row = |(each, coverage): (&Requirement, Coverage)| {
        let basis = if coverage.floor.is_none() {
            ""
        } else if coverage.measured {
            "measured"
        } else {
            "inferred"
        };
        let gaps: Vec<_> = coverage.bad_ranges.iter().map(span).collect();
        [
            each.to_string(),
            coverage
                .floor
                .map_or("never".into(), |floor| floor.to_string()),
            basis.into(),
            gaps.join(", "),
        ]
    };
    parts(contract).map(row).collect()
}

/// For a terminal.
pub fn table(contract: &Contract) -> String {
    let rows = [
        vec![["FACT", "SINCE", "BASIS", "EXCEPT"].map(String::from)],
        rows(contract),
    ]
    .concat();
    let width = rows.iter().map(|row| row[0].len()).max().unwrap_or(0);
    let lines = rows.iter().map(|[fact, since, basis, gaps]| {
        format!("{fact:<width$}  {since:<8} {basis:<9} {gaps}")
            .trim_end()
            .to_owned()
    });
    let parts = [
        Vec::from_iter(lines).join("\n"),
        summary(contract).join("\n"),
    ];
    printable(parts.join("\n\n").trim_end()) + "\n"
}

/// For a script.
pub fn json(contract: &Contract) -> Value {
    let mut whole = if contract.is_catalogue {
        json!({})
    } else {
        json!(contract.coverage(&contract.requirements))
    };
    whole["newest_measured"] = json!(contract.newest());
    whole["facts"] = parts(contract)
        .map(|(each, coverage)| (each.to_string(), json!(coverage)))
        .collect();
    whole
}

/// For a document or a job summary.
pub fn markdown_table(contract: &Contract) -> String {
    let row = |[fact, since, basis, gaps]: [String; 4]| {
        format!("| {} | {since} | {basis} | {gaps} |\n", markdown(&fact))
    };
    let rows: String = rows(contract).into_iter().map(row).collect();
    let summary = markdown(&summary(contract).join(" "));
    format!("| Fact | Since | Basis | Except |\n|---|---|---|---|\n{rows}\n{summary}")
        .trim_end()
        .to_owned()
        + "\n"
}

/// A grid of releases against facts.
pub fn html(contract: &Contract) -> String {
    let releases = &contract.table.releases;
    let heading =
        |group: &[semver::Version]| format!(r#"<th colspan="{}">{}</th>"#, group.len(), group[0]);
    let headings: String = releases.chunks(RELEASES_PER_HEADING).map(heading).collect();
    let row = |(each, coverage): (&Requirement, Coverage)| {
        let cell = |release| {
            let state = match each.holds(&contract.table, release) {
                Some((holds, run)) => format!(
                    "{} {}",
                    if holds { "yes" } else { "no" },
                    if run { "measured" } else { "inferred" }
                ),
                None => "unknown".into(),
            };
            format!(r#"<td class="{state}" title="{release}: {state}"></td>"#)
        };
        let since = coverage
            .floor
            .map_or("never".into(), |floor| floor.to_string());
        format!(
            "<tr><th><code>{}</code></th><th>{since}</th>{}</tr>\n",
            markup(&each.to_string()),
            releases.iter().map(cell).collect::<String>()
        )
    };
    let summary: String = summary(contract)
        .iter()
        .map(|line| format!("<p>{}</p>\n", markup(line)))
        .collect();
    let legend = "<p>One column per release. Green holds and red does not. A strong colour was measured, a pale one is inferred from both neighbours, and yellow is unknown.</p>";
    let rows: String = parts(contract).map(row).collect();
    let grid = format!(
        "<div class=\"grid\"><table><thead><tr><td></td><td></td>{headings}</tr></thead><tbody>\n{rows}</tbody></table></div>"
    );
    html_page(
        "Claude Code releases",
        &format!("{summary}{legend}\n{grid}"),
    )
}
