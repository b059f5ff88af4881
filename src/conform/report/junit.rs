//! The report as JUnit XML. Only what fails the run is a failure there.

use super::{CaseResult, Report, Status};
use crate::util::text::markup;

pub(super) fn render(reports: &[Report]) -> String {
    let suite = |report: &Report| {
        let counts = [Status::Fail, Status::Error].map(|status| report.count(status));
        let skipped = report.count(Status::Skip) + report.count(Status::Known);
        let cases: String = report.cases.iter().map(test_case).collect();
        let (name, tests, [failures, errors]) = (markup(&report.host), report.cases.len(), counts);
        format!(
            "  <testsuite name=\"{name}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}  </testsuite>\n"
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"claude-cassette\">\n{}</testsuites>\n",
        reports.iter().map(suite).collect::<String>()
    )
}

fn test_case(case: &CaseResult) -> String {
    let (reason, details) = (markup(&case.reason), markup(&case.details()));
    let body = match case.status {
        Status::Pass => String::new(),
        Status::Warn => format!("<system-out>{details}</system-out>"),
        Status::Fail => format!("<failure message=\"{reason}\">{details}</failure>"),
        Status::Error => format!("<error message=\"{reason}\"/>"),
        Status::Skip => format!("<skipped message=\"{reason}\"/>"),
        Status::Known => format!("<skipped message=\"known to fail: {reason}\"/>"),
    };
    let (id, topic) = (
        markup(&case.id),
        markup(case.id.split('/').next().unwrap_or_default()),
    );
    format!(
        "    <testcase name=\"{id}\" classname=\"{topic}\" time=\"{:.3}\">{body}</testcase>\n",
        case.duration_ms as f64 / 1000.0
    )
}
