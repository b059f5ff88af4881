//! Takes the host's secrets out of reports, which are often kept as artifacts of CI.

use std::sync::LazyLock;

use super::Report;
use crate::protocol::environment;
use crate::redact::Scrubber;
use crate::util::text;

/// How far past an excerpt's end a secret that starts in it may go on.
const LONGEST_SECRET: usize = 8 << 10;

/// The host has this process's environment. The clones share what they learn.
static SCRUBBER: LazyLock<Scrubber> = LazyLock::new(|| {
    let mut scrubber = Scrubber::keeping_placeholders();
    scrubber.learn_variables(&environment::current());
    scrubber
});

/// A host's text with placeholders for its secrets.
pub(crate) fn without_secrets(text: &str) -> String {
    SCRUBBER.clone().text(text).into_owned()
}

/// An excerpt of a host's text. It is redacted before it is cut, as half a secret is not recognised.
pub(crate) fn excerpt(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(4 * width + LONGEST_SECRET)];
    text::excerpt(&without_secrets(start), width)
}

impl Report {
    /// The report as it may be shown or saved.
    pub(super) fn redacted(&self) -> Report {
        let mut report = self.clone();
        // A secret may stand in a text before the one that gives it away.
        for text in report.texts_from_host() {
            without_secrets(text);
        }
        for text in report.texts_from_host() {
            *text = without_secrets(text);
        }
        report
    }

    fn texts_from_host(&mut self) -> Vec<&mut String> {
        let mut texts = vec![&mut self.host];
        texts.extend(self.releases.iter_mut().map(|range| &mut range.reason));
        for case in &mut self.cases {
            texts.extend([&mut case.reason, &mut case.rerun]);
            for finding in &mut case.findings {
                texts.extend([&mut finding.expected, &mut finding.observed]);
            }
            texts.extend(case.trace.iter_mut().map(|line| &mut line.text));
        }
        texts
    }
}
