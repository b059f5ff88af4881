//! The report as JUnit XML. Only what fails the run is a failure there.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{CaseResult, Report, Status};
use crate::util::text::document_text;

pub(super) fn render(reports: &[Report]) -> Result<String> {
    let mut document = quick_junit::Report::new("claude-cassette");
    for report in reports {
        let mut suite = TestSuite::new(xml_text(&report.host));
        suite.add_test_cases(report.cases.iter().map(test_case));
        document.add_test_suite(suite);
    }
    Ok(document.to_string()?)
}

fn test_case(case: &CaseResult) -> TestCase {
    let topic = case.id.split('/').next().unwrap_or_default();
    let mut test = TestCase::new(xml_text(&case.id), status(case));
    test.set_classname(xml_text(topic));
    test.set_time(Duration::from_millis(case.duration_ms));
    if case.status == Status::Warn {
        test.set_system_out(xml_text(&case.details(&case.short_trace())));
    }
    test
}

fn status(case: &CaseResult) -> TestCaseStatus {
    let mut status = match case.status {
        Status::Pass | Status::Warn => return TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skip | Status::Known => TestCaseStatus::skipped(),
    };
    let reason = xml_text(&case.reason);
    if case.status == Status::Known {
        status.set_message(format!("known to fail: {reason}"));
    } else {
        status.set_message(reason);
    }
    if case.status == Status::Fail {
        status.set_description(xml_text(&case.details(&case.short_trace())));
    }
    status
}

/// quick-junit would drop tabs and other control characters, and let U+FFFE and U+FFFF through.
fn xml_text(text: &str) -> String {
    document_text(text).replace('\t', r"\t")
}
